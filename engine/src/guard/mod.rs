//! The guard, which watches any method. From answers about decisions drawn at random it estimates
//! both models' accuracy, and decides whose predictions are served. It also notices drift.

mod drift;
mod evidence;

use driftwise_protocol::{Accuracies, Alert, AlertKind, GuardReport, Reason};
use serde::{Deserialize, Serialize};

use crate::feedback::{Ask, Check};
use crate::method::Prediction;
use crate::vector::{guess, top_classes};
use drift::DriftWatch;
use evidence::{Contest, wilson};

/// The classes that a check offers over both rounds, if the other model's guess is among them.
const LISTED: usize = 5;
const MOST_ALERTS: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Guard {
    /// Checks that were put to the user, answered or not.
    asked: usize,
    answered: usize,
    /// How many of those the adapted and the frozen model had right.
    right: [usize; 2],
    contest: Contest,
    serves_frozen: bool,
    frozen_samples: usize,
    drift: DriftWatch,
    alerts: Vec<Alert>,
}

impl Guard {
    pub fn asked(&self) -> usize {
        self.asked
    }

    pub fn serves_frozen(&self) -> bool {
        self.serves_frozen
    }

    /// For a method that starts again: it predicts, and nothing is held against it.
    pub fn forgive(&mut self) {
        (self.contest, self.serves_frozen) = (Contest::default(), false);
    }

    /// For a new stream: the counts start again, and the same model predicts.
    pub fn carried(self) -> Self {
        Self { contest: self.contest, serves_frozen: self.serves_frozen, ..Self::default() }
    }

    /// For another method, of which the estimates so far say nothing.
    pub fn forget(&mut self) {
        self.forgive();
        (self.answered, self.right) = (0, [0; 2]);
    }

    /// Puts the frozen model's probabilities in the method's place if they are being served, and
    /// adds a question about each of these rows. A check replaces the method's own question.
    pub fn review(
        &mut self,
        prediction: &mut Prediction,
        frozen: &[Vec<f32>],
        rows: &[usize],
        samples: usize,
    ) -> Vec<(usize, Check)> {
        let Prediction { probabilities, asks, .. } = prediction;
        let check = |row: usize| Check {
            adapted: guess(&probabilities[row]).class,
            frozen: guess(&frozen[row]).class,
        };
        let checks: Vec<_> = rows.iter().map(|row| (*row, check(*row))).collect();
        asks.retain(|ask| !rows.contains(&ask.row));
        if self.serves_frozen {
            // The method's questions stay about its own guesses.
            asks.iter_mut().for_each(|ask| ask.guess = ask.guess.or(Some(guess(&probabilities[ask.row]))));
            *probabilities = frozen.to_vec();
            self.frozen_samples += samples;
        }
        for &(row, Check { adapted, frozen }) in &checks {
            // With both guesses on offer, even "none" settles both.
            let mut listed = top_classes(&probabilities[row], LISTED);
            let missing = [adapted, frozen].into_iter().find(|class| !listed.contains(class));
            listed.extend(missing);
            asks.push(Ask { row, reason: Reason::Check, candidates: listed.split_off(1), guess: None });
        }
        self.asked += checks.len();
        checks
    }

    /// Takes the frozen model's features of a batch of so many samples, which ends at `position`.
    pub fn watch(&mut self, features: &[Vec<f32>], samples: usize, position: usize) -> Option<Alert> {
        self.drift.has_drifted(features, samples).then(|| self.raise(AlertKind::Drift, position))
    }

    /// Takes the answer to a check. `balanced` makes each class count the same in the choice of model.
    pub fn judge(
        &mut self,
        check: Check,
        target: Option<usize>,
        balanced: bool,
        position: usize,
    ) -> Option<Alert> {
        let [adapted, frozen] = [check.adapted, check.frozen].map(|class| target == Some(class));
        self.answered += 1;
        self.right = [self.right[0] + usize::from(adapted), self.right[1] + usize::from(frozen)];
        let (holder, challenger) = if self.serves_frozen { (frozen, adapted) } else { (adapted, frozen) };
        self.contest.challenger_wins(holder, challenger, target.filter(|_| balanced)).then(|| {
            self.serves_frozen = !self.serves_frozen;
            self.raise(if self.serves_frozen { AlertKind::FellBack } else { AlertKind::Resumed }, position)
        })
    }

    pub fn accuracies(&self) -> Option<Accuracies> {
        let [adapted, frozen] = self.right.map(|right| wilson(right, self.answered));
        Some(Accuracies::new(self.answered, adapted?, frozen?))
    }

    pub fn report(&self) -> GuardReport {
        let mut report = GuardReport::default();
        report.accuracies = self.accuracies();
        report.frozen_samples = self.frozen_samples;
        report.alerts = self.alerts.clone();
        report
    }

    fn raise(&mut self, kind: AlertKind, position: usize) -> Alert {
        self.alerts.drain(..self.alerts.len().saturating_sub(MOST_ALERTS - 1));
        let alert = Alert::new(position, kind);
        self.alerts.push(alert);
        alert
    }
}

#[cfg(test)]
mod tests;
