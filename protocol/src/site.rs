//! The manifest that `driftwise site` writes and the page reads.

use serde::{Deserialize, Serialize};

use crate::{Catalog, ImageModel, Modality, Task};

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
    pub const FORMAT: u32 = 2;

    /// Returns where the page opens: on a server's own stream, if it has one.
    pub fn opening(&self) -> &StreamInfo {
        self.streams.iter().find(|stream| stream.slice.is_none()).unwrap_or(&self.streams[0])
    }

    pub fn stream(&self, name: &str) -> Option<&StreamInfo> {
        self.streams.iter().find(|stream| stream.name == name)
    }
}

/// A slice of a data set, with the model that goes with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StreamInfo {
    /// What a link calls it. Two streams may give the same data to different models.
    pub name: String,
    /// The name that `--data` takes.
    pub data: String,
    pub split: Option<String>,
    /// The language or set that the slice is of, for data that comes in parts.
    pub domain: Option<String>,
    pub title: String,
    pub credit: String,
    pub story: Story,
    pub modality: Modality,
    pub task: Task,
    pub classes: Vec<String>,
    /// The model's classes that no label of the data has. The page neither predicts nor offers them.
    #[serde(default)]
    pub absent: Vec<usize>,
    pub images: Option<ImageModel>,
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

/// What a visitor is told on arrival.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Story {
    /// The scenario that the stream stands for. The first stream of each has its card.
    pub card: Option<String>,
    /// The shift that it opens under, if not the usual one for its task.
    pub shift: Option<String>,
    /// These finish "This model learned" and "Now it meets".
    pub learned: String,
    pub meets: String,
    pub trained_on: Vec<Example>,
    pub now_sees: Vec<Example>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Example {
    /// A `data:` address.
    Picture(String),
    Text(String),
}

impl StreamInfo {
    /// Returns the shift that it opens under.
    pub fn usual_shift(&self) -> &str {
        self.story.shift.as_deref().unwrap_or(match (self.modality, self.task) {
            (Modality::Image, _) => "rotate:5",
            (_, Task::Classification) => "keyboard:1",
            (_, Task::Tagging) => "ocr:2",
            (_, Task::Answering) => "keyboard:2",
        })
    }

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

impl Asset {
    /// A git host refuses a much larger file, so a larger asset is stored in parts of this size.
    pub const LARGEST_FILE: usize = 70_000_000;

    /// Returns the files that hold it, in order.
    pub fn files(&self) -> Vec<String> {
        match self.bytes.div_ceil(Self::LARGEST_FILE as u64) {
            0 | 1 => vec![self.path.clone()],
            parts => (1..=parts).map(|part| format!("{}.part{part}", self.path)).collect(),
        }
    }
}
