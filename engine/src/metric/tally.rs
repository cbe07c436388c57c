//! The counts behind one domain's scores.

use std::collections::BTreeMap;

use driftwise_data::Label;
use driftwise_protocol::{Guess, Metrics, Modality, Task};
use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::collapse::Collapse;
use super::entities::Entities;
use super::ranking::Ranking;
use super::{Overlap, mean};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Hits {
    right: usize,
    total: usize,
}

impl Hits {
    fn plus(self, other: Self) -> Self {
        Self { right: self.right + other.right, total: self.total + other.total }
    }

    fn add(&mut self, is_right: bool) {
        *self = self.plus(Self { right: is_right.into(), total: 1 });
    }

    fn share(&self) -> f64 {
        self.right as f64 / self.total as f64
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tally {
    pub samples: usize,
    /// The number of decisions beyond one for each sample.
    pub extra_decisions: usize,
    pub asked: usize,
    /// The number of labelled decisions beyond one for each sample.
    pub extra_labelled: usize,
    by_class: BTreeMap<usize, Hits>,
    /// The hits by identity and class.
    by_group: BTreeMap<(u32, usize), Hits>,
    /// The number of times that class 1 was predicted, if there are two classes.
    predicted_positive: Option<usize>,
    ranking: Ranking,
    calibration: Calibration,
    pub collapse: Collapse,
    pub entities: Option<Entities>,
    /// The exact matches, and the sum of the answers' F1.
    answers: Option<(Hits, f64)>,
}

impl Tally {
    pub fn decisions(&self) -> usize {
        self.samples + self.extra_decisions
    }

    /// Returns the number of labelled samples. The cap is for snapshots that lack `extra_labelled`.
    pub fn labelled(&self) -> usize {
        let hits = self.by_class.values().chain(self.answers.iter().map(|(exact, _)| exact));
        hits.map(|hits| hits.total).sum::<usize>().saturating_sub(self.extra_labelled).min(self.samples)
    }

    pub fn record_class(&mut self, probabilities: &[f32], predicted: Guess, label: Option<&Label>) {
        let class = label.and_then(Label::class);
        let is_right = class == Some(predicted.class);
        self.collapse.record(predicted.class, is_right);
        if let [_, positive] = probabilities {
            *self.predicted_positive.get_or_insert(0) += predicted.class;
            let earlier = self.by_class.values().map(|hits| hits.total).sum();
            class.into_iter().for_each(|class| self.ranking.record((*positive, class == 1), earlier));
        }
        let Some(&Label::Class { class, groups }) = label else { return };
        self.calibration.record(predicted.confidence, is_right);
        self.by_class.entry(class).or_default().add(is_right);
        for identity in (0..u8::BITS).filter(|identity| groups >> identity & 1 == 1) {
            self.by_group.entry((identity, class)).or_default().add(is_right);
        }
    }

    pub fn record_answer(&mut self, overlap: Overlap) {
        let (exact, f1) = self.answers.get_or_insert_default();
        exact.add(overlap.exact);
        *f1 += overlap.f1;
    }

    pub fn metrics(&self, modality: Modality, task: Task) -> Metrics {
        let all = self.by_class.values().copied().reduce(Hits::plus);
        let largest =
            self.by_class.values().map(|hits| hits.total).max().filter(|_| modality == Modality::Text);
        let of_any_task = [
            ("accuracy", all.as_ref().map(Hits::share)),
            ("calibration_error", self.calibration.error()),
            ("exact_match", self.answers.map(|(exact, _)| exact.share())),
            ("f1", self.answers.map(|(exact, f1)| f1 / exact.total as f64)),
        ];
        let of_classes = [
            ("balanced_accuracy", mean(self.by_class.values().map(Hits::share))),
            ("majority_accuracy", all.zip(largest).map(|(all, largest)| largest as f64 / all.total as f64)),
            ("worst_group_accuracy", self.by_group.values().map(Hits::share).reduce(f64::min)),
            ("predicted_positive", self.predicted_positive.map(|count| count as f64 / self.samples as f64)),
            ("auc", self.ranking.auc()),
        ];
        let known =
            of_any_task.into_iter().chain(of_classes.into_iter().filter(|_| task == Task::Classification));
        let known = known.filter_map(|(name, value)| Some((name, value?)));
        let of_entities = self.entities.into_iter().flat_map(Entities::metrics);
        known.chain(of_entities).map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
