//! The commands that a session takes and the events that it emits.

use serde::{Deserialize, Serialize};

use crate::{Accuracies, Alert, Input, MethodChoice, Span, User};

pub type QuestionId = u64;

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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// Round 1: the prediction is right.
    Yes,
    /// Round 1: it is wrong.
    No,
    /// Round 2: this class, one of the candidates.
    Pick(usize),
    /// Round 2.
    NoneOfThese,
    /// Either round: no opinion.
    Skip,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answerer {
    Person,
    Simulated,
}

/// The scored predictions for a batch, made before any answer about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchReport {
    pub domain: String,
    /// How many samples came before this batch.
    pub position: usize,
    pub items: Vec<ItemReport>,
    pub gate: Option<Gate>,
    /// Only from a session that explains itself.
    pub staf: Option<StafTrace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemReport {
    /// The sample's row in its part of the data, counted from 0.
    pub index: usize,
    /// Only for a whole image or text. Other labels are in `detail`.
    pub label: Option<usize>,
    /// For a sentence, its least sure word's. For an answer, its first token and the whole span's probability.
    pub guess: Guess,
    /// Decision after decision.
    pub probabilities: Vec<f32>,
    /// Whether any of its decisions was asked about.
    pub asked: bool,
    pub source: Option<Guess>,
    pub rivals: Vec<Guess>,
    pub detail: Option<Detail>,
    /// For the method, the frozen model and each rival: whether the class, each word or the whole
    /// answer was right. A list is empty where that is not known.
    pub right: Vec<Vec<bool>>,
    /// What the model saw. Only from a session that explains itself.
    pub input: Option<Input>,
}

impl ItemReport {
    /// The model misses much in noisy text, so a comment is veiled well before it is called toxic.
    const VEIL_FROM: f32 = 0.15;

    /// Whether a comment is toxic by its label, or may be by the model.
    pub fn may_offend(&self) -> bool {
        matches!(self.input, Some(Input::Text(_)))
            && (self.label == Some(1) || self.probabilities.get(1).is_some_and(|p| *p >= Self::VEIL_FROM))
    }
}

/// A prediction that is more than one class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    /// Each has an entry a word.
    Tags { guesses: Vec<Guess>, asked: Vec<bool>, label: Option<Vec<usize>> },
    /// Any of the label's spans is right.
    Answer { span: Span, label: Option<Vec<Span>> },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    pub class: usize,
    pub confidence: f32,
}

/// The state of UiTTA's gate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    /// No prediction counts as certain yet.
    WarmingUp,
    /// A prediction is certain if its confidence is above this.
    Threshold(f32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// How many decisions came before it in the stream.
    pub id: QuestionId,
    pub round: Round,
    pub input: Input,
    /// `None` for a question about a whole image or text.
    #[serde(default)]
    pub focus: Option<Focus>,
    /// The input before its shift, where the shift was generated.
    pub clean: Option<Input>,
    pub guess: Guess,
    /// Round 2's choices: the next K − 1 classes, likeliest first.
    pub candidates: Vec<usize>,
    /// `None` from a method that has no gate.
    pub gate: Option<Gate>,
    pub reason: Reason,
}

/// The part of its input that a question is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Focus {
    /// The word at this place of its sentence.
    Word(usize),
    /// Where the answer starts. The spans are the best answers from the guessed token, and then from each candidate.
    Start(Vec<Span>),
    /// Where it ends, likewise.
    End(Vec<Span>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Round {
    /// "Is this right?"
    Confirm,
    /// "Which of these is it?"
    Choose,
}

/// Why an item is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    WarmUp,
    /// Its confidence is under the gate.
    Unsure,
    /// It passed the gate, but the budget had a question to spare.
    Budget,
    /// Dropout shakes its prediction more than the others' in its batch.
    Shaky,
    /// It is at the centre of a group of inputs with no label yet.
    Novel,
    /// Its two likeliest classes are closer than those of most recent items.
    Close,
    /// The guard drew it at random.
    Check,
    /// A method from another crate chose it.
    Chosen,
}

/// What one `Learn` did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    /// Optimiser steps since the last update.
    pub steps: usize,
    /// The loss before the first of them.
    pub loss: Option<f32>,
    /// For each adapted tensor, its Euclidean distance from the source weights.
    /// Only from a session that explains itself.
    pub drift: Vec<(String, f32)>,
}

/// STAF's working for the first item of a batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StafTrace {
    /// The probabilities before the step.
    pub before: Vec<f32>,
    /// The probabilities under each dropout view, at rates 0.1, 0.2 and so on.
    pub views: Vec<Vec<f32>>,
    /// The probabilities after the step, before the memory corrects them.
    pub after: Vec<f32>,
    pub neighbours: Vec<Neighbour>,
    /// The chance that each adapted value had of returning to its source value.
    pub restore_rate: f32,
    /// For each adapted tensor, how many of its values were restored and how many it has.
    pub restored: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbour {
    /// The neighbour's position in the stream.
    pub position: usize,
    pub cosine: f32,
    pub probabilities: Vec<f32>,
}
