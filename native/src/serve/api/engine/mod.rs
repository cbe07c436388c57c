//! The thread that runs the model. It takes turns: one batch of predictions, then one step of learning.

mod opening;
mod saving;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::Result;
use driftwise_data::Sample;
use driftwise_engine::{Bookmark, Session};
use driftwise_protocol::{Command, Event, Input};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::database::Lesson;
use super::predict::Prediction;
use super::question::{Asked, Stage};
use super::{Refusal, Shared, Storage};
use crate::failure::tell;
use crate::inputs::Started;
use saving::Saver;

/// With so many open, it asks no more. None ever expires.
const MOST_OPEN: usize = 10_000;
const ANSWERS_A_STEP: u64 = 16;
/// How long an idle engine sleeps before it looks whether a save is due.
const NAP: Duration = Duration::from_secs(1);

type Reply<T> = oneshot::Sender<Result<T, Refusal>>;

pub(super) enum Job {
    Predict(Waiting),
    /// The ledger has a new answer.
    Wake,
    /// Gives the snapshot's id.
    Keep(Reply<u64>),
    /// To this snapshot, or to the original model. Gives the id under which the replaced model is kept.
    RollBack(Option<Vec<u8>>, Reply<u64>),
    Stop,
}

/// At most a batch of one request's inputs.
pub(super) struct Waiting {
    pub inputs: Vec<Input>,
    pub reply: Reply<Vec<Prediction>>,
    pub _places: Option<OwnedSemaphorePermit>,
}

pub(super) struct Engine {
    shared: Arc<Shared>,
    model: driftwise_engine::Model,
    /// Its session's bookmark has the turn of the last answer that it has been through.
    run: Started,
    waiting: VecDeque<Waiting>,
    batches: u64,
    saver: Saver,
}

impl Engine {
    fn session(&mut self) -> &mut Session {
        &mut self.run.session
    }

    pub async fn work(mut self, inbox: &Receiver<Job>) -> Result<()> {
        let (mut is_busy, mut is_stopping) = (true, false);
        while is_busy || !is_stopping {
            let first = if is_busy { None } else { inbox.recv_timeout(NAP).ok() };
            for job in first.into_iter().chain(inbox.try_iter()).collect::<Vec<_>>() {
                match job {
                    _ if is_stopping => {}
                    Job::Predict(request) => self.waiting.push_back(request),
                    Job::Wake => {}
                    Job::Keep(reply) => drop(reply.send(self.keep().await.map_err(Into::into))),
                    Job::RollBack(snapshot, reply) => drop(reply.send(self.roll_back(snapshot).await)),
                    Job::Stop => is_stopping = true,
                }
            }
            let has_predicted = self.predict().await?;
            let has_learned = self.learn(has_predicted).await?;
            is_busy = if is_stopping { has_predicted } else { has_learned };
            self.save_if_due(has_learned).await?;
        }
        self.save().await
    }

    /// Predicts as many of the waiting requests as fit in a batch, and replies. Says whether there were any.
    async fn predict(&mut self) -> Result<bool> {
        self.waiting.retain(|request| !request.reply.is_closed());
        let (mut requests, mut samples) = (Vec::new(), Vec::new());
        while let Some(request) =
            self.waiting.pop_front_if(|next| samples.len() + next.inputs.len() <= self.shared.batch)
        {
            samples.extend(request.inputs.iter().map(|input| Sample { input: input.clone(), label: None }));
            requests.push(request);
        }
        if requests.is_empty() {
            return Ok(false);
        }
        let room = MOST_OPEN.saturating_sub(self.shared.database().open);
        let events = self.session().feed(samples, Some(room)).await?;
        self.batches += 1;
        let mut predictions = self.record(events).map(Vec::into_iter).map_err(Refusal::from);
        self.report();
        for Waiting { inputs, reply, _places } in requests {
            drop(_places);
            let own = predictions.as_mut().map(|all| all.take(inputs.len()).collect());
            let _ = reply.send(own.map_err(|refusal| refusal.clone()));
        }
        Ok(true)
    }

    /// Gives each prediction its id, and puts the questions on the disk.
    fn record(&mut self, events: Vec<Event>) -> Result<Vec<Prediction>> {
        let (mut slips, shared) = (self.session().hand_out()?, &self.shared);
        let (mut predictions, mut questions, mut position) = (Vec::new(), Vec::new(), 0);
        for event in events {
            match event {
                Event::Predicted(report) => {
                    position = report.position;
                    let ids = shared.database().take_ids(report.items.len() as u64)..;
                    predictions.extend(report.items.into_iter().zip(ids).map(|(item, id)| Prediction {
                        id,
                        label: shared.classes[item.guess.class].clone(),
                        class: item.guess.class,
                        confidence: item.guess.confidence,
                        probabilities: item.probabilities,
                        question: None,
                    }));
                }
                Event::Asked(question) => {
                    let prediction: &mut Prediction = &mut predictions[question.id as usize - position];
                    let asked = Asked::new(prediction.id, &question)?;
                    prediction.question = Some(asked.question(Stage::Confirm, &shared.classes));
                    questions.extend(slips.remove(&question.id).map(|slip| (asked, slip)));
                }
                other => self.announce(other),
            }
        }
        let store = || shared.storage.database.note(shared.database().add(&questions), Storage::NO_QUESTIONS);
        if !questions.is_empty() && store().is_err() {
            predictions.iter_mut().for_each(|prediction| prediction.question = None);
            questions.clear();
        }
        shared.metrics.predictions.inc_by(predictions.len() as u64);
        shared.metrics.questions.inc_by(questions.len() as u64);
        Ok(predictions)
    }

    /// One step, on the latest batch and the next few answers. Says whether there was either.
    async fn learn(&mut self, has_batch: bool) -> Result<bool> {
        let mut bookmark = *self.session().bookmark();
        let (last, kept) = {
            let database = self.shared.database();
            let first = database.next_turn(bookmark.turn)?.unwrap_or(database.answered);
            let last = database.answered.min(first + ANSWERS_A_STEP - 1);
            (last, database.lessons(bookmark.turn + 1..=last)?)
        };
        if !has_batch && last == bookmark.turn {
            return Ok(false);
        }
        let (count, mut missed) = (kept.len() as u64, last - bookmark.turn);
        let slip = |Lesson { asked, slip, verdict }| {
            verdict.map(|verdict| Ok((slip.map_or_else(|| asked.slip(), Ok)?, verdict)))
        };
        let slips: Result<Vec<_>> = kept.into_iter().filter_map(slip).collect();
        match slips.and_then(|slips| Ok(self.session().hand_in(&slips)?)) {
            Ok(()) => missed -= count,
            Err(error) => tell(&format!(
                "warning: answers {} to {last} can't be learned from: {error}",
                bookmark.turn + 1
            )),
        }
        (bookmark.turn, bookmark.missed) = (last, bookmark.missed + missed);
        let events = self.session().handle(Command::Learn { hold: None }).await?;
        events.into_iter().for_each(|event| self.announce(event));
        *self.session().bookmark() = bookmark;
        self.report();
        Ok(true)
    }

    fn announce(&self, event: Event) {
        match event {
            Event::Alert(alert) => {
                self.shared.metrics.alerts.inc();
                tell(&format!("guard: {alert}"));
            }
            Event::Warning { message } => tell(&format!("warning: {message}")),
            _ => {}
        }
    }

    fn report(&mut self) {
        let (mut summary, Bookmark { turn, missed, .. }) =
            (self.session().summary(), *self.session().bookmark());
        summary.notes.extend(
            (missed > 0).then(|| {
                format!("The model has not learned from {missed} answers, which are no longer kept.")
            }),
        );
        self.shared.progress.send_replace(super::state::Progress {
            device: summary.device,
            config: summary.config,
            predictions: summary.scores.samples,
            batches: self.batches,
            answers_learned: turn - missed,
            answers_missed: missed,
            guard: summary.guard,
            notes: summary.notes,
        });
    }
}
