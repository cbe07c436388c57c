//! A question as the ledger keeps it, how an answer moves it on, and how a client sees it.

use anyhow::Result;
use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use driftwise_data::decode_image;
use driftwise_engine::{Session, Verdict};
use driftwise_protocol::Input;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Refusal;
use crate::output::png::png;

/// This is stored, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Asked {
    pub id: u64,
    pub text: Option<String>,
    /// A PNG in Base64.
    pub image: Option<String>,
    pub guess: usize,
    pub candidates: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Confirm,
    Choose,
    /// `None` is a skip.
    Done(Option<Verdict>),
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Word {
    Yes,
    No,
    /// Neither the guess nor any of the options.
    None,
    Skip,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Question {
    /// That of its prediction.
    id: u64,
    /// 1 asks whether the guess is right, and 2 which of the options is.
    round: u8,
    prompt: String,
    guess: String,
    /// The next likeliest classes.
    options: Vec<String>,
    /// What the model read. Only in the list of open questions.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// Likewise, as a PNG in Base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
}

impl Asked {
    pub fn new(id: u64, question: &driftwise_protocol::Question) -> Result<Self> {
        Ok(Self {
            id,
            text: question.input.text().map(str::to_owned),
            image: if let Input::Image(image) = &question.input {
                Some(BASE64_STANDARD.encode(png(image)?))
            } else {
                None
            },
            guess: question.guess.class,
            candidates: question.candidates.clone(),
        })
    }

    /// What the engine needs to learn from it again, after its own slip is dropped.
    pub fn slip(&self) -> Result<Vec<u8>> {
        let input = match &self.image {
            Some(png) => Input::Image(decode_image(&BASE64_STANDARD.decode(png)?, None)?),
            None => Input::Text(self.text.clone().unwrap_or_default()),
        };
        Ok(Session::slip_of(self.id, input, self.guess, self.candidates.clone())?)
    }

    pub fn question(&self, stage: Stage, classes: &[String]) -> Question {
        let name = |class: &usize| classes.get(*class).cloned().unwrap_or_default();
        let (round, prompt) = match stage {
            Stage::Confirm => (1, format!("Is this \"{}\"?", name(&self.guess))),
            _ => (2, "Which is it?".to_owned()),
        };
        let options = self.candidates.iter().map(name).collect();
        Question { id: self.id, round, prompt, guess: name(&self.guess), options, text: None, image: None }
    }

    pub fn with_input(self, stage: Stage, classes: &[String]) -> Question {
        let question = self.question(stage, classes);
        Question { text: self.text, image: self.image, ..question }
    }

    pub fn meaning_of(&self, word: Word, classes: usize) -> Result<Stage, Refusal> {
        Ok(match word {
            Word::Yes => Stage::Done(Some(Verdict::Is(self.guess))),
            // With two classes, "no" settles both rounds.
            Word::No if classes == 2 && self.candidates.len() == 1 => {
                Stage::Done(Some(Verdict::Is(self.candidates[0])))
            }
            Word::No if !self.candidates.is_empty() => Stage::Choose,
            Word::None if self.candidates.len() + 1 >= classes => {
                return Err(Refusal::bad(
                    "every class is on offer, so none can't be right; give a label, or skip",
                ));
            }
            Word::No | Word::None => Stage::Done(Some(Verdict::NoneOffered)),
            Word::Skip => Stage::Done(None),
        })
    }

    /// Whether an answer that means `next` moves the question on, and is no repeat. One that contradicts is refused.
    pub fn is_moved_on(&self, stage: Stage, next: Stage) -> Result<bool, Refusal> {
        let yes = Stage::Done(Some(Verdict::Is(self.guess)));
        match (stage, next) {
            _ if stage == next => Ok(false),
            (Stage::Confirm, _) => Ok(true),
            (Stage::Choose, _) if next != yes => Ok(true),
            // Round 1's "no" again, after round 2.
            (Stage::Done(_), Stage::Choose) if stage != yes => Ok(false),
            _ => Err(Refusal::new(
                StatusCode::CONFLICT,
                format!("question {} has another answer already, which stands", self.id),
            )),
        }
    }
}
