//! An input with what is right about it.

use driftwise_protocol::{Input, Span};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub input: Input,
    pub label: Option<Label>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Label {
    /// A class for each word.
    Tags(Vec<usize>),
    Class {
        class: usize,
        /// One bit for each of WILDS's identities that the sample mentions.
        groups: u8,
    },
    Answers(Answers),
}

/// The right answers to a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answers {
    /// What a prediction is scored against.
    pub texts: Vec<String>,
    /// Where they stand in the passage, which is what a simulated user knows. An unanswerable question has none.
    pub spans: Vec<Span>,
    /// With one, MLQA's rules for that language do the scoring, and else SQuAD's.
    pub mlqa_language: Option<String>,
}

impl Label {
    pub fn of(class: usize) -> Self {
        Self::Class { class, groups: 0 }
    }

    /// The class of each decision. An answer has none.
    pub fn classes(&self) -> &[usize] {
        match self {
            Self::Tags(tags) => tags,
            Self::Class { class, .. } => std::slice::from_ref(class),
            Self::Answers(_) => &[],
        }
    }

    /// Whether it says that a question has no answer in its passage, as in SQuAD 2.
    pub fn is_unanswerable(&self) -> bool {
        matches!(self, Self::Answers(answers) if answers.texts == [""] && answers.spans.is_empty())
    }

    /// `None` for a sentence or a question.
    pub fn class(&self) -> Option<usize> {
        if let Self::Class { class, .. } = self { Some(*class) } else { None }
    }
}

impl Sample {
    /// Says what is wrong with it, for data of so many classes.
    pub(crate) fn check(&self, classes: usize) -> Result<(), String> {
        let used = match (&self.input, &self.label) {
            (Input::Words(words), _) if words.is_empty() => return Err("has no words".into()),
            (_, None) | (Input::Passage(_), Some(Label::Answers(_))) => &[][..],
            (Input::Words(words), Some(Label::Tags(tags))) if words.len() == tags.len() => tags,
            (Input::Image(_) | Input::Text(_), Some(Label::Class { class, .. })) => {
                std::slice::from_ref(class)
            }
            _ => return Err("has a label that does not fit its input".into()),
        };
        let too_high = used.iter().find(|class| **class >= classes);
        too_high
            .map_or(Ok(()), |class| Err(format!("has label {class}, but there are only {classes} classes")))
    }
}
