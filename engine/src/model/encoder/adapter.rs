//! Adapters: a small file of LoRA pairs, LayerNorms and a head, laid over a model from the hub.

use burn::tensor::Tensor;
use driftwise_data::random::{Purpose, generator};
use driftwise_protocol::Task;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::EncoderFiles;
use super::head::layer_names;
use crate::kernel::linear;
use crate::model::layers::Linear;
use crate::model::loader::Loader;
use crate::model::low_rank::LORA_SCALE;
use crate::model::weights::ParamRef;
use crate::model::{Checkpoint, Role, Weights};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct AdapterCard {
    /// The hub id of the model that it goes on.
    pub base: String,
    #[serde(default)]
    pub task: Task,
    pub classes: Vec<String>,
    pub max_tokens: usize,
}

impl AdapterCard {
    /// The width of its head.
    pub(super) fn outputs(&self) -> usize {
        if self.task == Task::Answering { 2 } else { self.classes.len() }
    }

    pub(super) fn of(adapter: &Checkpoint) -> Result<Self> {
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
    low_rank: Option<(ParamRef<2>, ParamRef<2>)>,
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

/// Which layers get LoRA pairs, and of what rank.
#[derive(Clone, Copy)]
pub enum LowRank {
    /// For training all the weights.
    Nowhere,
    QueriesAndValues(usize),
    Everywhere(usize),
}

impl EncoderFiles {
    /// An untrained adapter: LoRA pairs that change nothing yet, and a new head.
    pub fn new_adapter(&mut self, card: &AdapterCard, low_rank: LowRank, seed: u64) -> Result<Checkpoint> {
        Self::trim(&mut self.weights);
        let (family, hidden) = (self.config.family, self.config.hidden_size);
        let mut random = generator(seed, Purpose::Initialise, 0);
        let mut adapter = Checkpoint::default();
        let mut draw = |adapter: &mut Checkpoint, name: String, shape: [usize; 2]| {
            let bound = (shape[1] as f32).sqrt().recip();
            adapter.insert(name, &shape, || random.random_range(-bound..bound));
        };
        for names in (0..self.config.num_hidden_layers).map(|layer| family.layer(layer)) {
            let (rank, layers) = match low_rank {
                LowRank::Nowhere => break,
                LowRank::QueriesAndValues(rank) => (rank, vec![names.query, names.value]),
                LowRank::Everywhere(rank) => (
                    rank,
                    vec![names.query, names.key, names.value, names.output, names.expand, names.contract],
                ),
            };
            for name in layers {
                let [outputs, inputs] = self.weights.shape(&format!("{name}.weight"))?;
                draw(&mut adapter, format!("{name}.lora_A.weight"), [rank, inputs]);
                adapter.insert(format!("{name}.lora_B.weight"), &[outputs, rank], || 0.0);
            }
        }
        let (first, last) = layer_names(family, card.task);
        // BERT comes with its pooler, trained.
        let first = first.filter(|name| !self.weights.has_part(name)).map(|name| (name, hidden));
        for (name, outputs) in first.into_iter().chain([(last, card.outputs())]) {
            draw(&mut adapter, format!("{name}.weight"), [outputs, hidden]);
            adapter.insert(format!("{name}.bias"), &[outputs], || 0.0);
        }
        adapter.set_card(card);
        Ok(adapter)
    }
}
