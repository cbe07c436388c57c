//! The loop: commands in, events out. It knows no terminal, file or page.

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

use driftwise_protocol::{Answerer, Command, Config, Event, Input, MethodChoice, Summary, User};

use crate::data::{Dataset, Stream};
use crate::feedback::{Desk, SimulatedUser, Ticket};
use crate::guard::Guard;
use crate::metric::Scoreboard;
use crate::model::{Checkpoint, Model};
use crate::{Error, Result};
pub use export::Exported;
use lane::Lane;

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
    explain: bool,
    /// Of a collapse.
    has_warned: bool,
    /// The images that an export takes its statistics from.
    recent: Vec<Input>,
    bookmark: u64,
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
            Command::SetUser { user } => {
                self.check_user(user, &self.lane)?;
                self.config.user = user;
                self.changed |= self.position() > 0;
                self.answer_by_simulation(&mut events)?;
            }
            Command::SetShifts { shifts } => {
                self.stream.set_shifts(&shifts)?;
                self.config.shifts = self.stream.shifts();
                self.changed |= self.position() > 0;
            }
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

    async fn set_method(&mut self, choice: &MethodChoice, events: &mut Vec<Event>) -> Result<()> {
        let next = self.lane_for(choice)?;
        self.check_user(self.config.user, &next)?;
        self.learn(None, events).await?;
        if !self.lane.become_like(next)? {
            events.push(Event::Closed { questions: self.desk.clear() });
            self.guard.forget();
        }
        self.config.method = Some(self.lane.choice.name.clone());
        self.config.settings = self.lane.choice.settings.clone();
        self.changed |= self.position() > 0;
        Ok(())
    }

    fn set_rivals(&mut self, choices: &[MethodChoice]) -> Result<()> {
        let next = choices.iter().map(|choice| self.lane_for(choice)).collect::<Result<Vec<_>>>()?;
        self.rivals.truncate(next.len());
        for (place, lane) in next.into_iter().enumerate() {
            match self.rivals.get_mut(place) {
                Some(rival) => drop(rival.become_like(lane)?),
                None => self.rivals.push(lane),
            }
        }
        Ok(())
    }

    /// Has a simulated user, if there is one, finish every open question.
    fn answer_by_simulation(&mut self, events: &mut Vec<Event>) -> Result<()> {
        let Some(user) = SimulatedUser::new(self.config.user, self.config.seed) else { return Ok(()) };
        let plan = |ticket: &Ticket| (ticket.id, user.replies(ticket));
        for (id, replies) in self.desk.unanswered().map(plan).collect::<Vec<_>>() {
            // A person may have left it in round 2.
            let mut outcome = self.desk.undo(id)?;
            for reply in replies {
                outcome = self.desk.answer(id, reply, Answerer::Simulated)?;
            }
            events.push(outcome);
        }
        Ok(())
    }
}
