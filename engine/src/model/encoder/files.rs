//! Converts an encoder's files between the form that `transformers` saves and the one that we load.

use driftwise_data::numbered_classes;
use driftwise_protocol::Task;
use serde_json::json;

use super::adapter::{AdapterCard, LowRank};
use super::config::{ARCHITECTURES, EncoderConfig};
use super::family::Family;
use super::head::layer_names;
use crate::Result;
use crate::model::Checkpoint;
use crate::model::seeded::Initialiser;

/// The prefixes of pretraining heads, such as the masked-language-model head, which base models come with.
const PRETRAINING_HEADS: [&str; 3] = ["vocab_", "cls.", "lm_head."];
const BODY: [&str; 3] = ["embeddings.", "transformer.", "encoder."];
const HEADS: [&str; 4] = ["pre_classifier.", "pooler.", "classifier.", "qa_outputs."];

pub struct EncoderFiles {
    pub config: EncoderConfig,
    /// The bytes of a `tokenizer.json`.
    pub tokenizer: Vec<u8>,
    pub weights: Checkpoint,
    /// An adapter, whose tensors join the weights or replace those of the same name.
    pub adapter: Option<Checkpoint>,
}

impl EncoderFiles {
    /// Drops the tensors that no task uses, and gives the rest the names that we load them by.
    pub fn trim(weights: &mut Checkpoint) {
        weights.rename(|name| {
            let name = Family::PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
            let is_unused =
                PRETRAINING_HEADS.iter().any(|head| name.starts_with(head)) || name.ends_with("position_ids");
            (!is_unused).then(|| {
                name.replace("LayerNorm.gamma", "LayerNorm.weight")
                    .replace("LayerNorm.beta", "LayerNorm.bias")
            })
        });
    }

    /// Returns the number of outputs of the head for this task.
    pub fn outputs(&self, task: Task) -> Result<usize> {
        self.weights.weight_shape(layer_names(self.config.family, task).1).map(|[outputs, _]| outputs)
    }

    /// Returns the card that describes the head's task and classes.
    pub fn card(&mut self) -> Result<AdapterCard> {
        Self::trim(&mut self.weights);
        self.adapter.as_ref().map_or_else(|| self.own_card(), AdapterCard::of)
    }

    /// Infers the card of a model with no adapter from its configuration, or else from its tensors.
    fn own_card(&self) -> Result<AdapterCard> {
        let config = &self.config;
        let has_weight = |layer| self.weights.tensors.contains_key(&format!("{layer}.weight"));
        let has_head = |task: &Task| {
            let (hidden, output) = layer_names(config.family, *task);
            hidden.is_none_or(has_weight) && has_weight(output)
        };
        let task = config.task().or_else(|| ARCHITECTURES.iter().map(|(task, _)| *task).find(has_head));
        let Some(task) = task else {
            refuse!(
                "this encoder has no head for any task; use a fine-tuned one, or make one with `driftwise train`"
            );
        };
        let outputs = self.outputs(task)?;
        let named = !config.id2label.is_empty() && task != Task::Answering;
        let classes =
            if named { config.id2label.values().cloned().collect() } else { numbered_classes(outputs) };
        let max_tokens = config.driftwise_max_tokens.unwrap_or(config.max_tokens(task));
        Ok(AdapterCard { base: String::new(), task, classes, max_tokens })
    }

    /// Creates an untrained adapter: LoRA pairs that change nothing yet, and a new head.
    pub fn new_adapter(&mut self, card: &AdapterCard, low_rank: LowRank, seed: u64) -> Result<Checkpoint> {
        Self::trim(&mut self.weights);
        let (family, hidden) = (self.config.family, self.config.hidden_size);
        let mut init = Initialiser::new(seed);
        for names in (0..self.config.num_hidden_layers).map(|layer| family.layer(layer)) {
            let (rank, layers) = match low_rank {
                LowRank::Nowhere => break,
                LowRank::QueriesAndValues(rank) => (rank, vec![names.query, names.value]),
                LowRank::Everywhere(rank) => {
                    (rank, vec![names.query, names.key, names.value, names.output, names.fc1, names.fc2])
                }
            };
            for name in layers {
                let [outputs, inputs] = self.weights.weight_shape(&name)?;
                init.uniform(format!("{name}.lora_A.weight"), inputs, rank);
                init.checkpoint.insert(format!("{name}.lora_B.weight"), &[outputs, rank], || 0.0);
            }
        }
        let (first, last) = layer_names(family, card.task);
        // BERT comes with a trained pooler, which is kept.
        if let Some(first) = first.filter(|name| !self.weights.has_part(name)) {
            init.linear(first, hidden, hidden);
        }
        init.linear(last, hidden, card.outputs());
        init.checkpoint.set_card(card);
        Ok(init.checkpoint)
    }

    /// Lays the adapter over the weights, drops every head but one, and returns that head's card.
    pub(super) fn merge(&mut self) -> Result<AdapterCard> {
        let card = self.card()?;
        self.weights.tensors.extend(self.adapter.take().into_iter().flat_map(|adapter| adapter.tensors));
        let (hidden, output) = layer_names(self.config.family, card.task);
        self.weights.tensors.retain(|name, _| {
            let layer = name.rsplit_once('.').map(|(layer, _)| layer);
            !HEADS.iter().any(|head| name.starts_with(head)) || [hidden, Some(output)].contains(&layer)
        });
        Ok(card)
    }

    /// Returns the `config.json` and the weights with which `transformers` loads a fully fine-tuned model.
    /// `trained` must hold all of its tensors.
    pub fn for_transformers(
        config: &EncoderConfig,
        card: &AdapterCard,
        mut trained: Checkpoint,
    ) -> (Vec<u8>, Checkpoint) {
        let (prefix, class) = config.family.in_transformers();
        let is_inner = |name: &str| BODY.iter().chain(&["pooler."]).any(|part| name.starts_with(part));
        trained.rename(|name| Some(format!("{}{name}", if is_inner(name) { prefix } else { "" })));

        let mut json = config.json.clone();
        let endings = ARCHITECTURES.iter().filter(|(task, _)| *task == card.task);
        json["architectures"] = endings.map(|(_, ending)| format!("{class}{ending}")).collect();
        if card.max_tokens < usize::MAX {
            json["driftwise_max_tokens"] = json!(card.max_tokens);
        }
        let labels = if card.task == Task::Answering { numbered_classes(2) } else { card.classes.clone() };
        json["id2label"] =
            labels.iter().enumerate().map(|(id, name)| (id.to_string(), name.as_str())).collect();
        json["label2id"] = labels.iter().enumerate().map(|(id, name)| (name, id)).collect();
        (format!("{json:#}\n").into_bytes(), trained)
    }
}
