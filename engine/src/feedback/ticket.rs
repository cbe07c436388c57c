//! One question on its way through the two rounds.

use driftwise_protocol::{
    Answerer, Event, Focus, Gate, Guess, Input, Question, QuestionId, Reason, Reply, Round,
};
use serde::{Deserialize, Serialize};

use super::{Answer, Check};
use crate::learner::Batch;
use crate::{Error, Result};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Progress {
    #[default]
    Confirm,
    Choose,
    Done {
        by: Answerer,
        reply: Reply,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub id: QuestionId,
    pub row: usize,
    #[serde(default)]
    pub focus: Option<Focus>,
    pub guess: Guess,
    pub candidates: Vec<usize>,
    pub gate: Option<Gate>,
    pub reason: Reason,
    #[serde(default)]
    pub check: Option<Check>,
    pub clean: Option<Input>,
    /// For a simulated user, who may take over at any time. It never reaches a method.
    pub label: Option<usize>,
    pub stage: Progress,
}

impl Ticket {
    fn target(&self, reply: Reply) -> Option<usize> {
        match reply {
            Reply::Yes => Some(self.guess.class),
            Reply::Pick(class) => Some(class),
            _ => None,
        }
    }

    /// Goes on to round 2 or finishes, unless the reply does not fit the round.
    pub(super) fn take_reply(&mut self, reply: Reply, by: Answerer) -> Result<()> {
        let refuse = |why: &str| Err(Error::Usage(format!("question {} {why}", self.id)));
        self.stage = match (self.stage, reply) {
            (Progress::Done { .. }, _) => return refuse("is already answered; undo the answer to change it"),
            (Progress::Confirm, Reply::No) if !self.candidates.is_empty() => Progress::Choose,
            (Progress::Choose, Reply::Pick(class)) if !self.candidates.contains(&class) => {
                return refuse(&format!("offers the classes {:?}, not {class}", self.candidates));
            }
            (Progress::Confirm, Reply::Pick(_) | Reply::NoneOfThese) => {
                return refuse("is in round 1: reply yes, no or skip");
            }
            (Progress::Choose, Reply::Yes | Reply::No) => {
                return refuse("is in round 2: pick a class or none, or skip");
            }
            _ => Progress::Done { by, reply },
        };
        Ok(())
    }

    /// What a method hears of the reply that finished it.
    pub(super) fn answer(&self, reply: Reply) -> Answer {
        Answer {
            row: self.row,
            guess: self.guess,
            target: self.target(reply),
            candidates: self.candidates.clone(),
            check: self.check,
        }
    }

    /// The event that tells a host where this question stands.
    pub(super) fn event(&self, batch: &Batch) -> Event {
        let round = match self.stage {
            Progress::Confirm => Round::Confirm,
            Progress::Choose => Round::Choose,
            Progress::Done { by, reply } => {
                return Event::Answered { question: self.id, by, reply, target: self.target(reply) };
            }
        };
        Event::Asked(Question {
            id: self.id,
            round,
            input: batch.inputs[batch.locate(self.row).0].clone(),
            focus: self.focus.clone(),
            clean: self.clean.clone(),
            guess: self.guess,
            candidates: self.candidates.clone(),
            gate: self.gate,
            reason: self.reason,
        })
    }
}

#[cfg(test)]
impl Ticket {
    pub(super) fn example(id: QuestionId, label: Option<usize>, candidates: &[usize]) -> Self {
        Self {
            id,
            row: 0,
            focus: None,
            guess: Guess { class: 0, confidence: 0.5 },
            candidates: candidates.to_vec(),
            gate: None,
            reason: Reason::WarmUp,
            check: None,
            clean: None,
            label,
            stage: Progress::Confirm,
        }
    }
}
