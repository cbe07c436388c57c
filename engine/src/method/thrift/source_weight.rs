//! The weight of the frozen model in a prediction. The answers decide.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::memory::ReplayTarget;

/// The weights that are tried run from 0 to 1 in so many steps.
const STEPS: usize = 10;
/// What an answer's evidence is still worth after the next one.
const KEPT: f32 = 0.97;
/// The evidence, in nats, that it takes to move the weight by 1 from where it is expected.
const RELUCTANCE: f32 = 4.0;
const MOST_OPEN: usize = 256;

/// The adapted and the frozen model's logits for one item.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pair(pub Vec<f32>, pub Vec<f32>);

impl Pair {
    pub fn probabilities(&self, source_weight: f32) -> Vec<f32> {
        let mixed: Vec<f32> =
            self.0.iter().zip(&self.1).map(|(own, frozen)| own + source_weight * (frozen - own)).collect();
        let top = mixed.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = mixed.iter().map(|logit| (logit - top).exp()).sum();
        mixed.iter().map(|logit| (logit - top).exp() / total).collect()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SourceWeight {
    /// The log-likelihood of the latest answers under each weight.
    evidence: [f32; STEPS + 1],
    /// What was asked about, by its place in the stream.
    open: BTreeMap<usize, Pair>,
}

fn source_weights() -> impl Iterator<Item = f32> {
    (0..=STEPS).map(|step| step as f32 / STEPS as f32)
}

impl SourceWeight {
    pub fn likeliest(&self, expected: f32) -> f32 {
        let scores = source_weights().zip(self.evidence).map(|(source_weight, found)| {
            (source_weight, found - RELUCTANCE * (source_weight - expected).abs())
        });
        scores.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(expected, |(source_weight, _)| source_weight)
    }

    pub fn await_answer(&mut self, place: usize, pair: Pair) {
        self.open.insert(place, pair);
        if self.open.len() > MOST_OPEN {
            self.open.pop_first();
        }
    }

    /// The logits are from before the answer, so a model that has learned it gains nothing here.
    pub fn weigh(&mut self, place: usize, target: &ReplayTarget, doubt: f32) {
        let Some(pair) = self.open.remove(&place) else { return };
        for (evidence, source_weight) in self.evidence.iter_mut().zip(source_weights()) {
            let found = target.likelihood(&pair.probabilities(source_weight), doubt).ln();
            if found.is_finite() {
                *evidence = KEPT * *evidence + found;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weight_goes_to_whichever_model_the_latest_answers_bear_out() {
        let mut source_weight = SourceWeight::default();
        assert_eq!([source_weight.likeliest(0.0), source_weight.likeliest(0.6)], [0.0, 0.6]);
        for (class, expected) in [(1, 0.8..=1.0), (0, 0.0..=0.1)] {
            for place in 0..80 {
                source_weight.await_answer(place, Pair(vec![2.0, 0.0], vec![0.0, 2.0]));
                source_weight.weigh(place, &ReplayTarget::Is(class), 0.1);
            }
            assert!(
                expected.contains(&source_weight.likeliest(0.0)),
                "{class}: {}",
                source_weight.likeliest(0.0)
            );
        }
    }
}
