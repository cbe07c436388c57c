//! What the page knows of a run beyond the engine's snapshot, and how events and answers change it.

use driftwise_protocol::class::Open;
use driftwise_protocol::collection::Origin;
use driftwise_protocol::given::Given;
use driftwise_protocol::rolling::{RollingAccuracy, Runner};
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{Accuracies, Alert, Answerer, BatchReport, Command, Event, Reply, User};
use serde::{Deserialize, Serialize};

/// The visitor's files, for a run that streams them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnFiles {
    /// The name that their packed data is stored under.
    pub key: String,
    pub origins: Vec<Origin>,
}

/// The browser stores it as JSON, so a renamed field needs a new format in `saved`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub setup: Setup,
    pub files: Option<OwnFiles>,
    pub accuracy: RollingAccuracy,
    /// The baseline that made the chart's line. The set-up's may not have reached the engine yet.
    pub charted_baseline: String,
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
    pub fn new(setup: Setup, files: Option<OwnFiles>) -> Self {
        Self {
            charted_baseline: setup.baseline.clone(),
            setup,
            files,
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
                self.unlabelled = self.accuracy.covered(Runner::Method) == 0;
            }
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

    /// Finishes the question on show, and returns it.
    pub fn reply(&mut self, reply: Reply) -> Option<Open> {
        let open = (!self.open.is_empty()).then(|| self.open.remove(0))?;
        self.journal.push(Command::Answer { query: open.query.id, reply });
        self.given.extend(Given::new(&open, reply));
        Some(open)
    }

    /// Skips the open questions if the journal changes the shift from this place on, as they are about the old one.
    pub fn skip_if_shifted(&mut self, from: usize) {
        if self.journal[from..].iter().any(|command| matches!(command, Command::SetShifts { .. })) {
            while self.reply(Reply::Skip).is_some() {}
        }
    }

    /// Returns the set-up as the chart shows it.
    pub fn charted(&self) -> Setup {
        Setup { baseline: self.charted_baseline.clone(), ..self.setup.clone() }
    }
}
