//! The differences between DistilBERT, BERT and RoBERTa, which are mostly their tensor names.

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Family {
    DistilBert,
    Bert,
    Roberta,
    #[serde(rename = "xlm-roberta")]
    XlmRoberta,
}

/// The names of one transformer layer's parts.
pub(super) struct LayerNames {
    pub query: String,
    pub key: String,
    pub value: String,
    pub output: String,
    pub attention_norm: String,
    pub fc1: String,
    pub fc2: String,
    pub output_norm: String,
}

impl Family {
    /// The prefixes that `transformers` puts before an encoder's tensor names.
    pub const PREFIXES: [&str; 3] = ["distilbert.", "bert.", "roberta."];

    /// Returns the prefixes of its tensor names and of its class names in `transformers`.
    pub fn in_transformers(self) -> (&'static str, &'static str) {
        match self {
            Self::DistilBert => (Self::PREFIXES[0], "DistilBert"),
            Self::Bert => (Self::PREFIXES[1], "Bert"),
            Self::Roberta => (Self::PREFIXES[2], "Roberta"),
            Self::XlmRoberta => (Self::PREFIXES[2], "XLMRoberta"),
        }
    }

    /// Returns the names of the two layers of its sequence-classification head.
    pub fn sequence_head(self) -> [&'static str; 2] {
        match self {
            Self::DistilBert => ["pre_classifier", "classifier"],
            Self::Bert => ["pooler.dense", "classifier"],
            Self::Roberta | Self::XlmRoberta => ["classifier.dense", "classifier.out_proj"],
        }
    }

    #[rustfmt::skip]
    pub fn layer(self, index: usize) -> LayerNames {
        let (stack, parts) = match self {
            Self::DistilBert => ("transformer", [
                "attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin",
                "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm",
            ]),
            _ => ("encoder", [
                "attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense",
                "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm",
            ]),
        };
        let [query, key, value, output, attention_norm, fc1, fc2, output_norm] =
            parts.map(|part| format!("{stack}.layer.{index}.{part}"));
        LayerNames { query, key, value, output, attention_norm, fc1, fc2, output_norm }
    }
}
