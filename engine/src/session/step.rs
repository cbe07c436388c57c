//! The two halves of a step: predict and score a batch, then learn from it.

use std::rc::Rc;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use driftwise_data::Drawn;
use driftwise_protocol::{Answerer, BatchReport, Event, Input, QuestionId, Scenario, Task, User};

use super::Session;
use super::clean::clean_batches;
use super::reading::readings;
use super::score::{Readings, tickets};
use crate::compute::read_rows;
use crate::feedback::{Feedback, SimulatedUser, Ticket};
use crate::learner::{Batch, Learner, Outputs};
use crate::method::{Prediction, Turn};
use crate::vector::guess;
use crate::{Error, Result};

impl Session {
    pub(super) async fn predict(&mut self, capacity: usize, events: &mut Vec<Event>) -> Result<()> {
        let resets = self.config.scenario == Scenario::Independent && self.stream.at_start_of_domain();
        if self.desk.has_unlearned_batch() {
            self.learn(None, events).await?;
        }
        let Some(drawn) = self.stream.next(self.config.batch.unwrap_or(1))? else {
            events.push(Event::Finished);
            return Ok(());
        };
        if resets {
            // An answer about the last domain must not reach the fresh model.
            close(self.desk.clear(), events);
            self.rivals.iter_mut().chain([&mut self.lane]).for_each(|lane| lane.reset());
            self.guard.forgive();
            self.recent.clear();
        }
        self.predict_drawn(drawn, capacity, events).await
    }

    pub(super) async fn predict_drawn(
        &mut self,
        drawn: Drawn,
        capacity: usize,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        let inputs = drawn.items.iter().map(|item| item.input.clone()).collect();
        let whole = Batch::new(inputs, drawn.position, self.config.seed).after(self.scores.decisions());
        let whole = Rc::new(whole.among_batches_of(self.config.batch.unwrap_or(1)));
        self.remember(&whole.inputs);
        let clean = |count| clean_batches(self.stream.data(), &self.config, count);
        let (checked, capacity) = self.share_out(&whole, capacity);
        let turn = Turn { capacity, domain_size: drawn.domain_size, explain: self.explain, clean: &clean };
        let skipped = self.lane.learner.cost().skipped_steps;
        let batch = focused(&mut self.lane.learner, &whole).await?;
        let mut source_batch = Rc::clone(&batch);
        let mut features = None;
        if self.config.source || self.is_guarded() {
            if self.lane.adaptation().params.is_some() {
                source_batch = focused(&mut Learner::new(&self.model, Default::default())?, &whole).await?;
            }
            let frozen = Outputs::of_source(&self.model, &source_batch, 1.0)?;
            source_batch.add_rider(frozen.logits);
            features = Some(frozen.features).filter(|_| self.is_guarded());
        }
        let mut prediction = self.lane.predict(&batch, turn).await?;
        self.warn_of_skips(skipped, events);
        let source = source_batch.take_rider().await?;
        let mut checks = Vec::new();
        if let Some((frozen, features)) = source.as_ref().zip(features) {
            let samples = drawn.items.len();
            checks = self.guard.review(&mut prediction, frozen, &checked, samples);
            let drift = self.guard.watch(&read_rows(features).await?, samples, self.stream.position());
            events.extend(drift.map(Event::Alert));
        }
        let source = source.filter(|_| self.config.source);
        let mut rivals = Vec::new();
        for rival in &mut self.rivals {
            let batch = focused(&mut rival.learner, &whole).await?;
            let prediction = rival.predict(&batch, Turn { capacity: 0, explain: false, ..turn }).await?;
            rival.learn(&batch, Feedback::default()).await?;
            rivals.push((batch, prediction.probabilities));
        }

        let model = &self.model;
        let readings = Readings {
            own: readings(model, &batch, &prediction.probabilities)?,
            source: source.as_ref().map(|source| readings(model, &source_batch, source)).transpose()?,
            rivals: rivals
                .iter()
                .map(|(batch, rival)| readings(model, batch, rival))
                .collect::<Result<_>>()?,
        };
        // Scores are recorded here, before any question about this batch exists.
        let items = self.score(&drawn, &readings, &prediction.asks);
        self.warn_of_collapse(drawn.ends_domain, events);
        let tickets = tickets(&drawn, &batch, &readings.own, &prediction, &checks);
        close(self.desk.open(Rc::clone(&batch), tickets), events);
        let Prediction { gate, staf, .. } = prediction;
        events.push(Event::Predicted(BatchReport {
            domain: drawn.domain,
            position: drawn.position,
            items,
            gate,
            staf,
        }));
        if self.config.user == User::Person || self.explain {
            events.extend(self.desk.newest_questions());
        }
        self.answer_by_simulation(events)
    }

    pub(super) async fn learn(&mut self, hold: Option<QuestionId>, events: &mut Vec<Event>) -> Result<()> {
        let (ready, closed) = self.desk.collect(hold);
        close(closed, events);
        let skipped = self.lane.learner.cost().skipped_steps;
        self.judge(ready.iter().map(|(_, feedback)| feedback), events);
        for (batch, feedback) in ready {
            self.lane.learn(&batch, feedback).await?;
        }
        self.warn_of_skips(skipped, events);
        events.push(Event::Learned(self.lane.learner.take_update(self.explain).await?));
        Ok(())
    }

    /// Has a simulated user, if there is one, finish every open question.
    pub(super) fn answer_by_simulation(&mut self, events: &mut Vec<Event>) -> Result<()> {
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

    /// BatchNorm uses its stored statistics here, since one input has none worth the name.
    pub(super) async fn try_input(&self, input: Input) -> Result<Event> {
        if input.task() != Task::Classification {
            return Err(Error::Usage("only a whole image or text can be tried".into()));
        }
        let adapted =
            self.model.outputs(self.lane.learner.weights(), &[self.lane.prepare(input.clone())?])?;
        let logits = Tensor::cat(vec![adapted, self.model.outputs(&self.model.source, &[input])?], 0);
        let both = read_rows(softmax(logits, 1)).await?;
        Ok(Event::Tried { adapted: guess(&both[0]), source: guess(&both[1]) })
    }

    /// Warns once. The summary has the count.
    fn warn_of_skips(&self, before: usize, events: &mut Vec<Event>) {
        if before == 0 && self.lane.learner.cost().skipped_steps > 0 {
            let message =
                "a loss or gradient was not finite, so its step was skipped; try a lower `lr`".to_owned();
            events.push(Event::Warning { message });
        }
    }
}

/// The batch as one model reads it. Each picks its own window of a long passage.
async fn focused(learner: &mut Learner, whole: &Rc<Batch>) -> Result<Rc<Batch>> {
    Ok(learner.focus(whole).await?.map_or_else(|| Rc::clone(whole), Rc::new))
}

fn close(questions: Vec<QuestionId>, events: &mut Vec<Event>) {
    if !questions.is_empty() {
        events.push(Event::Closed { questions });
    }
}
