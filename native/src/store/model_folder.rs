//! Reads a model's files from a folder or the hub, including weights in any of their formats.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_data::foreign::{Kind, kind_of};
use driftwise_engine::model::Checkpoint;
use serde_json::Value;

use super::hub::Repository;
use super::hub_settings::offline_variable;
use super::pytorch;
use crate::failure::{bad_input, refuse};
use crate::files::{self, Limit};

pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const ADAPTER_CONFIG: &str = "adapter_config.json";
/// The suffix of a file that lists a checkpoint's shards.
const INDEX: &str = ".index.json";

pub(super) struct ModelFolder<'a> {
    pub word: &'a str,
    repository: Option<Repository>,
}

impl<'a> ModelFolder<'a> {
    pub fn new(word: &'a str) -> Self {
        Self { word, repository: Repository::new(word).filter(|_| !Path::new(word).exists()) }
    }

    /// Opens a hub model at this branch, tag or commit, if one is given. A local folder ignores the revision.
    pub fn at(word: &'a str, revision: Option<&str>) -> Result<Self> {
        let repository = Self::new(word).repository.map(|repository| repository.at(revision));
        Ok(Self { word, repository: repository.transpose()? })
    }

    pub fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        match &self.repository {
            Some(repository) => repository.file(name),
            None => Ok(Some(Path::new(self.word).join(name)).filter(|path| path.exists())),
        }
    }

    pub fn require(&self, name: &str) -> Result<PathBuf> {
        let places = match (self.is_on_hub(), offline_variable()) {
            (false, _) => "there; check the name".to_owned(),
            (true, None) => "as a folder, in the hub's cache or on the hub; check the name".to_owned(),
            (true, Some(variable)) => {
                format!("as a folder or in the hub's cache; unset {variable} to download it")
            }
        };
        self.find(name)?.ok_or_else(|| bad_input(format!("{}: no {name} was found {places}", self.word)))
    }

    pub fn is_on_hub(&self) -> bool {
        self.repository.is_some()
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Limit::MODEL_TEXT.read_text(&self.require(name)?)
    }

    pub fn read_if_there(&self, name: &str) -> Result<Option<String>> {
        self.find(name)?.map(|path| Limit::MODEL_TEXT.read_text(&path)).transpose()
    }

    /// Reads a JSON file, or returns null if there is no such file.
    pub fn json(&self, name: &str) -> Result<Value> {
        self.find(name)?.map_or(Ok(Value::Null), |path| read_json(&path))
    }

    pub fn weights(&self) -> Result<Checkpoint> {
        let names =
            [WEIGHTS, "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"];
        self.weights_named(&names)
    }

    /// Reads the weights from the first of these files that exists.
    pub fn weights_named(&self, names: &[&str]) -> Result<Checkpoint> {
        for name in names {
            match self.find(name)? {
                Some(path) if name.ends_with(INDEX) => return self.shards(&path),
                Some(path) => return read_checkpoint(&path),
                None => {}
            }
        }
        read_checkpoint(&self.require(names[0])?)
    }

    fn shards(&self, index: &Path) -> Result<Checkpoint> {
        let listed =
            serde_json::from_value::<BTreeMap<String, String>>(read_json(index)?["weight_map"].take());
        let is_beside = |name: &String| Path::new(name).file_name().is_some_and(|own| *own == **name);
        let Some(listed) = listed.ok().filter(|listed| listed.values().all(is_beside)) else {
            refuse!("{} must map each tensor to a file beside it; save the model again", index.display());
        };
        let mut whole = Checkpoint::default();
        for shard in listed.values().collect::<BTreeSet<_>>() {
            whole.tensors.append(&mut read_checkpoint(&self.require(shard)?)?.tensors);
        }
        Ok(whole)
    }

    pub fn config(&self) -> Result<Value> {
        read_json(&self.require("config.json")?)
    }

    /// Returns whether this is a PEFT adapter. The hub is not asked once a model's `config.json` is cached.
    pub fn is_adapter(&self) -> Result<bool> {
        let is_cached =
            |name| self.repository.as_ref().is_some_and(|repository| repository.cached(name).is_some());
        let is_whole = is_cached("config.json") && !is_cached(ADAPTER_CONFIG);
        Ok(!is_whole && self.find(ADAPTER_CONFIG)?.is_some())
    }
}

fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_str(&Limit::MODEL_TEXT.read_text(path)?).map_err(|error| {
        bad_input(format!("{} is not whole JSON ({error}); download or save it again", path.display()))
    })
}

pub(super) fn read_checkpoint(path: &Path) -> Result<Checkpoint> {
    let mut start = Vec::new();
    let _ = files::open(path)?.take(512).read_to_end(&mut start);
    // A safetensors file has JSON after its first eight bytes, whatever its name.
    let is_pytorch = start.get(8).is_some_and(|ninth| *ninth != b'{')
        && path.extension().is_none_or(|own| own != "safetensors");
    let checkpoint = match kind_of(&start) {
        Some(kind @ (Kind::WebPage | Kind::LfsPointer)) => Err(kind.refusal("a file of weights").into()),
        _ if is_pytorch => pytorch::read_checkpoint(path),
        _ => Checkpoint::from_safetensors(&Limit::WEIGHTS.read(path)?).map_err(Into::into),
    };
    checkpoint.with_context(|| path.display().to_string())
}
