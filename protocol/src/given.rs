//! A person's answers, as the page and the classroom keep them and hand them out.

use serde::{Deserialize, Serialize};

use crate::class::Open;
use crate::collection::Origin;
use crate::{Focus, Guess, Input, QueryId, Reply, StreamInfo, Task};

/// This is the version of the lines in an answers file.
const FORMAT: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Given {
    /// How many decisions came before it in the stream.
    pub position: QueryId,
    /// The item's row in its data, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub focus: Option<Focus>,
    pub guess: Guess,
    /// There is one for each round.
    pub replies: Vec<Reply>,
}

impl Given {
    /// Takes the reply that finished a question. A skip is no answer.
    pub fn new(Open { query, index, .. }: &Open, reply: Reply) -> Option<Self> {
        let replies = match reply {
            Reply::Skip => return None,
            Reply::Yes | Reply::No => vec![reply],
            Reply::Pick(_) | Reply::NoneOfThese => vec![Reply::No, reply],
        };
        let text = match &query.input {
            Input::Words(words) => Some(words.join(" ")),
            input => input.text().map(str::to_owned),
        };
        let (position, focus, guess) = (query.id, query.focus.clone(), query.guess);
        Some(Self { position, index: *index, text, focus, guess, replies })
    }

    /// Returns the class that the person named or accepted.
    pub fn class(&self) -> Option<usize> {
        match self.replies.last()? {
            Reply::Yes => Some(self.guess.class),
            Reply::Pick(class) => Some(*class),
            _ => None,
        }
    }
}

/// Returns JSON Lines, which no spreadsheet will take for formulas. A visitor's own items have `origins`.
pub fn as_lines(answers: &[Given], stream: &StreamInfo, origins: &[Origin]) -> String {
    let line = |given: &Given| {
        let mut line = serde_json::json!(given);
        line["format"] = FORMAT.into();
        if stream.task != Task::Answering {
            let name = |class: usize| stream.classes.get(class).cloned();
            line["guess"]["name"] = name(given.guess.class).into();
            line["class_name"] = given.class().and_then(name).into();
        }
        if let Some(origin) = given.index.and_then(|index| origins.get(index)) {
            line["file"] = origin.file.clone().into();
        }
        format!("{line}\n")
    };
    answers.iter().map(line).collect()
}
