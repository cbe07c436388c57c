//! UiTTA's gate and its warm-up.

use driftwise_protocol::{Annotation, Gate, Reason, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::feedback::Budget;
use crate::vector::ranked;

/// The mean loss is too noisy to gate on until this many answers were a yes.
const MIN_ACCEPTED: usize = 8;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct GateSettings {
    /// The gate's scale (α). Lower asks more; 0 asks about everything.
    #[schemars(range(min = 0, max = 100))]
    pub alpha: f64,
    /// The items before the gate opens, or a share of the first domain.
    #[schemars(extend("format" = "count-or-share"))]
    pub warmup: f64,
    /// Whether it uses up the budget, even on items that pass the gate.
    pub spend: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct GateState {
    first_domain: Option<usize>,
    /// The decisions so far, of which `extra_decisions` were beyond one a sample. The warm-up counts samples.
    seen: usize,
    #[serde(default)]
    extra_decisions: usize,
    accepted: usize,
    accepted_loss: f64,
    /// The mean loss l̄, which is fixed when the warm-up ends.
    mean_loss: Option<f64>,
}

/// A batch's rows, by what happens to them. An unsure row that there is no question for is in neither list.
pub(super) struct Sorted {
    pub gate: Gate,
    pub asked: Vec<(usize, Reason)>,
    pub certain: Vec<usize>,
}

impl GateState {
    /// A decision is certain if its own loss, −ln(confidence), is under α·l̄. Where there are too
    /// few questions to go round, the least confident are asked about first.
    pub fn sort(
        &mut self,
        settings: &GateSettings,
        confidences: &[f32],
        capacity: usize,
        domain_size: usize,
    ) -> Sorted {
        let first_domain = *self.first_domain.get_or_insert(domain_size) as f64;
        let warmup = if settings.warmup < 1.0 { settings.warmup * first_domain } else { settings.warmup };
        if (self.seen - self.extra_decisions) as f64 + Budget::SLACK >= warmup
            && self.accepted >= MIN_ACCEPTED
        {
            self.mean_loss.get_or_insert(self.accepted_loss / self.accepted as f64);
        }
        let limit = self.mean_loss.map(|mean| settings.alpha * mean);

        self.seen += confidences.len();

        let gate = limit.map_or(Gate::WarmingUp, |limit| Gate::Threshold((-limit).exp() as f32));
        let mut sorted = Sorted { gate, asked: Vec::new(), certain: Vec::new() };
        for row in ranked(confidences) {
            let reason = match limit {
                None => Reason::WarmUp,
                Some(limit) if own_loss(confidences[row]) < limit => Reason::Budget,
                Some(_) => Reason::Unsure,
            };
            let certain = reason == Reason::Budget;
            if sorted.asked.len() < capacity && (!certain || settings.spend) {
                sorted.asked.push((row, reason));
            } else if certain {
                sorted.certain.push(row);
            }
        }
        sorted
    }

    pub fn count_extra_decisions(&mut self, count: usize) {
        self.extra_decisions += count;
    }

    /// During the warm-up, each accepted prediction's loss goes into l̄.
    pub fn observe(&mut self, annotation: &Annotation) {
        if let (None, Source::Asked { guess, .. }) = (self.mean_loss, annotation.source)
            && annotation.target.class() == Some(guess.class)
        {
            self.accepted += 1;
            self.accepted_loss += own_loss(guess.confidence);
        }
    }
}

fn own_loss(confidence: f32) -> f64 {
    -f64::from(confidence).ln()
}

#[cfg(test)]
mod tests {
    use driftwise_protocol::{Guess, Input, Target};

    use super::*;

    const PAPER: GateSettings = GateSettings { alpha: 1.0, warmup: 0.05, spend: false };

    fn answer(confidence: f32, target: Option<usize>) -> Annotation {
        let mut annotation = Annotation::volunteered(
            Input::Text(String::new()),
            target.map_or(Target::NotIn(vec![0]), Target::Class),
        );
        annotation.source = Source::Asked { query: 0, guess: Guess { class: 0, confidence } };
        annotation
    }

    /// Ten items seen. The accepted ones have a geometric mean confidence of 0.6.
    fn warmed_up(accepted_pairs: usize) -> GateState {
        let mut gate = GateState::default();
        assert_eq!(gate.sort(&PAPER, &[0.99; 10], usize::MAX, 200).asked.len(), 10);
        for _ in 0..accepted_pairs {
            gate.observe(&answer(0.9, Some(0)));
            gate.observe(&answer(0.4, Some(0)));
        }
        gate.observe(&answer(0.1, Some(3)));
        gate.observe(&answer(0.1, None));
        gate
    }

    #[test]
    fn the_threshold_comes_from_accepted_warm_up_answers_and_then_stays() {
        let mut gate = warmed_up(4);
        for _ in 0..2 {
            let sorted = gate.sort(&PAPER, &[0.61, 0.59], usize::MAX, 200);
            assert_eq!((sorted.asked, sorted.certain), (vec![(1, Reason::Unsure)], vec![0]));
            gate.observe(&answer(0.01, Some(0)));
        }
    }

    #[test]
    fn the_warm_up_goes_on_until_it_has_its_items_and_eight_yeses() {
        assert_eq!(warmed_up(3).sort(&PAPER, &[0.99], 9, 200).gate, Gate::WarmingUp);
        let longer = GateSettings { warmup: 11.0, ..PAPER };
        assert_eq!(warmed_up(4).sort(&longer, &[0.99], 9, 200).gate, Gate::WarmingUp);
    }

    #[test]
    fn alpha_zero_asks_even_about_full_confidence() {
        let sorted = warmed_up(4).sort(&GateSettings { alpha: 0.0, ..PAPER }, &[1.0], 9, 200);
        assert_eq!(sorted.asked, [(0, Reason::Unsure)]);
    }

    #[test]
    fn spending_asks_about_the_least_confident_of_the_certain() {
        let sorted = warmed_up(4).sort(&GateSettings { spend: true, ..PAPER }, &[0.9, 0.7, 0.8], 1, 200);
        assert_eq!((sorted.asked, sorted.certain), (vec![(1, Reason::Budget)], vec![2, 0]));
    }
}
