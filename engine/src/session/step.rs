//! The two halves of a step: predict and score a batch, then learn from it.

use std::rc::Rc;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use driftwise_protocol::{BatchReport, Event, Input, ItemReport, QuestionId, Scenario, User};

use super::Session;
use super::clean::clean_batches;
use crate::Result;
use crate::compute::read_rows;
use crate::feedback::{Feedback, Ticket, guess};
use crate::learner::{Batch, Outputs};
use crate::method::Turn;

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
        }

        let inputs = drawn.items.iter().map(|item| item.input.clone()).collect();
        let batch = Rc::new(Batch::new(inputs, drawn.position, self.config.seed));
        let clean = |count| clean_batches(self.stream.data(), &self.config, count);
        let turn = Turn { capacity, domain_size: drawn.domain_size, explain: self.explain, clean: &clean };
        let skipped = self.lane.learner.cost().skipped_steps;
        if self.config.source {
            batch.add_rider(Outputs::of_source(&self.model, &batch, 1.0)?.logits);
        }
        let prediction = self.lane.predict(&batch, turn).await?;
        self.warn_of_skips(skipped, events);
        let source = batch.take_rider().await?;
        let mut rivals = Vec::new();
        for rival in &mut self.rivals {
            rivals.push(rival.predict(&batch, Turn { capacity: 0, explain: false, ..turn }).await?);
            rival.learn(&batch, &Feedback::default()).await?;
        }

        // Scores are recorded here, before any question about this batch exists.
        if drawn.begins_domain {
            self.scores.begin_domain(&drawn.domain);
            self.source_scores.begin_domain(&drawn.domain);
        }
        let mut items = Vec::new();
        for (row, item) in drawn.items.iter().enumerate() {
            let (probabilities, asked) =
                (&prediction.probabilities[row], prediction.asks.iter().any(|ask| ask.row == row));
            self.scores.record(probabilities, item.label, asked);
            source.iter().for_each(|source| self.source_scores.record(&source[row], item.label, false));
            items.push(ItemReport {
                index: item.row,
                label: item.label.map(|label| label.class),
                guess: guess(probabilities),
                probabilities: probabilities.clone(),
                asked,
                source: source.as_ref().map(|source| guess(&source[row])),
                rivals: rivals.iter().map(|rival| guess(&rival.probabilities[row])).collect(),
                input: self.explain.then(|| item.input.clone()),
            });
        }

        let tickets = prediction.asks.into_iter().map(|ask| Ticket {
            id: (drawn.position + ask.row) as QuestionId,
            row: ask.row,
            guess: ask.guess.unwrap_or(items[ask.row].guess),
            candidates: ask.candidates,
            gate: prediction.gate,
            reason: ask.reason,
            clean: drawn.items[ask.row].clean.clone(),
            label: items[ask.row].label,
            stage: Default::default(),
        });
        close(self.desk.open(batch, tickets.collect()), events);
        let (gate, staf) = (prediction.gate, prediction.staf);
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
        for (batch, feedback) in &ready {
            self.lane.learn(batch, feedback).await?;
        }
        self.warn_of_skips(skipped, events);
        events.push(Event::Learned(self.lane.learner.take_update(self.explain).await?));
        Ok(())
    }

    /// BatchNorm uses its stored statistics here, since one input has none worth the name.
    pub(super) async fn try_input(&self, input: Input) -> Result<Event> {
        let inputs = [input];
        let adapted = self.model.outputs(self.lane.learner.weights(), &inputs)?;
        let logits = Tensor::cat(vec![adapted, self.model.outputs(&self.model.source, &inputs)?], 0);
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

fn close(questions: Vec<QuestionId>, events: &mut Vec<Event>) {
    if !questions.is_empty() {
        events.push(Event::Closed { questions });
    }
}
