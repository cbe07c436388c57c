//! What the page knows of a run beyond the engine's snapshot, and how events and answers change it.

use driftwise_protocol::class::Open;
use driftwise_protocol::rolling::RollingAccuracy;
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{
    Accuracies, Alert, Answerer, BatchReport, Command, Event, Focus, Guess, Input, Outcome, QueryId, Reply,
    Round, User,
};
use serde::{Deserialize, Serialize};

/// One of the visitor's answers, as it is downloaded.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Given {
    /// How many decisions came before it in the stream.
    pub position: QueryId,
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub focus: Option<Focus>,
    pub guess: Guess,
    /// There is one for each round.
    pub replies: Vec<Reply>,
}

/// The browser stores it as JSON, so a renamed field needs a new format in `saved`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub setup: Setup,
    pub accuracy: RollingAccuracy,
    /// The first is the one on show.
    pub open: Vec<Open>,
    pub given: Vec<Given>,
    pub simulated: usize,
    /// The distance of the adapted weights from the source's.
    pub distance_from_source: f32,
    pub seconds: f64,
    pub unlabelled: bool,
    /// The visitor's commands since the last snapshot. Sending them again recovers from a crash.
    pub journal: Vec<Command>,
    /// The guard's latest estimates, and its latest alert.
    #[serde(default)]
    pub accuracies: Option<Accuracies>,
    #[serde(default)]
    pub alert: Option<Alert>,
}

impl Record {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            accuracy: RollingAccuracy::default(),
            open: Vec::new(),
            given: Vec::new(),
            simulated: 0,
            distance_from_source: 0.0,
            seconds: 0.0,
            unlabelled: false,
            journal: Vec::new(),
            accuracies: None,
            alert: None,
        }
    }

    /// `batch` is the latest one, which any new question is about.
    pub fn observe(&mut self, event: Event, batch: Option<&BatchReport>, is_comments: bool) {
        match event {
            Event::Predicted(report) => {
                self.accuracy.record(&report, is_comments);
                self.unlabelled = self.accuracy.covered() == 0;
            }
            // Round 2 and undo are shown at once, so the engine's echo of them is passed over.
            Event::Asked(query) if self.setup.user == User::Person => {
                self.open.extend(batch.map(|batch| Open::new(query, batch, is_comments)));
            }
            Event::Answered { query, by: Answerer::Simulated, reply, .. } => {
                self.simulated += usize::from(reply != Reply::Skip);
                self.open.retain(|open| open.query.id != query);
            }
            Event::Closed { queries } => self.open.retain(|open| !queries.contains(&open.query.id)),
            Event::Audited(accuracies) => self.accuracies = Some(accuracies),
            Event::Alert(alert) => self.alert = Some(alert),
            Event::Updated(update) => {
                self.distance_from_source = update
                    .distances_from_source
                    .iter()
                    .fold(0.0, |sum, (_, distance)| sum + distance * distance)
                    .sqrt()
            }
            _ => {}
        }
    }

    /// Replies to the question on show. Gives that question back if this finished it.
    pub fn reply(&mut self, reply: Reply) -> Option<Open> {
        let query = &mut self.open.first_mut()?.query;
        let outcome = query.apply(reply).ok()?;
        self.journal.push(Command::Answer { query: query.id, reply });
        if let Outcome::NextRound(round_2) = outcome {
            *query = round_2;
            return None;
        }
        let replies: Vec<Reply> =
            (query.round == Round::Choose).then_some(Reply::No).into_iter().chain([reply]).collect();
        if reply != Reply::Skip {
            let text = match &query.input {
                Input::Words(words) => Some(words.join(" ")),
                input => input.text().map(str::to_owned),
            };
            self.given.push(Given {
                position: query.id,
                text,
                focus: query.focus.clone(),
                guess: query.guess,
                replies,
            });
        }
        Some(self.open.remove(0))
    }

    /// Puts a question back on show, at round 1.
    pub fn reopen(&mut self, mut open: Open) {
        let id = open.query.id;
        self.journal.push(Command::Undo { query: id });
        self.given.retain(|given| given.position != id);
        self.open.retain(|other| other.query.id != id);
        open.query.round = Round::Confirm;
        self.open.insert(0, open);
    }
}
