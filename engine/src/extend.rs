//! Methods of your own. **This module follows burn's version:** its types change when burn's do.
//!
//! A method is a loss, and perhaps a choice of what to ask about. Once [`register`]ed, it runs under
//! its name as ours do, with the shared settings (`params`, `lr`, `optimizer`, `steps`, `budget`,
//! `guard`), resets and snapshots. `examples/own_method.rs` is a whole one.

pub use burn;
use burn::tensor::Tensor;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::method::outside::register;

/// The type holds the settings of [`Self::SETTINGS`], under their names.
pub trait Method: DeserializeOwned + 'static {
    /// What it remembers between batches. The session resets and saves it with the weights.
    type State: Default + Serialize + DeserializeOwned;

    /// What `Config::method` calls it.
    const NAME: &'static str;
    const SUMMARY: &'static str;
    const SETTINGS: &'static [Setting] = &[];
    /// Whether [`Self::ask`] is called. Such a method has the setting `budget`, 0.05 unless it is set.
    const ASKS: bool = false;

    /// What one step descends on, `[1]`. With `None` the batch gets no more steps.
    fn loss(&self, state: &mut Self::State, step: &Step) -> Option<Tensor<1>>;

    /// The rows to ask about, the most wanted first. Those past the budget are dropped.
    fn ask(&self, _state: &mut Self::State, _probabilities: &[Vec<f32>]) -> Vec<usize> {
        Vec::new()
    }
}

/// A number that users may set.
#[derive(Clone, Debug)]
pub struct Setting {
    pub(crate) name: &'static str,
    pub(crate) default: f64,
    pub(crate) range: std::ops::RangeInclusive<f64>,
    pub(crate) summary: &'static str,
}

impl Setting {
    pub const fn number(
        name: &'static str,
        default: f64,
        range: std::ops::RangeInclusive<f64>,
        summary: &'static str,
    ) -> Self {
        Self { name, default, range, summary }
    }
}

/// One pass over a batch, through which gradients flow. It holds no labels.
#[non_exhaustive]
pub struct Step {
    /// `[decisions, classes]`
    pub logits: Tensor<2>,
    /// What the head read, `[decisions, features]`.
    pub features: Tensor<2>,
    /// The rows whose class an answer gave, each with that class.
    pub answers: Vec<(usize, usize)>,
    /// Whether the batch has had its steps before, and is back for late answers.
    pub is_late: bool,
}
