//! What the guard has found: how accurate both models are, and when something changed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An estimated share, with its 90% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interval {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    #[doc(hidden)]
    pub fn new(estimate: f64, low: f64, high: f64) -> Self {
        Self { estimate, low, high }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [estimate, low, high] = [self.estimate, self.low, self.high].map(|share| 100.0 * share);
        write!(formatter, "{estimate:.0}% ({low:.0} to {high:.0})")
    }
}

/// Both models' accuracy over the run so far, from the answers about decisions drawn at random.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accuracies {
    /// How many such answers there are.
    pub checks: usize,
    /// Of the method's own predictions, also while the frozen model's stood in for them.
    pub adapted: Interval,
    pub frozen: Interval,
}

impl Accuracies {
    #[doc(hidden)]
    pub fn new(checks: usize, adapted: Interval, frozen: Interval) -> Self {
        Self { checks, adapted, frozen }
    }
}

/// Something that the guard noticed or did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// How many samples had been predicted.
    pub position: usize,
    pub kind: AlertKind,
}

impl Alert {
    #[doc(hidden)]
    pub fn new(position: usize, kind: AlertKind) -> Self {
        Self { position, kind }
    }
}

/// What an [`Alert`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AlertKind {
    /// The latest inputs are unlike those before them.
    Drift,
    /// The method did worse than the frozen model, which now predicts. The method starts again behind it.
    FellBack,
    /// The method has done better than the frozen model, and predicts again.
    Resumed,
}

impl fmt::Display for Alert {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.kind {
            AlertKind::Drift => "the input has drifted",
            AlertKind::FellBack => "adapting did harm, so the frozen model takes over",
            AlertKind::Resumed => "adapting helps again, so the adapted model takes over",
        };
        write!(formatter, "after {} samples, {what}", self.position)
    }
}

/// What the guard found over a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GuardReport {
    /// `None` until a check is answered.
    pub accuracies: Option<Accuracies>,
    /// How many samples the frozen model predicted in the method's place.
    pub frozen_samples: usize,
    /// The latest thousand, oldest first.
    pub alerts: Vec<Alert>,
}

impl GuardReport {
    /// How many of the alerts are of this kind.
    pub fn count(&self, kind: AlertKind) -> usize {
        self.alerts.iter().filter(|alert| alert.kind == kind).count()
    }
}
