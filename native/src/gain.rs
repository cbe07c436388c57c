//! Measures a method's gain over the frozen model on the same items, with a confidence interval.

use std::collections::BTreeMap;

use driftwise_protocol::ItemReport;
use driftwise_protocol::paired::{Draw, Paired};
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::output::table::points;

/// The paired outcomes of a method and the frozen model, by class and then by sample index.
#[derive(Default)]
pub struct Pairs(BTreeMap<Option<usize>, BTreeMap<usize, Draw>>);

#[derive(Clone, Copy, Serialize)]
pub struct Gain {
    pub score: f64,
    pub frozen: f64,
    pub gain: f64,
    pub low: f64,
    pub high: f64,
}

impl Gain {
    pub fn interval(&self) -> String {
        format!("{} to {}", points(self.low), points(self.high))
    }
}

impl Pairs {
    pub fn record(&mut self, item: &ItemReport) {
        if let [own, frozen, ..] = &item.right[..] {
            own.iter()
                .zip(frozen)
                .for_each(|(own, frozen)| self.add(item.label, item.index, [*own, *frozen]));
        }
    }

    /// `right` says whether the method and the frozen model had the sample with this index right.
    pub fn add(&mut self, class: Option<usize>, index: usize, right: [bool; 2]) {
        let draw = self.0.entry(class).or_default().entry(index).or_default();
        draw.decisions += 1.0;
        draw.right = [0, 1].map(|model| draw.right[model] + f64::from(right[model]));
    }

    /// Returns the number of distinct labelled samples.
    pub fn samples(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    /// Returns whether one of several classes is so common that accuracy would reward always predicting it.
    pub fn is_lopsided(&self) -> bool {
        self.0.len() > 1 && self.0.values().any(|draws| 4 * draws.len() >= 3 * self.samples())
    }

    /// Returns the gain, with a Bonferroni interval: those of all `methods` hold together 95% of the time.
    pub fn gain(&self, is_balanced: bool, methods: usize) -> Gain {
        let by_class = || self.0.values().map(|draws| draws.values().copied().collect::<Vec<_>>());
        let strata: Vec<Vec<Draw>> =
            if is_balanced { by_class().collect() } else { vec![by_class().flatten().collect()] };
        let paired = Paired::of(&strata);
        let margin = Normal::standard().inverse_cdf(1.0 - 0.025 / methods as f64) * paired.standard_error;
        let (gain, [score, frozen]) = (paired.lead(), paired.scores);
        Gain { score, frozen, gain, low: (gain - margin).max(-1.0), high: (gain + margin).min(1.0) }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn repeats_of_a_sample_do_not_narrow_the_interval_worked_by_hand() {
        for repeats in [1, 5] {
            let mut pairs = Pairs::default();
            for index in (0..100).cycle().take(100 * repeats) {
                pairs.add(Some(0), index, [index >= 10, index < 80]);
            }
            // There are 20 wins and 10 losses, so Σ(d − 0.1)² = 29. `Paired` adds one draw's worth, 1.
            let Gain { gain, high, .. } = pairs.gain(false, 1);
            assert!((gain - 0.1).abs() < 1e-9);
            assert!((high - 0.1 - 1.959_964 * 30f64.sqrt() / 100.0).abs() < 1e-6);
        }
    }

    #[test]
    fn five_useless_methods_seldom_yield_one_that_helps() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut helps = || {
            let mut pairs = Pairs::default();
            (0..200).for_each(|index| {
                pairs.add(Some(usize::from(index < 40)), index, [0, 1].map(|_| random.random_bool(0.8)))
            });
            pairs.gain(true, 5).low > 0.0
        };
        let false_alarms = (0..1000).filter(|_| (0..5).any(|_| helps())).count();
        assert!((5..50).contains(&false_alarms), "{false_alarms}");
    }
}
