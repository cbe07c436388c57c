//! Samples and their labels.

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

/// The gold answers to a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answers {
    /// The strings that a prediction is scored against.
    pub texts: Vec<String>,
    /// Their spans in the passage, which a simulated user knows. An unanswerable question has none.
    pub spans: Vec<Span>,
    /// The language whose MLQA rules score the answers. `None` selects SQuAD's rules.
    pub mlqa_language: Option<String>,
}

impl Label {
    pub fn of(class: usize) -> Self {
        Self::Class { class, groups: 0 }
    }

    /// Returns the class of each decision. The label of a question has none.
    pub fn classes(&self) -> &[usize] {
        match self {
            Self::Tags(tags) => tags,
            Self::Class { class, .. } => std::slice::from_ref(class),
            Self::Answers(_) => &[],
        }
    }

    /// Returns whether the question has no answer in its passage, as in SQuAD 2.
    pub fn is_unanswerable(&self) -> bool {
        matches!(self, Self::Answers(answers) if answers.texts == [""] && answers.spans.is_empty())
    }

    /// Returns the class of a whole input, or `None` for a tagged sentence or a question.
    pub fn class(&self) -> Option<usize> {
        if let Self::Class { class, .. } = self { Some(*class) } else { None }
    }
}

impl Sample {
    /// Checks that the label fits the input and the number of classes.
    pub(crate) fn check(&self, classes: usize) -> Result<(), String> {
        match (&self.input, &self.label) {
            (Input::Words(words), _) if words.is_empty() => return Err("has no words".into()),
            (_, None) | (Input::Passage(_), Some(Label::Answers(_))) => {}
            (Input::Words(words), Some(Label::Tags(tags))) if words.len() == tags.len() => {}
            (Input::Image(_) | Input::Text(_), Some(Label::Class { .. })) => {}
            _ => return Err("has a label that does not fit its input".into()),
        }
        let too_high = self.label.iter().flat_map(Label::classes).find(|class| **class >= classes);
        too_high
            .map_or(Ok(()), |class| Err(format!("has label {class}, but there are only {classes} classes")))
    }
}
