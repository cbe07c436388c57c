//! A question as the database keeps it, and as a client sees it.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use driftwise_protocol::{Audit, Guess, Query, Reason, Reply};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::input::StoredInput;

/// Its fields' names are the format, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredQuestion {
    pub id: u64,
    text: Option<String>,
    /// A PNG in Base64.
    image: Option<String>,
    pub guess: usize,
    candidates: Vec<usize>,
    /// Its query's id, the guess's probability, and what both models predicted if it is an audit.
    #[serde(default)]
    place: Option<u64>,
    #[serde(default)]
    confidence: Option<f32>,
    #[serde(default)]
    audit: Option<Audit>,
    /// The latest reply, which has columns of its own. A no is there only while round 2 is open.
    #[serde(skip)]
    pub reply: Option<Reply>,
    /// The turn in which it was finished.
    #[serde(skip)]
    pub turn: Option<u64>,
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
    /// What the model read. Only where open questions are listed or handed out.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// Likewise, as a PNG in Base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
}

impl StoredQuestion {
    pub fn new(id: u64, query: &Query) -> Result<Self> {
        let ((text, image), guess) = (StoredInput::new(&query.input)?.for_json(), query.guess.class);
        let (place, confidence, audit) = (Some(query.id), Some(query.guess.confidence), query.audit);
        let (candidates, reply, turn) = (query.candidates.clone(), None, None);
        Ok(Self { id, text, image, guess, candidates, place, confidence, audit, reply, turn })
    }

    pub fn input(&self) -> Result<StoredInput> {
        let image = self.image.as_ref().map(|png| BASE64_STANDARD.decode(png)).transpose()?;
        Ok(StoredInput::from_columns(self.text.clone(), image))
    }

    /// Makes its query again, in round 1.
    pub fn query(&self) -> Result<Query> {
        // The model was unsure, or it would not have asked.
        let guess = Guess { class: self.guess, confidence: self.confidence.unwrap_or(0.5) };
        let (id, input) = (self.place.unwrap_or(self.id), self.input()?.open()?);
        let mut query = Query::new(id, input, guess, self.candidates.clone(), Reason::Unsure);
        query.audit = self.audit;
        Ok(query)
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
