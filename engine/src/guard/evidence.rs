//! The statistics of the audits: an interval for an accuracy, and a running test between two models.

use std::collections::BTreeMap;

use driftwise_protocol::Interval;
use serde::{Deserialize, Serialize};

/// The normal quantile that leaves 5% on each side.
const Z: f64 = 1.644_854;
/// The share of its wealth that the challenger bets on each audit that the two models split.
const STAKE: f64 = 0.6;
/// The wealth at which it has won. Seven straight wins reach it.
const GOAL: f64 = 20.0;

/// Returns Wilson's 90% interval, which stays honest with few audits and near 0 or 1.
pub(super) fn wilson(right: usize, total: usize) -> Option<Interval> {
    let (count, spread) = (total as f64, Z * Z / total as f64);
    let estimate = right as f64 / count;
    let centre = (estimate + spread / 2.0) / (1.0 + spread);
    let reach = Z * ((estimate * (1.0 - estimate) + spread / 4.0) / count).sqrt() / (1.0 + spread);
    (total > 0).then(|| Interval::new(estimate, (centre - reach).max(0.0), (centre + reach).min(1.0)))
}

/// Page's CUSUM, as a bet that the model on the bench is better than the one being served. Losses
/// are forgotten, so a long good spell does not hide a collapse.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cusum {
    log_wealth: f64,
    /// How often each class was the answer, where classes count the same.
    classes: BTreeMap<usize, usize>,
}

impl Cusum {
    /// Takes whether each was right. With a `class`, a common one counts for less.
    pub fn challenger_wins(&mut self, holder: bool, challenger: bool, class: Option<usize>) -> bool {
        let lead = f64::from(i8::from(challenger) - i8::from(holder));
        let weight = class.map_or(1.0, |class| self.weigh(class));
        self.log_wealth = (self.log_wealth + (STAKE * weight * lead).ln_1p()).max(0.0);
        let has_won = self.log_wealth >= GOAL.ln();
        if has_won {
            self.log_wealth = 0.0;
        }
        has_won
    }

    /// Returns the rarest class's count over this one's. While only one has come, the rarest has none.
    fn weigh(&mut self, class: usize) -> f64 {
        let rarest = self.classes.values().copied().min().filter(|_| self.classes.len() > 1).unwrap_or(0);
        let own = self.classes.entry(class).or_default();
        *own += 1;
        ((rarest + 1) as f64 / *own as f64).min(1.0)
    }
}
