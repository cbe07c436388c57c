//! Questions and answers: whom to ask about, the two rounds, and simulated users.

mod budget;
mod desk;
mod gate;
mod simulated;
mod slip;
mod ticket;

use driftwise_protocol::{Guess, Reason};
use serde::{Deserialize, Serialize};

pub(crate) use budget::Budget;
pub(crate) use desk::Desk;
pub(crate) use gate::{GateSettings, GateState};
pub(crate) use simulated::SimulatedUser;
pub(crate) use slip::Slip;
pub use slip::Verdict;
pub(crate) use ticket::Ticket;

use crate::vector::top_classes;

/// A method's wish to ask about one decision of a batch.
pub(crate) struct Ask {
    pub row: usize,
    pub reason: Reason,
    /// What round 2 offers. With none there is no round 2.
    pub candidates: Vec<usize>,
    /// The prediction to show, where it is not the scored one.
    pub guess: Option<Guess>,
}

impl Ask {
    /// Round 1 is about the likeliest class, and round 2 offers the rest of the `k` likeliest.
    pub fn among_top(k: usize, probabilities: &[f32], row: usize, reason: Reason) -> Self {
        Self { row, reason, candidates: top_classes(probabilities, k).split_off(1), guess: None }
    }
}

/// The class that each model predicted for a decision that the guard checks.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Check {
    pub adapted: usize,
    pub frozen: usize,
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

impl Feedback {
    /// The (row, class) pairs of the answers that gave a class.
    pub fn targets(&self) -> Vec<(usize, usize)> {
        self.answers.iter().filter_map(|answer| Some((answer.row, answer.target?))).collect()
    }
}
