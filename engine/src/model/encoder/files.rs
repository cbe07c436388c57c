//! An encoder's files, between the form that `transformers` saves and the one that we load.

use driftwise_data::numbered_classes;
use driftwise_protocol::Task;
use serde_json::json;

use super::adapter::AdapterCard;
use super::config::{ARCHITECTURES, EncoderConfig};
use super::family::Family;
use super::head::layer_names;
use crate::model::Checkpoint;
use crate::{Error, Result};

/// Heads for masked words and the like, which base models come with.
const PRETRAINING_HEADS: [&str; 3] = ["vocab_", "cls.", "lm_head."];
const BODY: [&str; 3] = ["embeddings.", "transformer.", "encoder."];
const HEADS: [&str; 4] = ["pre_classifier.", "pooler.", "classifier.", "qa_outputs."];

pub struct EncoderFiles {
    pub config: EncoderConfig,
    /// The bytes of a `tokenizer.json`.
    pub tokenizer: Vec<u8>,
    pub weights: Checkpoint,
    /// Its tensors add to the weights, or replace those of the same name.
    pub adapter: Option<Checkpoint>,
}

impl EncoderFiles {
    /// Drops what no task uses, and gives the rest the names that we load them by.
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

    /// XTREME's lengths. A classifier reads as much as it has positions for.
    pub fn usual_max_tokens(task: Task) -> usize {
        match task {
            Task::Classification => usize::MAX,
            Task::Tagging => 128,
            Task::Answering => 384,
        }
    }

    /// How wide its head for this task is.
    pub fn outputs(&self, task: Task) -> Result<usize> {
        head_width(&self.config, &self.weights, task)
    }

    /// What its head is for.
    pub fn card(&mut self) -> Result<AdapterCard> {
        Self::trim(&mut self.weights);
        self.adapter.as_ref().map_or_else(|| own_card(&self.config, &self.weights), AdapterCard::of)
    }

    /// The configuration, the tokenizer, the tensors of the body and of one head, and what that head is for.
    pub(super) fn merged(mut self) -> Result<(EncoderConfig, Vec<u8>, Checkpoint, AdapterCard)> {
        let card = self.card()?;
        let Self { config, tokenizer, mut weights, adapter } = self;
        weights.tensors.extend(adapter.into_iter().flat_map(|adapter| adapter.tensors));
        let (hidden, output) = layer_names(config.family, card.task);
        weights.tensors.retain(|name, _| {
            let layer = name.rsplit_once('.').map(|(layer, _)| layer);
            !HEADS.iter().any(|head| name.starts_with(head)) || [hidden, Some(output)].contains(&layer)
        });
        Ok((config, tokenizer, weights, card))
    }

    /// The `config.json` and the weights with which `transformers` loads a model that was trained in full.
    /// `trained` has every tensor of it.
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

fn head_width(config: &EncoderConfig, weights: &Checkpoint, task: Task) -> Result<usize> {
    weights.shape(&format!("{}.weight", layer_names(config.family, task).1)).map(|[outputs, _]| outputs)
}

/// What a model with no adapter is for, as its configuration or else its tensors tell.
fn own_card(config: &EncoderConfig, weights: &Checkpoint) -> Result<AdapterCard> {
    let has_head = |task: &Task| {
        let (hidden, output) = layer_names(config.family, *task);
        hidden
            .into_iter()
            .chain([output])
            .all(|layer| weights.tensors.contains_key(&format!("{layer}.weight")))
    };
    let task = config.task().or_else(|| ARCHITECTURES.iter().map(|(task, _)| *task).find(has_head));
    let task = task.ok_or_else(|| {
        Error::Model(
            "this encoder has no head for any task; use a fine-tuned one, or make one with `driftwise train`"
                .into(),
        )
    })?;
    let outputs = head_width(config, weights, task)?;
    let named = !config.id2label.is_empty() && task != Task::Answering;
    Ok(AdapterCard {
        base: String::new(),
        task,
        classes: if named { config.id2label.values().cloned().collect() } else { numbered_classes(outputs) },
        max_tokens: config.driftwise_max_tokens.unwrap_or(config.max_tokens(task)),
    })
}
