//! The thread that runs the model. It takes turns: one batch of predictions, then one step of learning.

mod learning;
mod opening;
mod saving;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::Result;
use driftwise_engine::{Adapter, Bookmark, Dataset, Input, Predictions};
use driftwise_protocol::Event;

use super::database::Recent;
use super::input::StoredInput;
use super::job::{Job, Prediction, Progress, Waiting};
use super::question::StoredQuestion;
use super::reference::Reference;
use super::shared::Shared;
use crate::failure::{notice, tell};
use crate::serve::Refusal;
use saving::Saver;

/// With so many open, it asks no more. None ever expires.
const MOST_OPEN: usize = 10_000;
/// How long an idle engine sleeps before it looks whether a save is due.
const NAP: Duration = Duration::from_secs(1);

pub(super) struct Engine {
    shared: Arc<Shared>,
    device: String,
    /// Its bookmark has the turn of the last answer that it has been through.
    adapter: Adapter,
    clean_data: Option<Dataset>,
    waiting: VecDeque<Waiting>,
    batches: u64,
    saver: Saver,
    reference: Option<Reference>,
}

impl Engine {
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
            let has_learned = self.update(has_predicted).await?;
            is_busy = if is_stopping { has_predicted } else { has_learned };
            self.save_if_due(has_learned).await?;
        }
        self.save().await
    }

    /// Predicts as many of the waiting requests as fit in a batch, and replies. Returns whether there were any.
    async fn predict(&mut self) -> Result<bool> {
        self.waiting.retain(|request| !request.reply.is_closed());
        let (mut requests, mut inputs) = (Vec::new(), Vec::new());
        while let Some(request) =
            self.waiting.pop_front_if(|next| inputs.len() + next.inputs.len() <= self.shared.batch)
        {
            inputs.extend_from_slice(&request.inputs);
            requests.push(request);
        }
        if requests.is_empty() {
            return Ok(false);
        }
        let room = MOST_OPEN.saturating_sub(self.shared.database().counts.open);
        self.adapter.gives_features = self.reference.is_some();
        let mut predicted = self.adapter.predict_asking(inputs.clone(), room).await?;
        self.batches += 1;
        let features = std::mem::take(&mut predicted.features);
        if let Some(verdict) =
            self.reference.as_mut().and_then(|reference| reference.watch(&inputs, features))
        {
            self.shared.metrics.alerts.inc_by(verdict.drifted.into());
            tell(&format!("reference: {}", verdict.describe()));
        }
        let mut predictions = self.record(&inputs, predicted).map(Vec::into_iter).map_err(Refusal::from);
        self.report();
        for Waiting { inputs, reply, _places } in requests {
            drop(_places);
            let own = predictions.as_mut().map(|all| all.take(inputs.len()).collect());
            let _ = reply.send(own.map_err(|refusal| refusal.clone()));
        }
        Ok(true)
    }

    /// Gives each prediction its id, and puts it and the questions on the disk.
    fn record(
        &self,
        inputs: &[Input],
        Predictions { items, queries, .. }: Predictions,
    ) -> Result<Vec<Prediction>> {
        let shared = &self.shared;
        let ids = shared.database().take_ids(items.len() as u64)..;
        let mut predictions = Vec::from_iter(items.into_iter().zip(ids).map(|(item, id)| Prediction {
            id,
            label: shared.classes[item.guess.class].clone(),
            class: item.guess.class,
            confidence: item.guess.confidence,
            probabilities: item.probabilities.concat(),
            question: None,
        }));
        let mut questions = Vec::new();
        for query in queries {
            let prediction = &mut predictions[query.item];
            let stored = StoredQuestion::new(prediction.id, &query)?;
            prediction.question = Some(stored.question(&shared.classes));
            questions.push(stored);
        }
        let kept = |(&Prediction { id, class, confidence, .. }, input)| {
            Ok(Recent { id, class, confidence, input: StoredInput::new(input)? })
        };
        let is_kept = shared.database().keeps_predictions();
        let recent =
            predictions.iter().zip(inputs).filter(|_| is_kept).map(kept).collect::<Result<Vec<_>>>()?;
        let store = || shared.storage.database.note(shared.database().add_batch(&recent, &questions));
        if (is_kept || !questions.is_empty()) && store().is_err() {
            predictions.iter_mut().for_each(|prediction| prediction.question = None);
            questions.clear();
        }
        shared.metrics.predictions.inc_by(predictions.len() as u64);
        shared.metrics.questions.inc_by(questions.len() as u64);
        Ok(predictions)
    }

    fn report(&mut self) {
        for event in self.adapter.take_events() {
            self.shared.metrics.alerts.inc_by(matches!(event, Event::Alert(_)).into());
            notice(&event).inspect(|line| tell(line));
        }
        let (mut notes, Bookmark { turn, missed, .. }) =
            (self.adapter.notes(), self.adapter.bookmark.clone());
        if missed > 0 {
            notes.push(format!("The model has not learned from {missed} answers, which are no longer kept."));
        }
        self.shared.progress.send_replace(Progress {
            device: self.device.clone(),
            config: self.adapter.config().clone(),
            predictions: self.adapter.position(),
            batches: self.batches,
            answers_learned: turn - missed,
            answers_missed: missed,
            guard: self.adapter.guard_report(),
            reference: self.reference.as_ref().map(|reference| reference.status.clone()),
            notes,
        });
    }
}
