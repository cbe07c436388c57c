//! A suite, written out as the runs that were asked for. It needs no other file to be run or reported.

use std::collections::BTreeMap;

use driftwise_engine::Config;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{short_hash, slug};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// The suite's own data, models and settings
    Full,
    /// Its stand-ins, which fit a laptop: generated corruptions, smaller models and fewer samples
    Small,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub format: u32,
    pub name: String,
    pub summary: String,
    pub scale: Scale,
    /// From `--limit`.
    pub limit: Option<usize>,
    pub streams: Vec<Stream>,
    /// The first is Source.
    pub rows: Vec<Row>,
    pub runs: Vec<Run>,
    pub published: Option<Published>,
    pub figures: Vec<Figure>,
}

/// A column of the main table.
#[derive(Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    /// Why it is not what the paper measured, even at full scale.
    pub caveats: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub method: String,
    /// For each key that was given a list: this row's value, and its name without that key.
    pub varied: BTreeMap<String, (Value, String)>,
}

/// Runs that share a stream, a row and a repeat are parts of one score.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub stream: String,
    pub row: String,
    pub config: Config,
    /// Which random order of the domains it plays. `None` is the order as written.
    pub domain_order: Option<usize>,
    /// Makes the model, where the config names none.
    pub train: Option<Training>,
    pub size: Option<Size>,
    /// How many of the first inputs to keep, for a table of examples.
    pub examples: usize,
}

/// A source model that `driftwise train full` makes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    pub data: String,
    pub base: String,
    #[serde(default)]
    pub flags: Vec<String>,
    /// How many the published training data has.
    pub rows: Option<usize>,
}

/// What a stream's data and model come to, for when they are not here yet.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Size {
    pub domains: usize,
    /// In a domain, on average.
    pub samples: usize,
    /// Of one sample's forward pass.
    pub gflop: f64,
    /// How many the published data has.
    pub rows: Option<usize>,
}

/// A paper's figures by row. Each list has a value a stream, or for one stream a value a domain and their mean.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Published {
    pub table: String,
    /// Whether the rows under Source are points over it.
    pub gains: bool,
    pub scores: BTreeMap<String, Vec<Option<f64>>>,
    pub asked: BTreeMap<String, Vec<Option<f64>>>,
    pub seconds: BTreeMap<String, Vec<Option<f64>>>,
}

/// A plot beyond those that every suite gets.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum Figure {
    /// Lines through the rows that differ only in the key `along`.
    Sweep {
        along: String,
        /// The key's own value if left out.
        x: Option<Measure>,
        /// The score if left out.
        y: Option<Measure>,
    },
    /// Source's top-K accuracy by entropy.
    Entropy,
    /// The gain over Source, domain after domain.
    Gain,
    /// The gain over Source, with a spoke for each domain.
    Radar,
    /// The score from each stream to the next.
    Streams,
    /// Each row beside Source with its decision threshold moved.
    Threshold,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Asked,
    Seconds,
    /// Fast UiTTA's q: the share of the backward work that its cuts save.
    Saved,
}

impl Plan {
    /// Starts the names of its files.
    pub fn stem(&self) -> String {
        slug(&self.name) + if self.scale == Scale::Small { "-small" } else { "" }
    }
}

impl Run {
    /// Names what was asked for, whichever data, version and device then answer it.
    pub fn slot(&self) -> String {
        short_hash(&(&self.config, self.domain_order, &self.train, self.examples))
    }

    pub fn repeat(&self) -> (u64, Option<usize>) {
        (self.config.seed, self.domain_order)
    }

    pub fn title(&self) -> String {
        let order = self.domain_order.map_or(String::new(), |order| format!(", order {}", order + 1));
        format!("{}: {}, seed {}{order}", self.stream, self.row, self.config.seed)
    }
}

impl Training {
    pub fn name(&self) -> String {
        let last = |word: &str| slug(word.rsplit(['/', '\\']).next().unwrap_or(word));
        format!("{}-{}-{}", last(&self.base), last(&self.data), &short_hash(self)[..6])
    }
}
