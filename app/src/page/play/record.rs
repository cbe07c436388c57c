//! What the page knows of a run beyond the engine's snapshot, and how events and answers change it.

use driftwise_protocol::class::Open;
use driftwise_protocol::race::RollingAccuracy;
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{
    Accuracies, Alert, Answerer, BatchReport, Command, Event, Focus, Guess, Input, QuestionId, Reply, Round,
    User,
};
use serde::{Deserialize, Serialize};

/// One of the visitor's answers, as it is downloaded.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Given {
    /// How many decisions came before it in the stream.
    pub position: QuestionId,
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub focus: Option<Focus>,
    pub guess: Guess,
    /// One for each round.
    pub replies: Vec<Reply>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub setup: Setup,
    pub race: RollingAccuracy,
    /// The first is the one on show.
    pub open: Vec<Open>,
    pub given: Vec<Given>,
    pub simulated: usize,
    /// The distance of the adapted weights from the source's.
    pub drift: f32,
    pub seconds: f64,
    pub unlabelled: bool,
    /// The visitor's commands since the last snapshot. Sending them again mends a crash.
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
            race: RollingAccuracy::default(),
            open: Vec::new(),
            given: Vec::new(),
            simulated: 0,
            drift: 0.0,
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
                self.race.record(&report, is_comments);
                self.unlabelled = self.race.covered() == 0;
            }
            // Round 2 and undo are shown at once, so the engine's echo of them is passed over.
            Event::Asked(question) if self.setup.user == User::Person => {
                let sensitive = batch.and_then(|batch| {
                    let place = (question.id as usize).checked_sub(batch.position)?;
                    if question.focus.is_some() {
                        Some(false)
                    } else {
                        batch.items.get(place).map(|item| is_comments && item.may_offend())
                    }
                });
                self.open.extend(sensitive.map(|sensitive| Open { sensitive, question }));
            }
            Event::Answered { question, by: Answerer::Simulated, reply, .. } => {
                self.simulated += usize::from(reply != Reply::Skip);
                self.open.retain(|open| open.question.id != question);
            }
            Event::Closed { questions } => self.open.retain(|open| !questions.contains(&open.question.id)),
            Event::Checked(accuracies) => self.accuracies = Some(accuracies),
            Event::Alert(alert) => self.alert = Some(alert),
            Event::Learned(update) => {
                self.drift =
                    update.drift.iter().fold(0.0, |sum, (_, distance)| sum + distance * distance).sqrt()
            }
            _ => {}
        }
    }

    /// Replies to the question on show. Gives that question back if this finished it.
    pub fn reply(&mut self, reply: Reply) -> Option<Open> {
        let question = &mut self.open.first_mut()?.question;
        self.journal.push(Command::Answer { question: question.id, reply });
        if reply == Reply::No && !question.candidates.is_empty() {
            question.round = Round::Choose;
            return None;
        }
        let replies: Vec<Reply> =
            (question.round == Round::Choose).then_some(Reply::No).into_iter().chain([reply]).collect();
        if reply != Reply::Skip {
            let text = match &question.input {
                Input::Words(words) => Some(words.join(" ")),
                input => input.text().map(str::to_owned),
            };
            self.given.push(Given {
                position: question.id,
                text,
                focus: question.focus.clone(),
                guess: question.guess,
                replies,
            });
        }
        Some(self.open.remove(0))
    }

    /// Puts a question back on show, at round 1.
    pub fn reopen(&mut self, mut open: Open) {
        let id = open.question.id;
        self.journal.push(Command::Undo { question: id });
        self.given.retain(|given| given.position != id);
        self.open.retain(|other| other.question.id != id);
        open.question.round = Round::Confirm;
        self.open.insert(0, open);
    }
}
