//! The heads for sequence classification, tagging and extractive question answering.

use burn::tensor::Tensor;
use burn::tensor::activation::{relu, tanh};
use driftwise_protocol::Task;

use super::family::Family;
use super::{AdapterCard, EncoderConfig};
use crate::Result;
use crate::compute::{floats, indices};
use crate::model::layers::Linear;
use crate::model::loader::Loader;
use crate::model::{Role, Weights};

/// The logit of a position past a window's end. It is finite, so that 0 × ln p is still 0.
const ABSENT: f32 = -1e4;

pub(super) struct Head {
    hidden: Option<(Linear, Activate)>,
    output: Linear,
}

type Activate = fn(Tensor<2>) -> Tensor<2>;

/// Returns the names of a head's hidden layer, if it has one, and of its output layer.
pub(super) fn layer_names(family: Family, task: Task) -> (Option<&'static str>, &'static str) {
    match (task, family.sequence_head()) {
        (Task::Classification, [hidden, output]) => (Some(hidden), output),
        (Task::Tagging, _) => (None, "classifier"),
        (Task::Answering, _) => (None, "qa_outputs"),
    }
}

impl Head {
    pub fn load(loader: &mut Loader, config: &EncoderConfig, card: &AdapterCard) -> Result<Self> {
        let ((hidden, output), width) = (layer_names(config.family, card.task), config.hidden_size);
        let activate: Activate = if config.family == Family::DistilBert { relu } else { tanh };
        let hidden = hidden.map(|name| loader.linear(name, width, width, Role::Head)).transpose()?;
        Ok(Self {
            hidden: hidden.map(|layer| (layer, activate)),
            output: loader.linear(output, width, card.outputs(), Role::Head)?,
        })
    }

    /// Returns the input of the output layer.
    pub fn hidden(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        match &self.hidden {
            Some((layer, activate)) => activate(layer.forward(weights, x)),
            None => x,
        }
    }

    /// Maps `[tokens, hidden]` to `[tokens, outputs]`.
    pub fn forward(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        self.output.forward(weights, self.hidden(weights, x))
    }
}

/// Rearranges start and end logits, `[tokens, 2]`, to `[2 × windows, places]`: for each window a row of
/// starts and a row of ends. `lengths` counts each window's tokens.
pub(super) fn by_window(logits: Tensor<2>, lengths: &[usize], places: usize) -> Tensor<2> {
    let ([tokens, _], device) = (logits.dims(), logits.device().without_autodiff());
    let values = Tensor::cat(vec![logits.reshape([2 * tokens]), floats(vec![ABSENT], [1], &device)], 0);
    let mut picks = Vec::new();
    for (first, length) in crate::kernel::starts(lengths).zip(lengths) {
        for side in 0..2 {
            let pick = |place| if place < *length { 2 * (first + place) + side } else { 2 * tokens };
            picks.extend((0..places).map(pick));
        }
    }
    values.select(0, indices(picks, &device)).reshape([2 * lengths.len(), places])
}
