//! The manifest that `driftwise site` writes and the page reads.

use serde::{Deserialize, Serialize};

use crate::{Catalog, Modality};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub catalog: Catalog,
    pub streams: Vec<StreamInfo>,
    /// What the site lacks, and why.
    pub missing: Vec<String>,
}

impl Manifest {
    pub const FORMAT: u32 = 1;

    pub fn stream(&self, data: &str) -> Option<&StreamInfo> {
        self.streams.iter().find(|stream| stream.data == data)
    }
}

/// A slice of a data set, with the model that goes with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StreamInfo {
    /// The name that `--data` takes.
    pub data: String,
    pub split: Option<String>,
    pub title: String,
    pub credit: String,
    pub modality: Modality,
    pub classes: Vec<String>,
    /// The slice is the data's first rows, this many of them.
    pub samples: usize,
    pub slice: Asset,
    /// The name that `--model` takes.
    pub model: String,
    pub files: ModelFiles,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "family", rename_all = "snake_case")]
pub enum ModelFiles {
    ResNet { weights: Asset },
    DistilBert { config: Asset, tokenizer: Asset, weights: Asset, adapter: Asset },
}

/// A file of the site, with what is needed to check a download of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asset {
    /// Relative to the page.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
}
