//! The area under the ROC curve, for two classes.

use driftwise_data::random::{Purpose, generator};
use rand::RngExt;
use serde::{Deserialize, Serialize};

/// The size of the reservoir sample. The AUC is exact up to it, and memory stays flat beyond it.
const MOST_KEPT: usize = 1 << 18;

/// The kept samples, each as p(class 1) and whether the label is class 1.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Ranking(Vec<(f32, bool)>);

impl Ranking {
    /// Records a sample. `earlier` is the number recorded before it.
    pub fn record(&mut self, sample: (f32, bool), earlier: usize) {
        if self.0.len() < MOST_KEPT {
            self.0.push(sample);
        } else if let Some(kept) =
            self.0.get_mut(generator(0, Purpose::Ranking, earlier).random_range(0..=earlier))
        {
            *kept = sample;
        }
    }

    /// Returns the probability that a positive outranks a negative, with ties counting half.
    pub fn auc(&self) -> Option<f64> {
        let mut ranking = self.0.clone();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stream_is_sampled_evenly() {
        let mut ranking = Ranking::default();
        // The first quarter is ranked perfectly. In the rest, every score is the same.
        for place in 0..4 * MOST_KEPT {
            let is_positive = place % 2 == 1;
            ranking
                .record((if place < MOST_KEPT { f32::from(is_positive) } else { 0.5 }, is_positive), place);
        }
        assert_eq!(ranking.0.len(), MOST_KEPT);
        assert!((ranking.auc().unwrap() - (1.0 - 0.5 * 0.75 * 0.75)).abs() < 0.005);
    }
}
