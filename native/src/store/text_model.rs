//! An encoder's configuration, tokenizer and weights.

use anyhow::{Context, Result};
use driftwise_engine::model::{EncoderConfig, EncoderFiles, byte_pair_tokenizer, word_piece_tokenizer};

use super::models::ModelFolder;
use crate::failure::bad_input;
use crate::files;

pub const DISTILBERT: &str = "distilbert/distilbert-base-uncased";
pub const XLM_ROBERTA: &str = "FacebookAI/xlm-roberta-base";

pub struct TextParts {
    pub config_json: Vec<u8>,
    pub files: EncoderFiles,
}

/// From a folder that `transformers` saved, or from the hub.
pub fn open_encoder(word: &str) -> Result<TextParts> {
    let folder = ModelFolder::new(word);
    let config_json = files::read(&folder.require("config.json")?)?;
    let config = EncoderConfig::from_json(&config_json).with_context(|| word.to_owned())?;
    let tokenizer = tokenizer(&folder)?.ok_or_else(|| {
        bad_input(format!("{word}: no tokenizer.json, vocab.txt or vocab.json was found; save the tokenizer beside the model"))
    })?;
    let files = EncoderFiles { config, tokenizer, weights: folder.weights()?, adapter: None };
    Ok(TextParts { config_json, files })
}

/// The `tokenizer_config.json` of a folder or a hub model, or null.
pub fn tokenizer_config(word: &str) -> Result<serde_json::Value> {
    ModelFolder::new(word).json("tokenizer_config.json")
}

pub(super) fn tokenizer(folder: &ModelFolder) -> Result<Option<Vec<u8>>> {
    let text =
        |path: std::path::PathBuf| anyhow::Ok(String::from_utf8_lossy(&files::read(&path)?).into_owned());
    Ok(if let Some(path) = folder.find("tokenizer.json")? {
        Some(files::read(&path)?)
    } else if let Some(path) = folder.find("vocab.txt")? {
        Some(word_piece_tokenizer(&text(path)?, tokenizer_config(folder.word)?["do_lower_case"] != false)?)
    } else if let Some(path) = folder.find("vocab.json")? {
        Some(byte_pair_tokenizer(&text(path)?, &text(folder.require("merges.txt")?)?)?)
    } else {
        None
    })
}
