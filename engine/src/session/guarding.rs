//! The guard's place in a step: the budget before a prediction, checks after it, and verdicts on their answers.

use driftwise_protocol::{AlertKind, Event};

use super::Session;
use crate::feedback::Feedback;
use crate::learner::Batch;

impl Session {
    pub(super) fn is_guarded(&self) -> bool {
        self.lane.budget.guard > 0.0
    }

    /// The rows to check, and how many questions that leaves the method.
    pub(super) fn share_out(&self, batch: &Batch, capacity: usize) -> (Vec<usize>, usize) {
        let budget = self.lane.budget;
        let is_checked = |row: &usize| budget.is_checked(batch.place_in_stream(*row), self.config.seed);
        let checked: Vec<usize> = (0..batch.len()).filter(is_checked).take(capacity).collect();
        let asked = self.scores.asked().saturating_sub(self.guard.asked());
        let left = budget.credit(self.scores.decisions() + batch.len(), asked).min(capacity - checked.len());
        (checked, left)
    }

    pub(super) fn judge<'a>(
        &mut self,
        feedback: impl Iterator<Item = &'a Feedback>,
        events: &mut Vec<Event>,
    ) {
        let (before, position) = (self.guard.accuracies(), self.position());
        for answer in feedback.flat_map(|feedback| &feedback.answers) {
            let Some(check) = answer.check else { continue };
            let alert = self.guard.judge(check, answer.target, self.lane.balances(), position);
            if alert.is_some_and(|alert| alert.kind == AlertKind::FellBack) {
                self.lane.reset();
            }
            events.extend(alert.map(Event::Alert));
        }
        events.extend(self.guard.accuracies().filter(|now| Some(*now) != before).map(Event::Checked));
    }
}
