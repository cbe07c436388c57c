//! Top-K accuracy by entropy. Where the model is unsure its first guess is poor, but a short list is not.

use std::collections::BTreeMap;

use driftwise_protocol::EntropyBin;
use serde::{Deserialize, Serialize};

use crate::vector::entropy_of;

const BINS: usize = 10;
const LIST_LENGTHS: [usize; 4] = [1, 3, 5, 10];

/// Bins of equal width from 0 to ln C. Each counts its samples, and the hits for each list length.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ByEntropy {
    classes: usize,
    bins: BTreeMap<usize, (usize, [usize; LIST_LENGTHS.len()])>,
}

impl ByEntropy {
    pub fn record(&mut self, probabilities: &[f32], label: usize) {
        self.classes = probabilities.len();
        let bin = (f64::from(entropy_of(probabilities)) / self.width()) as usize;
        let (samples, hits) = self.bins.entry(bin.min(BINS - 1)).or_default();
        let own = probabilities[label];
        // Ties go to the lower index, as in the list that a user sees.
        let is_ahead = |(class, p): &(usize, &f32)| **p > own || *class < label && p.total_cmp(&own).is_ge();
        let rank = probabilities.iter().enumerate().filter(is_ahead).count();
        *samples += 1;
        hits.iter_mut().zip(LIST_LENGTHS).for_each(|(hits, length)| *hits += usize::from(rank < length));
    }

    pub fn bins(&self) -> Vec<EntropyBin> {
        let bin = |(place, (samples, hits)): (&usize, &(usize, [usize; 4]))| {
            let mut bin = EntropyBin::default();
            (bin.from, bin.to, bin.samples) =
                (*place as f64 * self.width(), (place + 1) as f64 * self.width(), *samples);
            // A list of all the classes can't miss.
            let lists = LIST_LENGTHS.into_iter().zip(hits).filter(|(length, _)| *length < self.classes);
            bin.metrics = lists
                .map(|(length, hits)| (format!("top{length}"), *hits as f64 / *samples as f64))
                .collect();
            bin
        };
        self.bins.iter().map(bin).collect()
    }

    fn width(&self) -> f64 {
        (self.classes as f64).ln() / BINS as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_fall_into_their_bins_with_their_ranks() {
        let mut counts = ByEntropy::default();
        counts.record(&[1.0, 0.0, 0.0, 0.0], 0);
        // ln 2 is just half of ln 4, so this is a little over.
        counts.record(&[0.5, 0.49, 0.01, 0.0], 2);
        counts.record(&[0.25; 4], 3);
        counts.record(&[0.25; 4], 0);
        let summary = |bin: EntropyBin| {
            ((10.0 * bin.from / 4f64.ln()).round(), bin.samples, Vec::from_iter(bin.metrics.into_values()))
        };
        let found: Vec<_> = counts.bins().into_iter().map(summary).collect();
        assert_eq!(found, [(0.0, 1, vec![1.0, 1.0]), (5.0, 1, vec![0.0, 1.0]), (9.0, 2, vec![0.5, 0.5])]);
    }
}
