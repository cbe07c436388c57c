//! An encoder's configuration, tokenizer and weights.

use anyhow::{Context, Result};
use driftwise_engine::model::{EncoderConfig, EncoderFiles, byte_pair_tokenizer, word_piece_tokenizer};

use super::model_folder::ModelFolder;
use crate::failure::bad_input;

pub const DISTILBERT: &str = "distilbert/distilbert-base-uncased";
pub const XLM_ROBERTA: &str = "FacebookAI/xlm-roberta-base";

pub struct TextParts {
    pub config_json: Vec<u8>,
    pub files: EncoderFiles,
}

/// From a folder that `transformers` saved, or from the hub.
pub fn open_encoder(word: &str) -> Result<TextParts> {
    let folder = ModelFolder::new(word);
    let config_json = folder.read("config.json")?;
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
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(if let Some(json) = folder.read_if_there("tokenizer.json")? {
        Some(json)
    } else if let Some(words) = folder.read_if_there("vocab.txt")? {
        Some(word_piece_tokenizer(&text(&words), tokenizer_config(folder.word)?["do_lower_case"] != false)?)
    } else if let Some(words) = folder.read_if_there("vocab.json")? {
        Some(byte_pair_tokenizer(&text(&words), &text(&folder.read("merges.txt")?))?)
    } else {
        None
    })
}
