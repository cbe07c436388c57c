//! The manifest that `driftwise site` writes and the page reads.

use serde::{Deserialize, Serialize};

use crate::{Catalog, Modality, Task};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub catalog: Catalog,
    pub streams: Vec<StreamInfo>,
    /// What the site lacks, and why.
    pub missing: Vec<String>,
    /// Added by `driftwise serve`.
    #[serde(default)]
    pub hosting: Hosting,
}

/// What a server offers beyond the site's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hosting {
    /// Whether its engine takes the worker's place.
    pub engine: bool,
    pub classroom: bool,
    /// Whether this visitor may only take part in the class.
    pub is_student: bool,
}

impl Manifest {
    pub const FORMAT: u32 = 1;

    /// Returns where the page opens: on a server's own stream, if it has one.
    pub fn opening(&self) -> &StreamInfo {
        self.streams.iter().find(|stream| stream.slice.is_none()).unwrap_or(&self.streams[0])
    }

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
    /// The language or set that the slice is of, for data that comes in parts.
    pub domain: Option<String>,
    pub title: String,
    pub credit: String,
    pub modality: Modality,
    pub task: Task,
    pub classes: Vec<String>,
    /// How many the slice has.
    pub samples: usize,
    /// `None` for a stream that only a server has.
    pub slice: Option<Asset>,
    /// For text: nlpaug's list where the site has it, the synonyms, and a JSON object of round trips.
    pub misspellings: Option<Asset>,
    pub synonyms: Option<Asset>,
    pub round_trips: Option<Asset>,
    /// The name that `--model` takes.
    pub model: String,
    /// This is `None` too, where only a server has the stream.
    pub files: Option<ModelFiles>,
}

impl StreamInfo {
    /// Comments may be offensive, and are mostly of one class.
    pub fn is_comments(&self) -> bool {
        self.task == Task::Classification && self.classes == ["not toxic", "toxic"]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "family", rename_all = "snake_case")]
pub enum ModelFiles {
    ResNet { weights: Asset },
    Encoder { config: Asset, tokenizer: Asset, weights: Asset, adapter: Option<Asset> },
}

impl ModelFiles {
    /// Returns the size of its weights, which are nearly all of it.
    pub fn megabytes(&self) -> u64 {
        let (Self::ResNet { weights } | Self::Encoder { weights, .. }) = self;
        weights.bytes.div_ceil(1_000_000)
    }
}

/// A file of the site, with what is needed to check a download of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asset {
    /// Relative to the page.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
}
