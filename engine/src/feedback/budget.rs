//! How many questions a run may ask, and which of them are the guard's random checks.

use driftwise_data::random::{Purpose, generator};
use rand::RngExt;
use serde::Deserialize;

/// Keeps a product such as 0.07 × 100 from landing just beside a whole number.
pub(super) const SLACK: f64 = 1e-9;

/// Read from any method's settings. The defaults describe one that has neither.
#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub(crate) struct Budget {
    #[serde(rename = "budget")]
    pub share: f64,
    /// The part of that share that goes to checks.
    pub guard: f64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { share: 1.0, guard: 0.0 }
    }
}

impl Budget {
    pub fn check_rate(self) -> f64 {
        self.share * self.guard
    }

    /// How many more questions the method may ask, once so many decisions are made and it has asked so many.
    pub fn credit(self, decisions: usize, asked: usize) -> usize {
        (((self.share - self.check_rate()) * decisions as f64 + SLACK) as usize).saturating_sub(asked)
    }

    /// Whether the decision at this place of the stream is checked. Each stretch of 1 / rate
    /// decisions earns one check, which falls at random in the next, and so is paid for in advance.
    pub fn is_checked(self, place: usize, seed: u64) -> bool {
        let rate = self.check_rate();
        let stretch = (place as f64 * rate + SLACK) as usize;
        let start = |stretch: usize| ((stretch as f64 - SLACK) / rate).ceil() as usize;
        stretch > 0 && {
            let length = start(stretch + 1).saturating_sub(start(stretch));
            let offset = generator(seed, Purpose::Check, stretch).random::<f64>() * length as f64;
            place == start(stretch) + offset as usize
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_and_questions_together_keep_to_the_budget_at_every_point() {
        for (share, guard) in [(0.07, 0.0), (0.05, 0.2), (0.3, 0.9), (1.0, 1.0), (0.0, 0.2)] {
            let (budget, mut own, mut checks) = (Budget { share, guard }, 0, 0);
            for seen in 1..=3000 {
                checks += usize::from(budget.is_checked(seen - 1, 0));
                own += budget.credit(seen, own);
                let allowed = share * seen as f64;
                assert!(
                    (allowed - 3.0..=allowed + SLACK).contains(&((own + checks) as f64)),
                    "{share}, {seen}"
                );
            }
        }
    }

    #[test]
    fn every_place_of_a_stretch_is_as_likely_to_be_checked() {
        let budget = Budget { share: 0.5, guard: 0.2 };
        for place in 10..20 {
            let hits = (0..4000).filter(|seed| budget.is_checked(place, *seed)).count();
            assert!((330..470).contains(&hits), "{place}: {hits}");
        }
    }
}
