//! The counts behind one domain's scores.

use std::collections::BTreeMap;

use driftwise_protocol::{Metrics, Modality};
use serde::{Deserialize, Serialize};

use super::mean;
use crate::data::Label;
use crate::feedback::guess;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Hits {
    right: usize,
    total: usize,
}

impl Hits {
    fn plus(self, other: Self) -> Self {
        Self { right: self.right + other.right, total: self.total + other.total }
    }

    fn share(&self) -> f64 {
        self.right as f64 / self.total as f64
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub samples: usize,
    pub asked: usize,
    by_class: BTreeMap<usize, Hits>,
    /// By identity and class.
    by_group: BTreeMap<(u32, usize), Hits>,
    /// With two classes: how often class 1 was predicted.
    predicted_positive: Option<usize>,
    /// With two classes: p(class 1) and whether that is the label. An exact AUC needs them all.
    ranking: Vec<(f32, bool)>,
}

impl Tally {
    pub fn record(&mut self, probabilities: &[f32], label: Option<Label>, asked: bool) {
        self.samples += 1;
        self.asked += usize::from(asked);
        let predicted = guess(probabilities).class;
        if let [_, positive] = probabilities {
            *self.predicted_positive.get_or_insert(0) += predicted;
            self.ranking.extend(label.map(|label| (*positive, label.class == 1)));
        }
        let Some(label) = label else { return };
        let add = |hits: &mut Hits| {
            *hits = hits.plus(Hits { right: usize::from(predicted == label.class), total: 1 })
        };
        add(self.by_class.entry(label.class).or_default());
        for identity in (0..u8::BITS).filter(|identity| label.groups >> identity & 1 == 1) {
            add(self.by_group.entry((identity, label.class)).or_default());
        }
    }

    pub fn metrics(&self, modality: Modality) -> Metrics {
        let all = self.by_class.values().copied().reduce(Hits::plus);
        let largest =
            self.by_class.values().map(|hits| hits.total).max().filter(|_| modality == Modality::Text);
        let metrics = [
            ("accuracy", all.as_ref().map(Hits::share)),
            ("balanced_accuracy", mean(self.by_class.values().map(Hits::share))),
            ("majority_accuracy", all.zip(largest).map(|(all, largest)| largest as f64 / all.total as f64)),
            ("worst_group_accuracy", self.by_group.values().map(Hits::share).reduce(f64::min)),
            ("predicted_positive", self.predicted_positive.map(|count| count as f64 / self.samples as f64)),
            ("auc", self.auc()),
        ];
        metrics.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    /// The chance that a positive outranks a negative, with ties counting half.
    fn auc(&self) -> Option<f64> {
        let mut ranking = self.ranking.clone();
        ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut wins, mut positives, mut negatives) = (0.0, 0.0, 0.0);
        for tied in ranking.chunk_by(|a, b| a.0 == b.0) {
            let tied_positives = tied.iter().filter(|(_, positive)| *positive).count() as f64;
            let tied_negatives = tied.len() as f64 - tied_positives;
            wins += tied_positives * (negatives + tied_negatives / 2.0);
            positives += tied_positives;
            negatives += tied_negatives;
        }
        (positives * negatives > 0.0).then(|| wins / (positives * negatives))
    }
}
