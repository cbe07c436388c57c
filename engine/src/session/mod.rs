//! The driver: it plays a stream through an adapter, scores it, and brings its queries to a user.
//! Commands go in and events come out. It knows no terminal, file or page.

mod changes;
mod map;
mod recent;
mod score;
mod setup;
mod snapshot;
mod step;
mod summary;

use std::cell::OnceCell;

use driftwise_data::{Dataset, Stream};
use driftwise_protocol::{Command, Config, Event, Summary};

use crate::Result;
use crate::adapter::{AdaptedModel, Adapter};
use crate::feedback::PendingQueries;
use crate::metric::Scoreboard;
use crate::model::{Checkpoint, Model};

/// One adapter over one stream, with its scores. It stays on the thread that made it.
pub struct Session {
    adapter: Adapter,
    stream: Stream,
    baselines: Vec<AdaptedModel>,
    pending: PendingQueries,
    scores: Scoreboard,
    source_scores: Scoreboard,
    /// Whether the set-up changed after the first batch.
    changed: bool,
    /// Whether events carry inputs and each step's working.
    explain: bool,
    has_warned_of_collapse: bool,
    /// Only a session that explains itself keeps these, and no snapshot does.
    recent: recent::RecentItems,
    /// The data's fingerprint, which a host that saves often would else pay for each time.
    fingerprint: OnceCell<String>,
}

impl Session {
    /// Checks the config against the model and the data, and fills in its defaults.
    pub fn new(model: Model, data: Dataset, config: Config) -> Result<Self> {
        setup::check_classes(&model, &data)?;
        let audience = setup::audience(config.user, &data);
        let session = Self::around(Adapter::for_audience(&model, config, audience)?, data)?;
        session.check_user(session.config().user, &session.adapter.adapted)?;
        Ok(session)
    }

    /// Returns the config, with every default filled in.
    pub fn config(&self) -> &Config {
        self.adapter.config()
    }

    /// Returns how many samples have been predicted.
    pub fn position(&self) -> usize {
        self.stream.position()
    }

    /// Returns how many samples are still to come.
    pub fn remaining(&self) -> usize {
        self.stream.remaining()
    }

    /// Predicts and learns to the end of the stream. Queries for a person go unanswered.
    pub async fn run(&mut self) -> Result<Summary> {
        while !self.handle(Command::STEP).await?.contains(&Event::Finished) {}
        Ok(self.summary())
    }

    /// Carries out a command. A refused one changes nothing.
    #[doc(hidden)]
    pub async fn handle(&mut self, command: Command) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        let sink = &mut |event| events.push(event);
        match command {
            Command::Step { capacity } => self.step(None, capacity, sink).await?,
            Command::Answer { query, reply } => sink(self.answer(query, reply)?),
            Command::Undo { query } => sink(self.pending.undo(query)?),
            Command::Update => self.update(sink).await?,
            Command::Learn => self.learn(sink).await?,
            Command::Map => sink(self.map().await?),
            Command::SetUser { user } => self.set_user(user, sink)?,
            Command::SetShifts { shifts } => self.set_shifts(&shifts)?,
            Command::SetMethod { method } => self.set_method(&method, sink).await?,
            Command::SetBaselines { baselines } => self.set_baselines(&baselines)?,
        }
        Ok(events)
    }

    /// Makes events carry inputs and each step's working, for a host that shows them.
    #[doc(hidden)]
    pub fn explain(&mut self) {
        self.explain = true;
    }

    /// Returns the sentences whose round trips the data's corruption assets need before the run goes on.
    #[doc(hidden)]
    pub fn sentences_to_translate(&self) -> Result<std::collections::BTreeSet<String>> {
        self.stream.sentences_to_translate()
    }

    /// Returns the current values of the weights that adapt.
    #[doc(hidden)]
    pub async fn adapted_weights(&self) -> Result<Checkpoint> {
        self.adapter.adapted.learner.checkpoint().await
    }

    fn model(&self) -> &Model {
        self.adapter.model()
    }
}
