//! Maps the labels in a user's data to a model's classes.

mod counts;
mod legend;
mod map;
mod names;

pub(crate) use counts::LabelCounts;
pub(crate) use legend::{Entry, Legend, MatchedBy};
pub use map::LabelMap;
pub use names::{ClassNames, number, numbered_classes};
pub(crate) use names::{are_unnamed, canonical, is_at_least_half, is_missing};

#[cfg(test)]
mod tests;
