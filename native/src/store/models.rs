//! Resolves a model's name, path or hub id to its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::model::{Checkpoint, EncoderConfig, adapter_base};
use driftwise_engine::unknown_name;
use serde_json::Value;

use super::download::Published;
use super::hub::Repository;
use super::model_folder::{ADAPTER_CONFIG, ModelFolder, WEIGHTS, read_checkpoint};
use super::names::{MODELS, ModelOrigin, origin_of};
use super::text_model::{is_encoder, open_encoder};
use super::{ModelParts, Store, image_model, looks_like_path, peft};
use crate::failure::refuse;

pub const COMPANIONS: [&str; 4] =
    ["config.json", "preprocessor_config.json", "tokenizer_config.json", "special_tokens_map.json"];
const WEIGHTS_EXTENSIONS: [&str; 7] = ["safetensors", "th", "pt", "pth", "bin", "ckpt", "tar"];

impl Store {
    pub(super) fn find_model(&self, name: &str, published: &Published) -> Result<PathBuf> {
        let folder = format!("models/{name}");
        self.look(&folder, &[WEIGHTS]).map_or_else(|| self.find(&folder, published), Ok)
    }
}

pub(super) fn names_a_file(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| WEIGHTS_EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

pub fn open_model(store: &Store, word: &str) -> Result<ModelParts> {
    let path = Path::new(word);
    let checkpoint = match origin_of(word, MODELS) {
        Some(ModelOrigin::BuiltIn(bytes)) => Checkpoint::from_safetensors(bytes)?,
        Some(ModelOrigin::PhotoHead(head)) => super::photos::model(head)?,
        Some(ModelOrigin::Published(published)) => {
            image_model::with_named_card(read_checkpoint(&store.find_model(word, published)?)?, word)?
        }
        None if ["config.json", ADAPTER_CONFIG].iter().any(|name| path.join(name).exists()) => {
            return open_configured(word);
        }
        None if path.is_dir() => ModelFolder::new(word).weights()?,
        None if path.exists() || names_a_file(path) => read_checkpoint(path)?,
        None if Repository::new(word).is_some() => return open_configured(word),
        None if looks_like_path(word) => read_checkpoint(path)?,
        None => return Err(unknown_name("model", word, MODELS.iter().map(|model| model.name)).into()),
    };
    let Some(base) = adapter_base(&checkpoint) else { return Ok(ModelParts::Image(checkpoint)) };
    let mut parts = open_encoder(&base).with_context(|| format!("`{word}` is an adapter for `{base}`"))?;
    parts.files.adapter = Some(checkpoint);
    Ok(ModelParts::Encoder(Box::new(parts)))
}

/// Opens a model from the hub, or from a folder that `transformers` or timm saved.
fn open_configured(word: &str) -> Result<ModelParts> {
    let folder = ModelFolder::new(word);
    if folder.is_adapter()? {
        return peft::open(&folder);
    }
    let config = folder.config()?;
    match (config["model_type"].as_str(), config["architecture"].as_str()) {
        _ if is_encoder(&config) => Ok(ModelParts::Encoder(Box::new(open_encoder(word)?))),
        (_, Some(_)) => image_model::open_timm(&folder, &config).map(ModelParts::Image),
        (Some("resnet" | "vit"), _) => {
            image_model::check_transformers(word, &config)?;
            image_model::open_transformers(&folder, &config, folder.weights()?).map(ModelParts::Image)
        }
        _ => refuse!(
            "{word}: config.json has model_type {}; the types supported are {}, resnet and vit",
            config["model_type"],
            EncoderConfig::MODEL_TYPES.join(", ")
        ),
    }
}

/// Reads the configuration files beside a model's weights, by name. An adapter's replace its `base`'s.
pub fn companions(word: &str, base: &str) -> Result<BTreeMap<&'static str, Vec<u8>>> {
    let (own, mut found) = (ModelFolder::new(word), BTreeMap::new());
    let has_folder = Path::new(word).is_dir() || own.is_on_hub() && !names_a_file(Path::new(word));
    let (base, adapter) = if has_folder && own.is_adapter()? {
        (peft::base_of(&own)?, own.json(ADAPTER_CONFIG)?)
    } else {
        (base.to_owned(), Value::Null)
    };
    let base =
        (!base.is_empty()).then(|| ModelFolder::at(&base, adapter["revision"].as_str())).transpose()?;
    for folder in base.into_iter().chain(has_folder.then_some(own)) {
        for name in COMPANIONS {
            found.extend(folder.read_if_there(name)?.map(|text| (name, text.into_bytes())));
        }
    }
    Ok(found)
}
