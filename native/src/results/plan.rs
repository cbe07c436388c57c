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
    /// The value of `--limit`.
    pub limit: Option<usize>,
    pub streams: Vec<Stream>,
    /// The rows of the tables, of which the first is Source.
    pub rows: Vec<Row>,
    pub runs: Vec<Run>,
    pub published: Option<Published>,
    pub figures: Vec<Figure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Claim>,
}

/// A statement that one row is ahead of another, which the report judges.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub says: String,
    pub row: String,
    pub over: String,
    /// With none, it is judged on every stream that has both rows.
    pub stream: Option<String>,
    /// The stream of the row `over`, where that is another one with the same samples.
    pub over_stream: Option<String>,
    /// The least lead that bears it out, in points. A negative one says that the row comes close.
    #[serde(default)]
    pub by: f64,
    /// Whether the lead is in balanced accuracy.
    #[serde(default)]
    pub balanced: bool,
}

/// A column of the main table.
#[derive(Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    /// The reasons why the stream is not what the paper measured, even at full scale.
    pub caveats: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub method: String,
    /// This row's value for each key that was given a list, with the row's name without that key.
    pub varied: BTreeMap<String, (Value, String)>,
}

/// Runs that share a stream, a row and a repeat are parts of one score.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub stream: String,
    pub row: String,
    pub config: Config,
    /// The index of the random order of the domains, or `None` for the order as written.
    pub domain_order: Option<usize>,
    /// The recipe that trains the model, if the config names none.
    pub train: Option<Training>,
    pub size: Option<Size>,
    /// The number of first inputs to keep for a table of examples.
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
    /// The number of samples in the published training data.
    pub rows: Option<usize>,
}

/// The size of a stream's data and model, used for estimates before they are downloaded.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Size {
    pub domains: usize,
    /// The mean number of samples in a domain.
    pub samples: usize,
    /// The cost of one sample's forward pass.
    pub gflop: f64,
    /// The number of samples in the published data.
    pub rows: Option<usize>,
}

/// A paper's figures by row. A list has a value per stream or, for one stream, per domain and then the mean.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Published {
    pub table: String,
    /// Whether the rows under Source are given as gains over it, in points.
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
        /// The measure on the x axis, which defaults to the key's own value.
        x: Option<Measure>,
        /// The measure on the y axis, which defaults to the score.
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
    /// Returns the prefix of the names of the plan's files.
    pub fn stem(&self) -> String {
        slug(&self.name) + if self.scale == Scale::Small { "-small" } else { "" }
    }
}

impl Run {
    /// Returns an id for the run as requested, whichever data, version and device then carry it out.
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
