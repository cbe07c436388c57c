//! From labels as their owner wrote them to a model's classes.

mod census;
mod legend;
mod map;
mod names;
mod order;
mod relabel;

pub(crate) use census::{Census, canonical};
pub(crate) use legend::{Entry, Ground, Legend, is_missing};
pub use map::LabelMap;
pub use names::{ClassNames, numbered_classes};
pub(crate) use names::{are_unnamed, is_at_least_half, number};
pub use order::OrderCheck;

#[cfg(test)]
mod tests;
