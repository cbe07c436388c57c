//! Adapters: a small file of LoRA pairs, LayerNorms and a head, laid over a model from the hub.
//!
//! burn's LoRA forms the full weight matrix, and so pays for that matrix's gradient. Ours does not.

use burn::tensor::Tensor;
use driftwise_protocol::Task;
use serde::{Deserialize, Serialize};

use crate::kernel::linear;
use crate::model::layers::Linear;
use crate::model::loader::Loader;
use crate::model::low_rank::LORA_SCALE;
use crate::model::weights::ParamRef;
use crate::model::{Checkpoint, Role, Weights};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct AdapterCard {
    /// The hub id of the base model.
    pub base: String,
    #[serde(default)]
    pub task: Task,
    pub classes: Vec<String>,
    pub max_tokens: usize,
}

impl AdapterCard {
    /// Returns the number of the head's outputs.
    pub(super) fn outputs(&self) -> usize {
        if self.task == Task::Answering { 2 } else { self.classes.len() }
    }

    pub(super) fn of(adapter: &Checkpoint) -> Result<Self> {
        adapter.card()?.ok_or_else(|| Error::Model("this is not an adapter made by `driftwise train`".into()))
    }
}

/// Returns the hub id of an adapter's base model, or `None` for any other checkpoint.
pub fn adapter_base(checkpoint: &Checkpoint) -> Option<String> {
    AdapterCard::of(checkpoint).ok().map(|card| card.base)
}

/// A linear layer, plus a low-rank term if the weights have one.
pub(super) struct LoraLinear {
    base: Linear,
    low_rank: Option<(ParamRef<2>, ParamRef<2>)>,
}

impl LoraLinear {
    pub fn load(loader: &mut Loader, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let base = loader.linear(name, inputs, outputs, Role::Body)?;
        let (down, up) = (format!("{name}.lora_A.weight"), format!("{name}.lora_B.weight"));
        let mut low_rank = None;
        if loader.checkpoint.tensors.contains_key(&down) {
            let [rank, _] = loader.weight_shape(&format!("{name}.lora_A"))?;
            let down = loader.take(&down, [rank, inputs], Role::Adapter)?;
            low_rank = Some((down, loader.take(&up, [outputs, rank], Role::Adapter)?));
        }
        Ok(Self { base, low_rank })
    }

    /// Maps `[rows, in]` to `[rows, out]`. Taking (x·A)·B never forms a full-size matrix or its gradient.
    pub fn forward(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        let output = self.base.forward(weights, x.clone());
        let Some((down, up)) = &self.low_rank else { return output };
        let narrow = linear(x, down.of(weights), None, self.base.precision) * LORA_SCALE;
        output + linear(narrow, up.of(weights), None, self.base.precision)
    }
}

/// The layers that get LoRA pairs, and their rank.
#[derive(Clone, Copy)]
pub enum LowRank {
    /// No layer gets a pair, as in full fine-tuning.
    Nowhere,
    QueriesAndValues(usize),
    Everywhere(usize),
}
