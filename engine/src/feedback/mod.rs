//! Questions and answers: whom to ask about, the two rounds, and simulated users.

mod budget;
mod desk;
mod gate;
mod simulated;
mod slip;

use driftwise_protocol::{Guess, Reason};

pub(crate) use budget::Budget;
pub(crate) use desk::{Desk, Ticket};
pub(crate) use gate::{GateSettings, GateState};
pub(crate) use simulated::SimulatedUser;
pub(crate) use slip::Slip;
pub use slip::Verdict;

use crate::guard::Check;

/// A method's wish to ask about one decision of a batch.
pub(crate) struct Ask {
    pub row: usize,
    pub reason: Reason,
    /// What round 2 offers. With none there is no round 2.
    pub candidates: Vec<usize>,
    /// The prediction to show, where it is not the scored one.
    pub guess: Option<Guess>,
}

/// What a user said about one decision.
pub(crate) struct Answer {
    pub row: usize,
    /// The prediction that was shown.
    pub guess: Guess,
    /// The class that the user accepted or picked, if any.
    pub target: Option<usize>,
    /// What round 2 offered. With no target, these and the guess were all refused.
    pub candidates: Vec<usize>,
    /// Set where the guard asked, and not the method.
    pub check: Option<Check>,
}

/// Answers about one batch.
#[derive(Default)]
pub(crate) struct Feedback {
    pub answers: Vec<Answer>,
    /// Whether the method has already had its turn to learn from this batch.
    pub late: bool,
}

/// The `k` likeliest classes, likeliest first. Ties go to the lower index.
pub(crate) fn top_classes(probabilities: &[f32], k: usize) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..probabilities.len()).collect();
    classes.sort_by(|a, b| probabilities[*b].total_cmp(&probabilities[*a]));
    classes.truncate(k);
    classes
}

pub(crate) fn guess(probabilities: &[f32]) -> Guess {
    let class = (0..probabilities.len())
        .fold(0, |best, class| if probabilities[class] > probabilities[best] { class } else { best });
    Guess { class, confidence: probabilities[class] }
}
