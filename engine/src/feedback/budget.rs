//! How many queries a run may make, and which of them are the guard's random audits.

use std::ops::Range;

use driftwise_data::random::{Purpose, generator};
use driftwise_protocol::SharedSettings;
use rand::RngExt;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// The share of the decisions that may be asked about.
    pub share: f64,
    /// The part of that share that goes to audits.
    pub guard: f64,
}

impl Budget {
    /// Keeps a product such as 0.07 × 100 from landing just beside a whole number.
    pub const SLACK: f64 = 1e-9;

    pub fn of(settings: SharedSettings) -> Self {
        Self { share: settings.budget.unwrap_or(1.0), guard: settings.guard.unwrap_or(0.0) }
    }

    pub fn audit_rate(self) -> f64 {
        self.share * self.guard
    }

    /// Returns how many more queries the method may make, after so many decisions and so many queries.
    pub fn credit(self, decisions: usize, asked: usize) -> usize {
        (((self.share - self.audit_rate()) * decisions as f64 + Self::SLACK) as usize).saturating_sub(asked)
    }

    /// Takes the places of a batch's decisions, and how many queries came before it. Returns the rows to audit, and
    /// how many queries that leaves the method, of the `capacity` that the user has.
    pub fn share_out(
        self,
        places: Range<usize>,
        asked: usize,
        seed: u64,
        capacity: usize,
    ) -> (Vec<usize>, usize) {
        let rows =
            places.clone().filter(|place| self.is_audited(*place, seed)).map(|place| place - places.start);
        let audited: Vec<usize> = rows.take(capacity).collect();
        let left = self.credit(places.end, asked).min(capacity - audited.len());
        (audited, left)
    }

    /// Says whether the decision at this place of the stream is audited. Each stretch of 1 / rate
    /// decisions earns one audit, which falls at random in the next, and so is paid for in advance.
    pub fn is_audited(self, place: usize, seed: u64) -> bool {
        let rate = self.audit_rate();
        let stretch = (place as f64 * rate + Self::SLACK) as usize;
        let start = |stretch: usize| ((stretch as f64 - Self::SLACK) / rate).ceil() as usize;
        stretch > 0 && {
            let length = start(stretch + 1).saturating_sub(start(stretch));
            let offset = generator(seed, Purpose::Audit, stretch).random::<f64>() * length as f64;
            place == start(stretch) + offset as usize
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn audits_and_queries_together_keep_to_the_budget_at_every_point() {
        for (share, guard) in [(0.07, 0.0), (0.05, 0.2), (0.3, 0.9), (1.0, 1.0), (0.0, 0.2)] {
            let (budget, mut own, mut audits) = (Budget { share, guard }, 0, 0);
            for seen in 1..=3000 {
                audits += usize::from(budget.is_audited(seen - 1, 0));
                own += budget.credit(seen, own);
                let allowed = share * seen as f64;
                assert!(
                    (allowed - 3.0..=allowed + Budget::SLACK).contains(&((own + audits) as f64)),
                    "{share}, {seen}"
                );
            }
        }
    }

    #[test]
    fn every_place_of_a_stretch_is_as_likely_to_be_audited() {
        let budget = Budget { share: 0.5, guard: 0.2 };
        for place in 10..20 {
            let hits = (0..4000).filter(|seed| budget.is_audited(place, *seed)).count();
            assert!((330..470).contains(&hits), "{place}: {hits}");
        }
    }
}
