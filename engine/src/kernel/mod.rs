//! The block-level operations that models call. They know shapes, but no model, method or weight name.

mod attention;
mod norm;

pub(crate) use attention::packed_attention;
pub(crate) use norm::{Moments, Norm, batch_norm};
