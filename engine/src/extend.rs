//! Methods of your own. **This module follows burn's version:** its types change when burn's do.
//!
//! A method is a loss, and perhaps a choice of what to ask about. Once [`register`]ed, it runs under
//! its name as ours do, with the shared settings (`params`, `lr`, `optimizer`, `steps`, `budget`,
//! `guard`), resets and snapshots. `examples/own_method.rs` is a whole one.

pub use burn;

pub use crate::method::outside::contract::{Method, Setting, Step};
pub use crate::method::outside::register;
