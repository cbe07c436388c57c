//! A DistilBERT's configuration, tokenizer and weights.

use anyhow::{Context, Result};
use driftwise_engine::model::{DistilBertConfig, DistilBertFiles, tokenizer_json_from_vocabulary};

use super::models::ModelFolder;
use crate::files;

pub const DISTILBERT: &str = "distilbert/distilbert-base-uncased";

pub struct TextParts {
    pub config_json: Vec<u8>,
    pub files: DistilBertFiles,
}

/// From a folder that `transformers` saved, or from the hub.
pub fn open_distilbert(word: &str) -> Result<TextParts> {
    let folder = ModelFolder::new(word);
    let config_json = files::read(&folder.require("config.json")?)?;
    let config = DistilBertConfig::from_json(&config_json).with_context(|| word.to_owned())?;
    let tokenizer = match folder.find("tokenizer.json")? {
        Some(path) => files::read(&path)?,
        None => {
            let vocabulary = files::read(&folder.require("vocab.txt")?)?;
            let lowercase = folder.json("tokenizer_config.json")?["do_lower_case"] != false;
            tokenizer_json_from_vocabulary(&String::from_utf8_lossy(&vocabulary), lowercase)?
        }
    };
    Ok(TextParts {
        config_json,
        files: DistilBertFiles { config, tokenizer, weights: folder.weights()?, adapter: None },
    })
}
