//! Span F1 for named entities, as seqeval counts it by default.

use std::collections::HashSet;

use driftwise_data::tags::entities;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Entities {
    predicted: usize,
    labelled: usize,
    /// The number of predicted entities whose type, start and end all match.
    matched: usize,
}

/// Returns whether these tags mark spans, as `B-PER` and `I-PER` do.
pub(super) fn mark_spans(tags: &[String]) -> bool {
    tags.iter().any(|tag| tag.starts_with("B-") || tag.starts_with("I-"))
}

impl Entities {
    pub fn record(&mut self, predicted: &[&str], labelled: &[&str]) {
        let [predicted, labelled] =
            [predicted, labelled].map(|tags| HashSet::<_>::from_iter(entities(tags.iter().copied())));
        self.matched += predicted.intersection(&labelled).count();
        self.predicted += predicted.len();
        self.labelled += labelled.len();
    }

    pub fn metrics(self) -> [(&'static str, f64); 3] {
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        [
            ("precision", share(self.matched, self.predicted)),
            ("recall", share(self.matched, self.labelled)),
            ("f1", share(2 * self.matched, self.predicted + self.labelled)),
        ]
    }
}
