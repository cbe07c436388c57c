//! The commands that a session takes and the events that it emits.

use serde::{Deserialize, Serialize};

use crate::{
    Accuracies, Alert, Answerer, BatchReport, Guess, Input, MethodChoice, Question, QuestionId, Reply,
    Update, User,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    /// Predicts the next batch, and asks at most `capacity` questions about it.
    /// A batch that still awaits `Learn` is learned from first.
    Predict { capacity: Option<usize> },
    /// Answers an open question, at any time and in any order.
    Answer { question: QuestionId, reply: Reply },
    /// Takes back an answer that has not been learned from, and asks round 1 again.
    Undo { question: QuestionId },
    /// Learns from the last batch and from every finished answer but `hold`, which stays undoable.
    Learn { hold: Option<QuestionId> },
    /// Predicts one input from outside the stream. Nothing is scored or learned.
    Try { input: Input },
    /// Hands the questions, the open ones too, to another user.
    SetUser { user: User },
    /// Ends the current domain and goes on with these shifts.
    SetShifts { shifts: Vec<String> },
    /// New settings keep what was learned. Another method, `params` or `optimizer` starts afresh.
    SetMethod { method: MethodChoice },
    /// Methods to run on the same inputs for comparison. Their questions go unanswered.
    SetRivals { rivals: Vec<MethodChoice> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Predicted(BatchReport),
    /// A question awaits a person. It comes again, with the same id, for round 2 or after an undo.
    Asked(Question),
    /// A question is finished. `target` is the class that the answer gave, if it gave one.
    Answered {
        question: QuestionId,
        by: Answerer,
        reply: Reply,
        target: Option<usize>,
    },
    /// These questions can no longer be answered or undone: they were learned from or have expired.
    Closed {
        questions: Vec<QuestionId>,
    },
    Learned(Update),
    /// The guard has new answers, and so new estimates.
    Checked(Accuracies),
    Alert(Alert),
    Tried {
        adapted: Guess,
        source: Guess,
    },
    Warning {
        message: String,
    },
    /// The stream has no more batches.
    Finished,
}
