//! Tests the latest requests against a reference, as `driftwise drift` tests a file.

use std::collections::VecDeque;

use driftwise_engine::{Input, digest_of};
use serde::Serialize;
use utoipa::ToSchema;

use crate::survey::Verdict;

/// A test is of so many distinct inputs, and the next waits for as many more. The first tests come sooner.
const WINDOW: usize = 200;
const FIRST: usize = 25;

#[derive(Clone, Serialize, ToSchema)]
pub(super) struct ReferenceStatus {
    data: String,
    /// How many distinct inputs the latest test was of. It is 0 before the first.
    samples: usize,
    #[serde(flatten)]
    pub verdict: Option<Verdict>,
}

pub(super) struct Reference {
    features: Vec<Vec<f32>>,
    /// The digest and the features of each of the latest inputs.
    latest: VecDeque<(u64, Vec<f32>)>,
    /// How many more must come before the next test.
    due: usize,
    pub status: ReferenceStatus,
}

impl Reference {
    pub fn new(data: String, features: Vec<Vec<f32>>) -> Self {
        Self {
            features,
            latest: VecDeque::new(),
            due: FIRST,
            status: ReferenceStatus { data, samples: 0, verdict: None },
        }
    }

    /// Takes a batch with the frozen model's features. Returns a verdict that differs from the last.
    pub fn watch(&mut self, inputs: &[Input], features: Vec<Vec<f32>>) -> Option<Verdict> {
        for (digest, row) in inputs.iter().map(digest_of).zip(features) {
            if self.latest.iter().all(|(own, _)| *own != digest) {
                self.latest.drain(..self.latest.len().saturating_sub(WINDOW - 1));
                self.latest.push_back((digest, row));
                self.due = self.due.saturating_sub(1);
            }
        }
        if self.due > 0 {
            return None;
        }
        let (verdict, _) =
            Verdict::of(&self.features, &Vec::from_iter(self.latest.iter().map(|(_, row)| row.clone())));
        (self.due, self.status.samples) = (self.latest.len(), self.latest.len());
        let had_drifted = self.status.verdict.replace(verdict).is_some_and(|earlier| earlier.drifted);
        (verdict.drifted != had_drifted).then_some(verdict)
    }
}
