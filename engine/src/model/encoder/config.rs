//! The parts of an encoder's `config.json` that the tensors' shapes do not settle.

use std::collections::BTreeMap;

use driftwise_protocol::Task;
use serde::Deserialize;
use serde_json::Value;

use super::family::Family;
use crate::{Error, Result};

/// The suffix of the `transformers` class name for each task.
pub(super) const ARCHITECTURES: [(Task, &str); 3] = [
    (Task::Classification, "ForSequenceClassification"),
    (Task::Tagging, "ForTokenClassification"),
    (Task::Answering, "ForQuestionAnswering"),
];

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Activation {
    #[default]
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh")]
    GeluNew,
    Relu,
}

#[derive(Deserialize)]
pub struct EncoderConfig {
    #[serde(rename = "model_type")]
    pub(super) family: Family,
    #[serde(alias = "dim")]
    pub(super) hidden_size: usize,
    #[serde(alias = "n_layers")]
    pub(super) num_hidden_layers: usize,
    #[serde(alias = "n_heads")]
    pub(super) num_attention_heads: usize,
    #[serde(default, alias = "activation")]
    pub(super) hidden_act: Activation,
    layer_norm_eps: Option<f32>,
    pad_token_id: Option<usize>,
    #[serde(default)]
    pub(super) id2label: BTreeMap<usize, String>,
    architectures: Option<Vec<String>>,
    /// The length at which `driftwise train` truncated the texts. This key is our own.
    pub(super) driftwise_max_tokens: Option<usize>,
    /// The `model_max_length` of its tokenizer.
    #[serde(skip)]
    pub tokenizer_limit: Option<usize>,
    /// The whole file.
    #[serde(skip)]
    pub(super) json: Value,
}

impl EncoderConfig {
    /// The `model_type` of each family.
    pub const MODEL_TYPES: [&str; 4] = ["distilbert", "bert", "roberta", "xlm-roberta"];

    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let unreadable = |error| Error::Model(format!("config.json can't be read: {error}"));
        let json: Value = serde_json::from_slice(bytes).map_err(unreadable)?;
        for (key, supported) in [
            ("model_type", &Self::MODEL_TYPES[..]),
            ("problem_type", &["single_label_classification"]),
            ("position_embedding_type", &["absolute"]),
        ] {
            if json[key].as_str().is_some_and(|found| !supported.contains(&found)) {
                refuse!("config.json has {key} {}; what is supported is {}", json[key], supported.join(", "));
            }
        }
        let config = Self { json, ..serde_json::from_slice(bytes).map_err(unreadable)? };
        let Self { hidden_size, num_hidden_layers, num_attention_heads, .. } = config;
        if num_hidden_layers == 0 || hidden_size == 0 || !hidden_size.is_multiple_of(num_attention_heads) {
            refuse!("config.json needs a layer or more, and a number of heads that divides the hidden size");
        }
        if config.json["is_decoder"] == true {
            refuse!("config.json is of a decoder; only encoders are supported");
        }
        Ok(config)
    }

    /// Returns XTREME's sequence length for a task. A classifier reads as much as it has positions for.
    pub fn usual_max_tokens(task: Task) -> usize {
        match task {
            Task::Classification => usize::MAX,
            Task::Tagging => 128,
            Task::Answering => 384,
        }
    }

    /// Returns the length at which texts are truncated for a task, unless training says otherwise.
    pub fn max_tokens(&self, task: Task) -> usize {
        Self::usual_max_tokens(task).min(self.tokenizer_limit.unwrap_or(usize::MAX))
    }

    pub(super) fn epsilon(&self) -> f32 {
        self.layer_norm_eps.unwrap_or(1e-12)
    }

    /// Returns the first position id. RoBERTa counts from just past its padding token's id.
    pub(super) fn first_position(&self) -> usize {
        let is_roberta = matches!(self.family, Family::Roberta | Family::XlmRoberta);
        if is_roberta { self.pad_token_id.unwrap_or(1).saturating_add(1) } else { 0 }
    }

    pub(super) fn task(&self) -> Option<Task> {
        let name = self.architectures.as_ref()?.first()?;
        ARCHITECTURES.iter().find(|(_, ending)| name.ends_with(ending)).map(|(task, _)| *task)
    }
}
