//! DistilBERT (Sanh et al. 2019) with a sequence head, under `transformers`' tensor names.

use std::collections::BTreeMap;

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use driftwise_protocol::{Input, Modality};
use serde::Deserialize;

use super::adapter::{AdapterCard, LoraLinear};
use super::tokenizer::{Tokenizer, text};
use super::weights::{Linear, Loader, Slot};
use super::{Checkpoint, Model, Network, Pass, Role, Weights, numbered_classes};
use crate::compute::indices;
use crate::kernel::{Packing, add_layer_norm, attention, bucket, gelu, is_cpu};
use crate::{Compute, Error, Result};

/// The parts of a `config.json` that the tensors' shapes do not settle.
#[derive(Deserialize)]
pub struct DistilBertConfig {
    pub(super) dim: usize,
    pub(super) n_layers: usize,
    n_heads: usize,
    activation: String,
    #[serde(default)]
    id2label: BTreeMap<usize, String>,
    problem_type: Option<String>,
}

impl DistilBertConfig {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let refuse = |why: String| Error::Model(format!("config.json {why}"));
        let unreadable = |error| refuse(format!("can't be read: {error}"));
        let value: serde_json::Value = serde_json::from_slice(json).map_err(unreadable)?;
        if value["model_type"] != "distilbert" {
            return Err(refuse(format!(
                "has model_type {}; the text models supported are DistilBERT's",
                value["model_type"]
            )));
        }
        let config: Self = serde_json::from_slice(json).map_err(unreadable)?;
        if config.activation != "gelu" {
            return Err(refuse(format!(
                "has the activation `{}`; only gelu is supported",
                config.activation
            )));
        }
        if config.n_layers == 0 || config.dim == 0 || !config.dim.is_multiple_of(config.n_heads) {
            return Err(refuse("needs a layer or more, and an n_heads that divides dim".into()));
        }
        match config.problem_type.as_deref() {
            None | Some("single_label_classification") => Ok(config),
            Some(other) => Err(refuse(format!(
                "has problem_type `{other}`; only single-label classifiers are supported"
            ))),
        }
    }
}

pub struct DistilBertFiles {
    pub config: DistilBertConfig,
    /// The bytes of a `tokenizer.json`.
    pub tokenizer: Vec<u8>,
    pub weights: Checkpoint,
    /// Its tensors add to the weights, or replace those of the same name.
    pub adapter: Option<Checkpoint>,
}

impl DistilBertFiles {
    /// Drops the masked-word head, which the base model comes with and a classifier never uses.
    pub fn trim(weights: &mut Checkpoint) {
        weights.rename(|name| {
            (!name.starts_with("vocab_")).then(|| name.trim_start_matches("distilbert.").to_owned())
        });
    }
}

struct LayerNorm {
    scale: Slot<1>,
    shift: Slot<1>,
}

impl LayerNorm {
    fn load(loader: &mut Loader, name: &str, hidden: usize) -> Result<Self> {
        Ok(Self {
            scale: loader.take(&format!("{name}.weight"), [hidden], Role::Norm)?,
            shift: loader.take(&format!("{name}.bias"), [hidden], Role::Norm)?,
        })
    }

    /// Normalises the sum of two `[tokens, hidden]`.
    fn forward(&self, weights: &Weights, x: Tensor<2>, other: Tensor<2>) -> Tensor<2> {
        add_layer_norm(x, other, self.scale.of(weights), self.shift.of(weights))
    }
}

struct Layer {
    heads: usize,
    query: LoraLinear,
    key: LoraLinear,
    value: LoraLinear,
    output: LoraLinear,
    attention_norm: LayerNorm,
    expand: LoraLinear,
    contract: LoraLinear,
    output_norm: LayerNorm,
}

impl Layer {
    fn load(loader: &mut Loader, index: usize, config: &DistilBertConfig) -> Result<Self> {
        let part = |part: &str| format!("transformer.layer.{index}.{part}");
        let hidden = config.dim;
        let [inner, _] = loader.shape(&part("ffn.lin1.weight"))?;
        Ok(Self {
            heads: config.n_heads,
            query: LoraLinear::load(loader, &part("attention.q_lin"), hidden, hidden)?,
            key: LoraLinear::load(loader, &part("attention.k_lin"), hidden, hidden)?,
            value: LoraLinear::load(loader, &part("attention.v_lin"), hidden, hidden)?,
            output: LoraLinear::load(loader, &part("attention.out_lin"), hidden, hidden)?,
            attention_norm: LayerNorm::load(loader, &part("sa_layer_norm"), hidden)?,
            expand: LoraLinear::load(loader, &part("ffn.lin1"), hidden, inner)?,
            contract: LoraLinear::load(loader, &part("ffn.lin2"), inner, hidden)?,
            output_norm: LayerNorm::load(loader, &part("output_layer_norm"), hidden)?,
        })
    }

    /// The layer's output for the tokens in `wanted`, which attend to those in `all`.
    /// Each is `[tokens, hidden]`, with its sequences' lengths.
    fn forward(
        &self,
        weights: &Weights,
        wanted: (Tensor<2>, &[usize]),
        all: (Tensor<2>, &[usize]),
    ) -> Tensor<2> {
        let ((x, wanted_lengths), (context, lengths)) = (wanted, all);
        let inputs = [
            self.query.forward(weights, x.clone()),
            self.key.forward(weights, context.clone()),
            self.value.forward(weights, context),
        ];
        let attended =
            attention(inputs, Packing { query_lengths: wanted_lengths, lengths, heads: self.heads });
        let x = self.attention_norm.forward(weights, x, self.output.forward(weights, attended));
        let inner = gelu(self.expand.forward(weights, x.clone()));
        self.output_norm.forward(weights, x, self.contract.forward(weights, inner))
    }
}

struct DistilBert {
    tokenizer: Tokenizer,
    device: Device,
    words: Slot<2>,
    positions: Slot<2>,
    embedding_norm: LayerNorm,
    layers: Vec<Layer>,
    pre_classifier: Linear,
    classifier: Linear,
}

impl Network for DistilBert {
    fn modality(&self) -> Modality {
        Modality::Text
    }

    fn check(&self, input: &Input) -> Result<()> {
        text(input).map(drop)
    }

    /// The last layer's first token of each text, `[texts, hidden]`.
    fn encode(&self, pass: &mut Pass, inputs: &[Input]) -> Result<Tensor<2>> {
        let (weights, device) = (pass.weights, &self.device);
        let packed = self.tokenizer.pack(inputs)?;
        let lengths = packed.lengths.as_slice();
        let rows = if is_cpu(device) { packed.ids.len() } else { bucket(packed.ids.len()) };
        let filler = || std::iter::repeat_n(0, rows - packed.ids.len());
        let words =
            self.words.of(weights).select(0, indices(packed.ids.iter().copied().chain(filler()), device));
        let places = indices(lengths.iter().flat_map(|length| 0..*length).chain(filler()), device);
        let mut x = self.embedding_norm.forward(weights, words, self.positions.of(weights).select(0, places));
        for (index, layer) in self.layers.iter().enumerate() {
            x = if index + 1 < self.layers.len() {
                layer.forward(weights, (x.clone(), lengths), (x, lengths))
            } else {
                // The head reads only first tokens, so the last layer computes no others.
                let starts =
                    lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length)));
                let first = x.clone().select(0, indices(starts, device));
                layer.forward(weights, (first, &vec![1; lengths.len()]), (x, lengths))
            };
            x = pass.drop_out(x);
        }
        Ok(x)
    }

    fn head(&self, weights: &Weights, features: Tensor<2>) -> Tensor<2> {
        self.classifier.forward(weights, relu(self.pre_classifier.forward(weights, features)))
    }
}

impl Model {
    #[doc(hidden)]
    pub fn distilbert(files: DistilBertFiles, compute: &Compute) -> Result<Self> {
        let DistilBertFiles { config, tokenizer, mut weights, adapter } = files;
        DistilBertFiles::trim(&mut weights);
        let card = adapter.as_ref().map(AdapterCard::of).transpose()?;
        weights.tensors.extend(adapter.into_iter().flat_map(|adapter| adapter.tensors));

        let mut loader = Loader::new(weights, compute);
        if !loader.has("pre_classifier.weight") {
            return Err(Error::Model(
                "this DistilBERT has no head for classifying texts; use a fine-tuned one, or make an adapter with `driftwise train`".into(),
            ));
        }
        let hidden = config.dim;
        let mut table = |name: &str| {
            let [rows, _] = loader.shape(name)?;
            Ok::<_, Error>((loader.take(name, [rows, hidden], Role::Body)?, rows))
        };
        let (words, vocabulary) = table("embeddings.word_embeddings.weight")?;
        let (positions, places) = table("embeddings.position_embeddings.weight")?;
        let max_tokens = card.as_ref().map_or(places, |card| card.max_tokens.min(places));
        let [outputs, _] = loader.shape("classifier.weight")?;
        let classes = match card {
            Some(card) => card.classes,
            None if config.id2label.is_empty() => numbered_classes(outputs),
            None => config.id2label.values().cloned().collect(),
        };
        if max_tokens < 3 {
            return Err(Error::Model(format!(
                "the model reads at most {max_tokens} tokens, which leaves no room for text"
            )));
        }
        let network = DistilBert {
            tokenizer: Tokenizer::from_json(&tokenizer, max_tokens, vocabulary)?,
            device: compute.device.clone(),
            words,
            positions,
            embedding_norm: LayerNorm::load(&mut loader, "embeddings.LayerNorm", hidden)?,
            layers: (0..config.n_layers)
                .map(|index| Layer::load(&mut loader, index, &config))
                .collect::<Result<_>>()?,
            pre_classifier: loader.linear("pre_classifier", hidden, hidden, Role::Head)?,
            classifier: loader.linear("classifier", hidden, classes.len(), Role::Head)?,
        };
        Self::assemble(network, loader, classes, Vec::new())
    }
}
