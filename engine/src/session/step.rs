//! The order of a step: predict, score, ask, and only then update.

use std::mem::replace;
use std::rc::Rc;

use driftwise_data::{Drawn, Sample};
use driftwise_protocol::{Answerer, BatchReport, Event, Input, QueryId, Reply, Scenario, Task, User};

use super::Session;
use crate::adapter::{AdaptedModel, BatchOptions};
use crate::compute::meanwhile;
use crate::feedback::SimulatedUser;
use crate::{Error, Result};

pub(super) type Sink<'a> = &'a mut dyn FnMut(Event);

impl Session {
    /// Plays the stream's next batch, or these `samples` of a live stream. Events reach the sink as they happen.
    /// The update waits for the next step if a person has queries to answer first.
    #[doc(hidden)]
    pub async fn step(
        &mut self,
        samples: Option<Vec<Sample>>,
        capacity: Option<usize>,
        sink: Sink<'_>,
    ) -> Result<()> {
        if let Some(samples) = &samples {
            if !self.stream.data().is_live() || samples.is_empty() {
                return Err(Error::Usage("only a live stream is fed, and with at least one sample".into()));
            }
            samples.iter().try_for_each(|sample| self.model().network.check(&sample.input))?;
        }
        if self.adapter.awaits_update() || self.pending.iter().any(|own| own.finished.is_some()) {
            self.update(sink).await?;
        }
        let drawn = match samples {
            Some(samples) => Some(self.stream.admit(samples)?),
            None => self.stream.next(self.config().batch.unwrap_or(1))?,
        };
        let Some(drawn) = drawn else {
            sink(Event::Finished);
            return Ok(());
        };
        if self.config().scenario == Scenario::Independent && drawn.begins_domain {
            // An answer about the last domain must not reach the fresh model.
            close(self.pending.clear(), sink);
            self.adapter.reset();
            self.baselines.iter_mut().for_each(AdaptedModel::reset);
        }
        let has_queries = self.predict(drawn, capacity.unwrap_or(usize::MAX), sink).await?;
        self.answer_by_simulation(sink)?;
        if has_queries && self.config().user == User::Person { Ok(()) } else { self.update(sink).await }
    }

    /// Says whether the batch has any queries.
    async fn predict(&mut self, mut drawn: Drawn, capacity: usize, sink: Sink<'_>) -> Result<bool> {
        // The batch takes the inputs, since a copy of large images costs a GPU a tenth of its step.
        let inputs =
            drawn.items.iter_mut().map(|item| replace(&mut item.input, Input::Text(String::new()))).collect();
        let options = BatchOptions {
            capacity,
            domain_size: drawn.domain_size,
            explain: self.explain,
            with_source: self.config().source,
        };
        let ahead = self.config().batch.filter(|_| !self.model().compute.is_cpu());
        let prepare = || ahead.into_iter().for_each(|batch| self.stream.prepare(batch));
        let mut predicted = meanwhile(self.adapter.predict_batch(inputs, options), prepare).await?;
        self.adapter.take_events().into_iter().for_each(&mut *sink);
        let mut baselines = Vec::new();
        for baseline in &mut self.baselines {
            let own = &self.adapter.adapted;
            let is_same = (&baseline.info.name, &baseline.settings) == (&own.info.name, &own.settings);
            baselines.push(match predicted.prediction.unanswered.clone().filter(|_| is_same) {
                Some(known) => (Rc::clone(&predicted.batch), known),
                None => self.adapter.step_baseline(baseline, &predicted.whole, drawn.domain_size).await?,
            });
        }
        // The scores are recorded here, before anyone has seen a query about this batch.
        let (items, queries) = self.score(&drawn, &predicted, &baselines)?;
        self.collapse_warning(drawn.ends_domain).into_iter().for_each(&mut *sink);
        if self.explain && self.model().task() == Task::Classification {
            self.recent.add(&mut predicted);
        }

        let is_shown = self.config().user == User::Person || self.explain;
        let shown: Vec<_> =
            queries.iter().filter(|_| is_shown).map(|own| Event::Asked(own.query.clone())).collect();
        close(self.pending.add(predicted.batch, queries), sink);
        let (gate, staf) = (predicted.prediction.gate, predicted.prediction.staf);
        sink(Event::Predicted(BatchReport {
            domain: drawn.domain,
            position: drawn.position,
            items,
            gate,
            staf,
        }));
        shown.into_iter().for_each(sink);
        Ok(!predicted.queries.is_empty())
    }

    pub(super) async fn update(&mut self, sink: Sink<'_>) -> Result<()> {
        let (annotated, closed) = self.pending.collect();
        close(closed, sink);
        self.adapter.update_batches(annotated).await?;
        self.adapter.take_events().into_iter().for_each(&mut *sink);
        sink(Event::Updated(self.adapter.adapted.learner.take_update(self.explain).await?));
        Ok(())
    }

    pub(super) fn answer(&mut self, id: QueryId, reply: Reply) -> Result<Event> {
        // Any class may be named, but an answer's tokens have no names beyond those that were shown.
        let classes = if self.model().task() == Task::Answering { 0 } else { self.model().classes().len() };
        match reply {
            Reply::Pick(class)
                if class >= classes && !self.pending.find(id)?.query.listed().contains(&class) =>
            {
                Err(Error::Usage(format!("question {id} has no class {class}")))
            }
            _ => self.pending.answer(id, reply, Answerer::Person),
        }
    }

    /// Has a simulated user, if there is one, finish every pending query.
    pub(super) fn answer_by_simulation(&mut self, sink: Sink<'_>) -> Result<()> {
        let Some(user) = SimulatedUser::new(self.config().user, self.config().seed) else { return Ok(()) };
        let unanswered = self.pending.iter().filter(|own| own.finished.is_none());
        for (id, reply) in
            unanswered.map(|own| (own.query.id, user.reply(&own.query, own.label))).collect::<Vec<_>>()
        {
            // A person may have left it in round 2.
            self.pending.undo(id)?;
            sink(self.pending.answer(id, reply, Answerer::Simulated)?);
        }
        Ok(())
    }
}

fn close(queries: Vec<QueryId>, sink: Sink<'_>) {
    if !queries.is_empty() {
        sink(Event::Closed { queries });
    }
}
