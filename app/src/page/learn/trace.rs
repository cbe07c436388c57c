//! What happened in one arm of an experiment. Every figure of a lesson is worked out from this.

use std::collections::BTreeMap;

use driftwise_protocol::Input;
use driftwise_protocol::paired::{Draw, Paired};
use driftwise_protocol::rolling::Gap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq)]
pub enum Score {
    Accuracy,
    Balanced,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    /// Each item's label and the model's guess.
    pub outcomes: Vec<(usize, usize)>,
    pub asked: usize,
    /// The last few items as the model saw them.
    pub latest: Vec<Input>,
}

impl Score {
    pub fn name(self) -> &'static str {
        if self == Self::Accuracy { "accuracy" } else { "balanced accuracy" }
    }

    /// Compares two arms on the first `count` items, which both have met.
    fn paired(self, arms: [&Trace; 2], count: usize) -> Paired {
        let mut strata: BTreeMap<usize, Vec<Draw>> = BTreeMap::new();
        for ((label, one), (_, other)) in arms[0].outcomes.iter().zip(&arms[1].outcomes).take(count) {
            let draw = Draw { decisions: 1.0, right: [one, other].map(|guess| f64::from(guess == label)) };
            strata.entry(if self == Self::Balanced { *label } else { 0 }).or_default().push(draw);
        }
        Paired::of(&strata.into_values().collect::<Vec<_>>())
    }

    /// Returns the score so far after each batch.
    pub fn line(self, trace: &Trace, batch: usize) -> Vec<(usize, f64)> {
        let ends = (batch..=trace.outcomes.len()).step_by(batch);
        ends.map(|count| (count, self.paired([trace; 2], count).scores[0])).collect()
    }

    /// Returns how far one arm's line ends above another's.
    pub fn gap(self, one: &Trace, other: &Trace) -> Gap {
        let paired = self.paired([one, other], usize::MAX);
        Gap { size: paired.lead(), margin: 1.96 * paired.standard_error }
    }
}
