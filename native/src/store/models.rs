//! From a model's name, path or hub id to its files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::data::CifarKind;
use driftwise_engine::model::{
    Checkpoint, DistilBertConfig, DistilBertFiles, ImageCard, adapter_base, tokenizer_json_from_vocabulary,
};
use driftwise_engine::{Compute, Model, unknown_name};

use super::hub::Repository;
use super::names::{MODELS, ModelOrigin};
use super::{Store, looks_like_path, pytorch};
use crate::failure::bad_input;
use crate::files;

pub const DISTILBERT: &str = "distilbert/distilbert-base-uncased";
const WEIGHTS: &str = "model.safetensors";
const PYTORCH_EXTENSIONS: [&str; 4] = ["th", "pt", "pth", "bin"];

/// A model in memory, not yet on a device.
pub enum ModelParts {
    ResNet(Checkpoint),
    DistilBert(TextParts),
}

pub struct TextParts {
    pub config_json: Vec<u8>,
    pub files: DistilBertFiles,
}

impl ModelParts {
    pub fn load(self, compute: &Compute) -> driftwise_engine::Result<Model> {
        match self {
            Self::ResNet(checkpoint) => Model::resnet(checkpoint, compute),
            Self::DistilBert(parts) => Model::distilbert(parts.files, compute),
        }
    }
}

pub fn open_model(store: &Store, word: &str) -> Result<ModelParts> {
    let path = Path::new(word);
    let checkpoint = match MODELS.iter().find(|model| model.name == word).map(|model| &model.origin) {
        Some(ModelOrigin::BuiltIn(bytes)) => Checkpoint::from_safetensors(bytes)?,
        Some(ModelOrigin::Published(published)) => {
            let file = store.find(&format!("models/{word}"), &[WEIGHTS, published.file_name()], published)?;
            with_cifar_card(read_checkpoint(&file)?, word)
        }
        None if path.join("config.json").exists() => {
            return open_distilbert(word).map(ModelParts::DistilBert);
        }
        None if path.is_dir() => read_checkpoint(&path.join(WEIGHTS))?,
        None if path.exists() || names_a_file(path) => read_checkpoint(path)?,
        None if Repository::new(word).is_some() => return open_distilbert(word).map(ModelParts::DistilBert),
        None if looks_like_path(word) => read_checkpoint(path)?,
        None => return Err(unknown_name("model", word, MODELS.iter().map(|model| model.name)).into()),
    };
    let Some(base) = adapter_base(&checkpoint) else { return Ok(ModelParts::ResNet(checkpoint)) };
    let mut parts = open_distilbert(&base).with_context(|| format!("`{word}` is an adapter for `{base}`"))?;
    parts.files.adapter = Some(checkpoint);
    Ok(ModelParts::DistilBert(parts))
}

/// From a folder that `transformers` saved, or from the hub.
pub fn open_distilbert(word: &str) -> Result<TextParts> {
    let repository = Repository::new(word).filter(|_| !Path::new(word).exists());
    let find = |name: &str| -> Result<Option<PathBuf>> {
        match &repository {
            Some(repository) => repository.file(name),
            None => Ok(Some(Path::new(word).join(name)).filter(|path| path.exists())),
        }
    };
    let require = |name: &str| {
        let places =
            if repository.is_some() { "as a folder, in the hub's cache or on the hub" } else { "there" };
        find(name)?.ok_or_else(|| bad_input(format!("{word}: no {name} was found {places}; check the name")))
    };

    let config_json = files::read(&require("config.json")?)?;
    let config = DistilBertConfig::from_json(&config_json).with_context(|| word.to_owned())?;
    let tokenizer = match find("tokenizer.json")? {
        Some(path) => files::read(&path)?,
        None => {
            let vocabulary = files::read(&require("vocab.txt")?)?;
            let settings = find("tokenizer_config.json")?.map(|path| files::read(&path)).transpose()?;
            let settings: serde_json::Value =
                settings.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
            tokenizer_json_from_vocabulary(
                &String::from_utf8_lossy(&vocabulary),
                settings["do_lower_case"] != false,
            )?
        }
    };
    let weights = read_checkpoint(&require(WEIGHTS)?)?;
    Ok(TextParts { config_json, files: DistilBertFiles { config, tokenizer, weights, adapter: None } })
}

fn is_pytorch(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| PYTORCH_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn names_a_file(path: &Path) -> bool {
    is_pytorch(path) || path.extension().is_some_and(|extension| extension == "safetensors")
}

fn read_checkpoint(path: &Path) -> Result<Checkpoint> {
    let checkpoint = if is_pytorch(path) && path.exists() {
        pytorch::read_checkpoint(path)
    } else {
        Checkpoint::from_safetensors(&files::read(path)?).map_err(Into::into)
    };
    checkpoint.with_context(|| path.display().to_string())
}

/// The publisher of a named model is known, so its classes and normalisation are no guess.
fn with_cifar_card(mut checkpoint: Checkpoint, name: &str) -> Checkpoint {
    let (head, kind) =
        if name.starts_with("cifar100") { ("fc", CifarKind::Hundred) } else { ("linear", CifarKind::Ten) };
    let classes = kind.classes();
    let (card, _) = ImageCard::by_convention(head, classes.len());
    checkpoint.set_card(&ImageCard { classes, ..card });
    checkpoint
}
