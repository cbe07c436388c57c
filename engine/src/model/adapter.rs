//! Adapters: a small file of LoRA pairs, LayerNorms and a head, laid over a model from the hub.

use burn::tensor::Tensor;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::weights::{Linear, Loader, Slot};
use super::{Checkpoint, DistilBertConfig, Role, Weights};
use crate::kernel::linear;
use crate::random::{Purpose, generator};
use crate::{Error, Result};

/// α / rank, as in LoRA with α = 2 × rank.
const LORA_SCALE: f32 = 2.0;

#[derive(Serialize, Deserialize)]
pub(super) struct AdapterCard {
    /// The hub id of the model that it goes on.
    pub base: String,
    pub classes: Vec<String>,
    pub max_tokens: usize,
}

impl AdapterCard {
    pub fn of(adapter: &Checkpoint) -> Result<Self> {
        adapter.card()?.ok_or_else(|| Error::Model("this is not an adapter made by `driftwise train`".into()))
    }
}

/// The hub id of an adapter's base model, or `None` for any other checkpoint.
pub fn adapter_base(checkpoint: &Checkpoint) -> Option<String> {
    AdapterCard::of(checkpoint).ok().map(|card| card.base)
}

/// A linear layer, plus a low-rank term if the weights have one.
pub(super) struct LoraLinear {
    base: Linear,
    low_rank: Option<(Slot<2>, Slot<2>)>,
}

impl LoraLinear {
    pub fn load(loader: &mut Loader, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let base = loader.linear(name, inputs, outputs, Role::Body)?;
        let (down, up) = (format!("{name}.lora_A.weight"), format!("{name}.lora_B.weight"));
        let mut low_rank = None;
        if loader.has(&down) {
            let [rank, _] = loader.shape(&down)?;
            let down = loader.take(&down, [rank, inputs], Role::Adapter)?;
            low_rank = Some((down, loader.take(&up, [outputs, rank], Role::Adapter)?));
        }
        Ok(Self { base, low_rank })
    }

    /// `[rows, in]` to `[rows, out]`. Taking (x·A)·B never forms a full-size matrix or its gradient.
    pub fn forward(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        let output = self.base.forward(weights, x.clone());
        let Some((down, up)) = &self.low_rank else { return output };
        let narrow = linear(x, down.of(weights), None) * LORA_SCALE;
        output + linear(narrow, up.of(weights), None)
    }
}

impl DistilBertConfig {
    /// An untrained adapter: LoRA on every query and value projection, and a new head.
    pub fn new_adapter(
        &self,
        base: &str,
        classes: &[String],
        rank: usize,
        max_tokens: usize,
        seed: u64,
    ) -> Checkpoint {
        let mut random = generator(seed, Purpose::Initialise, 0);
        let bound = (self.dim as f32).sqrt().recip();
        let mut uniform = || random.random_range(-bound..bound);
        let mut adapter = Checkpoint::default();
        for layer in 0..self.n_layers {
            for projection in ["q_lin", "v_lin"] {
                let name = format!("transformer.layer.{layer}.attention.{projection}");
                adapter.insert(format!("{name}.lora_A.weight"), &[rank, self.dim], &mut uniform);
                adapter.insert(format!("{name}.lora_B.weight"), &[self.dim, rank], || 0.0);
            }
        }
        for (name, outputs) in [("pre_classifier", self.dim), ("classifier", classes.len())] {
            adapter.insert(format!("{name}.weight"), &[outputs, self.dim], &mut uniform);
            adapter.insert(format!("{name}.bias"), &[outputs], || 0.0);
        }
        adapter.set_card(&AdapterCard { base: base.to_owned(), classes: classes.to_vec(), max_tokens });
        adapter
    }
}
