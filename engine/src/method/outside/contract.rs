//! What a method from another crate implements and is handed. The module `extend` publishes it.

use burn::tensor::Tensor;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The type holds the settings of [`Self::SETTINGS`], under their names.
pub trait Method: DeserializeOwned + 'static {
    /// What it remembers between batches. The adapter resets and stores it with the weights.
    type State: Default + Serialize + DeserializeOwned;

    /// What `Config::method` calls it.
    const NAME: &'static str;
    /// One sentence on what it does.
    const SUMMARY: &'static str;
    /// Its own settings, beyond the shared ones.
    const SETTINGS: &'static [Setting] = &[];
    /// Whether [`Self::ask`] is called. Such a method has the settings `k` and `budget`, 0.05 unless it is set.
    const ASKS: bool = false;

    /// Returns the loss of one optimiser step, `[1]`. With `None` the batch gets no more steps.
    fn loss(&self, state: &mut Self::State, step: &Step) -> Option<Tensor<1>>;

    /// Returns the rows to ask about, the most wanted first. Those past the budget are dropped.
    fn ask(&self, _state: &mut Self::State, _probabilities: &[Vec<f32>]) -> Vec<usize> {
        Vec::new()
    }
}

/// A number that users may set.
#[derive(Clone, Debug)]
pub struct Setting {
    pub(super) name: &'static str,
    pub(super) default: f64,
    pub(super) range: std::ops::RangeInclusive<f64>,
    pub(super) summary: &'static str,
}

impl Setting {
    /// A value outside `range` is refused before the method sees it.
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
    /// The logits, `[decisions, classes]`.
    pub logits: Tensor<2>,
    /// What the head read, `[decisions, features]`.
    pub features: Tensor<2>,
    /// The rows whose class an answer gave, each with that class.
    pub answers: Vec<(usize, usize)>,
    /// Whether the batch has had its steps before, and is back for late answers.
    pub is_late: bool,
}
