//! The result of a run, as `driftwise run --json` prints it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Config, GuardReport};

/// Scores by name, such as `accuracy` and `auc`. One that the labels can't give is left out.
pub type Metrics = BTreeMap<String, f64>;

/// The result of a run. Shares run from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    pub format: u32,
    /// `image-classification`, `text-classification`, `token-classification` or `question-answering`.
    pub task: String,
    #[serde(flatten)]
    pub scores: Scores,
    /// Set by the host, since the engine has no clock. Loading is left out.
    pub seconds: f64,
    pub device: String,
    /// The share of samples that had been in the stream before, under any shift.
    pub repeated: f64,
    pub answers: Answers,
    pub cost: Cost,
    /// `None` where the setting `guard` is 0.
    #[serde(default)]
    pub guard: Option<GuardReport>,
    /// What a reader must know to take the figures for what they are.
    pub notes: Vec<String>,
    /// The bad rows that `skip_bad` left out.
    #[serde(default, skip_serializing_if = "Skipped::is_empty")]
    pub skipped: Skipped,
    /// The frozen model on the same stream.
    pub source: Option<Scores>,
    /// Set by a host that was asked for a precision or a recall.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operating_point: Option<OperatingPoint>,
    pub config: Config,
}

/// A threshold for one of two classes, and that class's scores under it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OperatingPoint {
    pub class: String,
    pub threshold: f32,
    pub precision: f64,
    pub recall: f64,
    /// How many labelled samples it was chosen and scored on.
    pub labelled: usize,
    /// Whether it meets the target. If no threshold does, it is the nearest.
    pub is_met: bool,
}

/// The rows of a table that could not be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    pub count: usize,
    /// The place and the fault of each of the first thousand.
    pub rows: Vec<String>,
}

impl Skipped {
    const MOST_LISTED: usize = 1000;

    #[doc(hidden)]
    pub fn add(&mut self, row: String) {
        self.count += 1;
        self.rows.extend(Some(row).filter(|_| self.count <= Self::MOST_LISTED));
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

/// One model's scores. The overall figures are plain means over the domains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    pub samples: usize,
    /// How many of those have labels, and so count towards the scores. `None` in a result that does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labelled: Option<usize>,
    /// One minus F1 where there is one and else accuracy, or `None` without labels.
    pub error: Option<f64>,
    /// The share of all decisions that the user was asked about.
    pub asked: f64,
    pub metrics: Metrics,
    pub domains: Vec<DomainScores>,
    /// Over all domains, from the lowest entropy up. Empty bins are left out.
    pub by_entropy: Vec<EntropyBin>,
    /// Over all domains, for each class that was a label or the prediction for a labelled sample.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_class: Vec<ClassScores>,
}

/// One class's scores, and its row of the confusion table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassScores {
    /// The class's index.
    pub class: usize,
    pub name: String,
    /// How many samples have this label.
    pub labelled: usize,
    /// `None` if no labelled sample was predicted as this class.
    pub precision: Option<f64>,
    /// `None` if no sample has this label.
    pub recall: Option<f64>,
    /// What the samples with this label were predicted as: each class's index with its count.
    pub predicted_as: Vec<(usize, usize)>,
}

/// The labelled predictions whose entropy, in nats, was in one range.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EntropyBin {
    pub from: f64,
    pub to: f64,
    pub samples: usize,
    /// `top1`, `top3`, `top5` and `top10`: the share with the label among so many likeliest classes.
    pub metrics: Metrics,
}

/// The figures of [`Scores`] for one domain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DomainScores {
    pub name: String,
    pub samples: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labelled: Option<usize>,
    pub error: Option<f64>,
    pub asked: f64,
    pub metrics: Metrics,
}

/// Answered questions that were learned from. Both rounds about one item count once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answers {
    pub person: usize,
    pub simulated: usize,
}

/// The method's work, in passes over a batch. The frozen model's scoring is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cost {
    pub forward_passes: usize,
    pub backward_passes: usize,
    /// Steps left out because the loss or a gradient was not finite.
    pub skipped_steps: usize,
    /// Backward passes that stopped short of the lower layers.
    pub cut_passes: usize,
    /// For a method that filters, how many decisions it learned from.
    pub kept_decisions: Option<usize>,
    /// How often the method itself went back to the source weights.
    pub resets: usize,
}
