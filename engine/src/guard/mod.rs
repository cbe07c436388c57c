//! The guard, which watches any method. From answers about decisions drawn at random it estimates
//! both models' accuracy, and decides whose predictions are served. It also notices drift.

mod drift;
mod evidence;
mod known;

use std::collections::VecDeque;

use driftwise_protocol::{Accuracies, Alert, AlertKind, Audit, GuardReport, Reason};
use serde::{Deserialize, Serialize};

use crate::feedback::Ask;
use crate::method::Prediction;
use crate::threshold::Threshold;
use crate::vector::{guess, top_classes};
use drift::DriftDetector;
use evidence::{Cusum, wilson};
pub(crate) use known::KnownInputs;
pub use known::digest_of;

/// The classes that an audit offers over both rounds, if the other model's guess is among them.
const LISTED: usize = 5;
const MOST_ALERTS: usize = 1000;
/// So many of the latest audits can be withdrawn.
const MOST_JUDGED: usize = 10_000;

/// An answered audit that has an id, with what it takes to count without it.
#[derive(Clone, Serialize, Deserialize)]
struct Judged {
    id: u64,
    right: [bool; 2],
    /// Its class, where classes count the same.
    class: Option<usize>,
    before: Cusum,
    has_switched: bool,
}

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
    #[serde(default)]
    judged: VecDeque<Judged>,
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
        (self.answered, self.right, self.judged) = Default::default();
    }

    /// Puts the frozen model's probabilities in the method's place if they are being served, and
    /// adds a query about each of these rows. An audit replaces the method's own query.
    pub fn review(
        &mut self,
        prediction: &mut Prediction,
        frozen: &[Vec<f32>],
        rows: &[usize],
        (samples, threshold): (usize, Threshold),
    ) -> Vec<(usize, Audit)> {
        let Prediction { probabilities, asks, .. } = prediction;
        let audit = |row: usize| Audit {
            adapted: threshold.guess(&probabilities[row]).class,
            frozen: threshold.guess(&frozen[row]).class,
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

    /// Takes the answer to an audit, and its annotation's id. `balanced` makes each class count the same in the choice of model.
    pub fn judge(
        &mut self,
        audit: Audit,
        (target, id): (Option<usize>, Option<u64>),
        balanced: bool,
        position: usize,
    ) -> Option<Alert> {
        let [adapted, frozen] = [audit.adapted, audit.frozen].map(|class| target == Some(class));
        self.answered += 1;
        self.right = [self.right[0] + usize::from(adapted), self.right[1] + usize::from(frozen)];
        let (right, class, before) = ([adapted, frozen], target.filter(|_| balanced), self.cusum.clone());
        let has_switched = self.bet(right, class);
        self.judged.extend(id.map(|id| Judged { id, right, class, before, has_switched }));
        self.judged.drain(..self.judged.len().saturating_sub(MOST_JUDGED));
        has_switched.then(|| {
            self.serves_frozen = !self.serves_frozen;
            self.raise(if self.serves_frozen { AlertKind::FellBack } else { AlertKind::Resumed }, position)
        })
    }

    /// Says whether the model on the bench has won.
    fn bet(&mut self, [adapted, frozen]: [bool; 2], class: Option<usize>) -> bool {
        let (holder, challenger) = if self.serves_frozen { (frozen, adapted) } else { (adapted, frozen) };
        self.cusum.challenger_wins(holder, challenger, class)
    }

    /// Counts without the audit of this id. Says false if that may have caused a change of model.
    pub fn withdraw(&mut self, id: u64) -> bool {
        let Some(place) = self.judged.iter().rposition(|own| own.id == id) else { return true };
        let has_switched = self.judged.range(place..).any(|own| own.has_switched);
        let Some(Judged { right, before, .. }) = self.judged.remove(place) else { return true };
        self.answered -= 1;
        self.right = [0, 1].map(|model| self.right[model] - usize::from(right[model]));
        if has_switched {
            return right[0] == right[1];
        }
        self.cusum = before;
        (place..self.judged.len()).all(|later| {
            self.judged[later].before = self.cusum.clone();
            !self.bet(self.judged[later].right, self.judged[later].class)
        })
    }

    /// Takes an earlier guard's audits, and keeps what it has seen of the stream.
    pub fn rewind(&mut self, Self { answered, right, cusum, serves_frozen, judged, .. }: Self) {
        (self.answered, self.right, self.cusum) = (answered, right, cusum);
        (self.serves_frozen, self.judged) = (serves_frozen, judged);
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
