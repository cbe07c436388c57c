//! The loop: commands in, events out. It knows no terminal, file or page.

mod changes;
mod clean;
mod export;
mod guarding;
mod lane;
mod live;
mod reading;
mod score;
mod setup;
mod snapshot;
mod step;
mod summary;

use driftwise_data::{Dataset, Stream};
use driftwise_protocol::{Answerer, Command, Config, Event, Input, Summary};

use crate::Result;
use crate::feedback::Desk;
use crate::guard::Guard;
use crate::metric::Scoreboard;
use crate::model::{Checkpoint, Model};
pub use export::Exported;
use lane::Lane;
pub use live::Bookmark;

/// One method adapting one model over one stream. It stays on the thread that made it.
pub struct Session {
    model: Model,
    config: Config,
    stream: Stream,
    lane: Lane,
    rivals: Vec<Lane>,
    desk: Desk,
    guard: Guard,
    scores: Scoreboard,
    source_scores: Scoreboard,
    /// Whether the set-up changed after the first batch.
    changed: bool,
    /// Whether events carry inputs and each step's working.
    explain: bool,
    has_warned_of_collapse: bool,
    /// The images that an export takes its statistics from.
    recent: Vec<Input>,
    bookmark: Bookmark,
}

impl Session {
    /// Checks the config against the model and the data, and fills in its defaults.
    pub fn new(model: Model, data: Dataset, config: Config) -> Result<Self> {
        let session = Self::assemble(model, data, config)?;
        session.check_user(session.config.user, &session.lane)?;
        session.check_clean_data(&session.lane)?;
        Ok(session)
    }

    /// The config, with every default filled in.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// How many samples have been predicted.
    pub fn position(&self) -> usize {
        self.stream.position()
    }

    /// How many samples are still to come.
    pub fn remaining(&self) -> usize {
        self.stream.remaining()
    }

    /// Predicts and learns to the end of the stream. Questions for a person go unanswered.
    pub async fn run(&mut self) -> Result<Summary> {
        while self.remaining() > 0 {
            self.handle(Command::Predict { capacity: None }).await?;
        }
        self.handle(Command::Learn { hold: None }).await?;
        Ok(self.summary())
    }

    /// A refused command changes nothing.
    #[doc(hidden)]
    pub async fn handle(&mut self, command: Command) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        match command {
            Command::Predict { capacity } => {
                self.predict(capacity.unwrap_or(usize::MAX), &mut events).await?
            }
            Command::Answer { question, reply } => {
                events.push(self.desk.answer(question, reply, Answerer::Person)?)
            }
            Command::Undo { question } => events.push(self.desk.undo(question)?),
            Command::Learn { hold } => self.learn(hold, &mut events).await?,
            Command::Try { input } => events.push(self.try_input(input).await?),
            Command::SetUser { user } => self.set_user(user, &mut events)?,
            Command::SetShifts { shifts } => self.set_shifts(&shifts)?,
            Command::SetMethod { method } => self.set_method(&method, &mut events).await?,
            Command::SetRivals { rivals } => self.set_rivals(&rivals)?,
        }
        Ok(events)
    }

    /// Makes events carry inputs and each step's working, for a host that shows them.
    #[doc(hidden)]
    pub fn explain(&mut self) {
        self.explain = true;
    }

    /// The sentences whose round trips the data's supplies need before the run goes on.
    #[doc(hidden)]
    pub fn sentences_to_translate(&self) -> Result<std::collections::BTreeSet<String>> {
        self.stream.sentences_to_translate()
    }

    /// The current values of the weights that adapt.
    #[doc(hidden)]
    pub async fn adapted_weights(&self) -> Result<Checkpoint> {
        self.lane.learner.checkpoint().await
    }
}
