//! A question that has left the desk, for a host that keeps questions itself.

use driftwise_protocol::{Answerer, Guess, Input, QuestionId, Reason, Reply};
use serde::{Deserialize, Serialize};

use super::ticket::{Progress, Ticket};

/// What both rounds came to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Any class, whether or not it was offered.
    Is(usize),
    NoneOffered,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Slip {
    pub(super) input: Input,
    pub(super) ticket: Ticket,
}

impl Slip {
    pub fn remade(id: QuestionId, input: Input, class: usize, candidates: Vec<usize>) -> Self {
        let ticket = Ticket {
            id,
            row: 0,
            focus: None,
            // The model was unsure, or it would not have asked.
            guess: Guess { class, confidence: 0.5 },
            candidates,
            gate: None,
            reason: Reason::Unsure,
            check: None,
            clean: None,
            label: None,
            stage: Progress::Confirm,
        };
        Self { input, ticket }
    }

    pub fn id(&self) -> QuestionId {
        self.ticket.id
    }

    /// Its ticket, finished, as that of this row of another batch.
    pub(super) fn answered(self, verdict: Verdict, row: usize) -> (Input, Ticket) {
        let mut ticket = Ticket { row, ..self.ticket };
        let reply = match verdict {
            Verdict::Is(class) if class == ticket.guess.class => Reply::Yes,
            Verdict::Is(class) => Reply::Pick(class),
            Verdict::NoneOffered => Reply::NoneOfThese,
        };
        ticket.stage = Progress::Done { by: Answerer::Person, reply };
        (self.input, ticket)
    }
}
