//! The guard, which watches any method. From answers about decisions drawn at random it estimates
//! both models' accuracy, and decides whose predictions are served. It also notices drift.

mod drift;
mod evidence;

use driftwise_protocol::{Accuracies, Alert, AlertKind, Audit, GuardReport, Reason};
use serde::{Deserialize, Serialize};

use crate::feedback::Ask;
use crate::method::Prediction;
use crate::vector::{guess, top_classes};
use drift::DriftDetector;
use evidence::{Cusum, wilson};

/// The classes that an audit offers over both rounds, if the other model's guess is among them.
const LISTED: usize = 5;
const MOST_ALERTS: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Guard {
    /// How many audits were put to the user, answered or not.
    asked: usize,
    answered: usize,
    /// How many of those the adapted and the frozen model had right.
    right: [usize; 2],
    #[serde(rename = "contest")]
    cusum: Cusum,
    serves_frozen: bool,
    frozen_samples: usize,
    drift: DriftDetector,
    alerts: Vec<Alert>,
}

impl Guard {
    pub fn asked(&self) -> usize {
        self.asked
    }

    pub fn serves_frozen(&self) -> bool {
        self.serves_frozen
    }

    /// Lets a method that starts again predict, with nothing held against it.
    pub fn forgive(&mut self) {
        (self.cusum, self.serves_frozen) = (Cusum::default(), false);
    }

    /// Starts the counts again for a new stream. The same model predicts.
    pub fn carried(self) -> Self {
        Self { cusum: self.cusum, serves_frozen: self.serves_frozen, ..Self::default() }
    }

    /// Drops the estimates, which say nothing of another method.
    pub fn forget(&mut self) {
        self.forgive();
        (self.answered, self.right) = (0, [0; 2]);
    }

    /// Puts the frozen model's probabilities in the method's place if they are being served, and
    /// adds a query about each of these rows. An audit replaces the method's own query.
    pub fn review(
        &mut self,
        prediction: &mut Prediction,
        frozen: &[Vec<f32>],
        rows: &[usize],
        samples: usize,
    ) -> Vec<(usize, Audit)> {
        let Prediction { probabilities, asks, .. } = prediction;
        let audit = |row: usize| Audit {
            adapted: guess(&probabilities[row]).class,
            frozen: guess(&frozen[row]).class,
        };
        let audits: Vec<_> = rows.iter().map(|row| (*row, audit(*row))).collect();
        asks.retain(|ask| !rows.contains(&ask.row));
        if self.serves_frozen {
            // The method's queries stay about its own guesses.
            asks.iter_mut().for_each(|ask| ask.guess = ask.guess.or(Some(guess(&probabilities[ask.row]))));
            *probabilities = frozen.to_vec();
            self.frozen_samples += samples;
        }
        for &(row, Audit { adapted, frozen }) in &audits {
            // With both guesses on offer, even "none" settles both.
            let mut listed = top_classes(&probabilities[row], LISTED);
            let missing = [adapted, frozen].into_iter().find(|class| !listed.contains(class));
            listed.extend(missing);
            asks.push(Ask { row, reason: Reason::Audit, candidates: listed.split_off(1), guess: None });
        }
        self.asked += audits.len();
        audits
    }

    /// Takes the frozen model's features of a batch of so many samples, which ends at `position`.
    pub fn watch(&mut self, features: &[Vec<f32>], samples: usize, position: usize) -> Option<Alert> {
        self.drift.has_drifted(features, samples).then(|| self.raise(AlertKind::Drift, position))
    }

    /// Takes the answer to an audit. `balanced` makes each class count the same in the choice of model.
    pub fn judge(
        &mut self,
        audit: Audit,
        target: Option<usize>,
        balanced: bool,
        position: usize,
    ) -> Option<Alert> {
        let [adapted, frozen] = [audit.adapted, audit.frozen].map(|class| target == Some(class));
        self.answered += 1;
        self.right = [self.right[0] + usize::from(adapted), self.right[1] + usize::from(frozen)];
        let (holder, challenger) = if self.serves_frozen { (frozen, adapted) } else { (adapted, frozen) };
        self.cusum.challenger_wins(holder, challenger, target.filter(|_| balanced)).then(|| {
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
