//! A question as the database keeps it, and as a client sees it.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use driftwise_data::decode_image;
use driftwise_protocol::{Guess, Input, Query, Reason, Reply};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::output::png::png;

/// Its fields' names are the format, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredQuestion {
    pub id: u64,
    text: Option<String>,
    /// A PNG in Base64.
    image: Option<String>,
    guess: usize,
    candidates: Vec<usize>,
    /// The latest reply, which has columns of its own. A no is there only while round 2 is open.
    #[serde(skip)]
    pub reply: Option<Reply>,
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

impl StoredQuestion {
    pub fn new(id: u64, query: &Query) -> Result<Self> {
        let image = match &query.input {
            Input::Image(image) => Some(BASE64_STANDARD.encode(png(image)?)),
            _ => None,
        };
        let (text, candidates) = (query.input.text().map(str::to_owned), query.candidates.clone());
        Ok(Self { id, text, image, guess: query.guess.class, candidates, reply: None })
    }

    /// Makes its query again, in round 1. It is no audit, since the frozen model's guess is not kept here.
    pub fn query(&self) -> Result<Query> {
        let input = match &self.image {
            Some(png) => Input::Image(decode_image(&BASE64_STANDARD.decode(png)?, None)?),
            None => Input::Text(self.text.clone().unwrap_or_default()),
        };
        // The model was unsure, or it would not have asked.
        let guess = Guess { class: self.guess, confidence: 0.5 };
        Ok(Query::new(self.id, input, guess, self.candidates.clone(), Reason::Unsure))
    }

    pub fn question(&self, classes: &[String]) -> Question {
        let name = |class: &usize| classes.get(*class).cloned().unwrap_or_default();
        let (round, prompt) = match self.reply {
            None => (1, format!("Is this \"{}\"?", name(&self.guess))),
            Some(_) => (2, "Which is it?".to_owned()),
        };
        let options = self.candidates.iter().map(name).collect();
        Question { id: self.id, round, prompt, guess: name(&self.guess), options, text: None, image: None }
    }

    pub fn with_input(self, classes: &[String]) -> Question {
        let question = self.question(classes);
        Question { text: self.text, image: self.image, ..question }
    }
}
