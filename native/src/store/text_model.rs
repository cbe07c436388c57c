//! Reads an encoder's configuration, tokenizer and weights.

use anyhow::{Context, Result};
use driftwise_engine::model::{
    EncoderConfig, EncoderFiles, byte_pair_tokenizer, with_settings, word_piece_tokenizer,
};
use serde_json::Value;

use super::model_folder::ModelFolder;
use crate::failure::bad_input;

pub struct TextParts {
    pub config_json: Vec<u8>,
    pub files: EncoderFiles,
}

pub(super) fn is_encoder(config: &Value) -> bool {
    config["model_type"].as_str().is_some_and(|kind| EncoderConfig::MODEL_TYPES.contains(&kind))
}

/// Opens an encoder from a folder that `transformers` saved, or from the hub.
pub fn open_encoder(word: &str) -> Result<TextParts> {
    open_in(&ModelFolder::new(word))
}

pub(super) fn open_in(folder: &ModelFolder) -> Result<TextParts> {
    let (word, config_json) = (folder.word, folder.read("config.json")?.into_bytes());
    let config = EncoderConfig::from_json(&config_json).with_context(|| word.to_owned())?;
    let tokenizer = Tokenizer::open(folder, serde_json::from_slice(&config_json)?)?.ok_or_else(|| {
        bad_input(format!("{word}: no tokenizer.json, vocab.txt or vocab.json was found; save the tokenizer beside the model"))
    })?;
    let mut files = EncoderFiles { config, tokenizer: Vec::new(), weights: folder.weights()?, adapter: None };
    tokenizer.put_in(&mut files);
    Ok(TextParts { config_json, files })
}

/// Returns the `tokenizer_config.json` of a folder or a hub model, or null if it has none.
pub fn tokenizer_config(word: &str) -> Result<Value> {
    ModelFolder::new(word).json("tokenizer_config.json")
}

/// A tokenizer as `AutoTokenizer` would load it.
pub(super) struct Tokenizer {
    json: Vec<u8>,
    max_length: Option<usize>,
    note: Option<String>,
}

impl Tokenizer {
    /// Loads the tokenizer for a model's `config`, or returns `None` if the folder has no vocabulary.
    pub fn open(folder: &ModelFolder, config: Value) -> Result<Option<Self>> {
        let mut settings =
            Value::Object(folder.json("tokenizer_config.json")?.as_object().cloned().unwrap_or_default());
        if settings["tokenizer_class"].is_null() {
            settings["tokenizer_class"] = config["tokenizer_class"].clone();
        }
        let (mut note, place) = (None, || folder.word.to_owned());
        let json = if let Some(json) = folder.read_if_there("tokenizer.json")? {
            Ok(json.into_bytes())
        } else if let Some(words) = folder.read_if_there("vocab.txt")? {
            // Special tokens have capitals in any vocabulary, and a few letters have no lower case.
            let is_cased = words.lines().any(|word| {
                !word.starts_with(['[', '<']) && word.contains(|letter: char| letter.is_ascii_uppercase())
            });
            note = (is_cased && !settings["do_lower_case"].is_boolean()).then(|| {
                "The model's vocab.txt has capitals, so text was not lower-cased, where transformers would; \
                 do_lower_case in tokenizer_config.json settles it."
                    .to_owned()
            });
            word_piece_tokenizer(&words, !is_cased)
        } else if let Some(words) = folder.read_if_there("vocab.json")? {
            byte_pair_tokenizer(&words, &folder.read("merges.txt")?)
        } else {
            // An unknown tokenizer class makes a more useful error than a missing vocabulary.
            return with_settings("{}".into(), &settings, &Value::Null).map(|_| None).with_context(place);
        };
        // Newer tokenizers have the content of these two files in their settings.
        let mut added = Value::Null;
        if settings["added_tokens_decoder"].is_null() {
            added = folder.json("added_tokens.json")?;
            for (key, token) in folder.json("special_tokens_map.json")?.as_object().into_iter().flatten() {
                settings[key] = token.clone();
            }
        }
        let json = json.and_then(|json| with_settings(json, &settings, &added)).with_context(place)?;
        // A tokenizer with no limit states 1e30.
        let max_length = settings.get("model_max_length").or(settings.get("max_len")).and_then(Value::as_f64);
        let max_length = max_length.filter(|length| *length < 1e9).map(|length| length as usize);
        Ok(Some(Self { json, max_length, note }))
    }

    pub fn put_in(self, files: &mut EncoderFiles) {
        (files.tokenizer, files.config.tokenizer_limit) = (self.json, self.max_length);
        files.weights.notes = self.note.into_iter().collect();
    }
}
