//! A question about one decision, and the replies to it.

use serde::{Deserialize, Serialize};

use crate::{Input, Span};

pub type QuestionId = u64;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answerer {
    Person,
    Simulated,
}
