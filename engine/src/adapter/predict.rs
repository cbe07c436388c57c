//! The first half of a step: the scored prediction, the guard's review of it, and the queries.

use std::rc::Rc;

use driftwise_data::LIVE_DOMAIN_SIZE;
use driftwise_protocol::{Audit, Detail, Event, Guess, Input, Query, QueryId, Reason, Task};

use super::clean::clean_batches;
use super::export::remember;
use super::{AdaptedModel, Adapter};
use crate::compute::meanwhile;
use crate::decoded::{Decoded, decode};
use crate::feedback::{Ask, Budget, Feedback};
use crate::kernel::softmax;
use crate::learner::{Batch, Learner, Outputs};
use crate::method::{Prediction, StepContext};
use crate::vector::guess;
use crate::{Error, Result};

/// What [`Adapter::predict`] returns.
#[derive(Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// There is one for each input, in order.
    pub items: Vec<ItemPrediction>,
    /// Each may be answered at any later time, or never.
    pub queries: Vec<Query>,
    /// The frozen model's features of each input, if the adapter gives them.
    #[doc(hidden)]
    pub features: Vec<Vec<f32>>,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct ItemPrediction {
    /// The class of an image or a text. For a sentence's words it is the least sure tag.
    pub guess: Guess,
    /// There is a row for each decision: one for an image or a text, one a word, or two for an answer.
    pub probabilities: Vec<Vec<f32>>,
    /// The tags or the answer, for those tasks.
    pub detail: Option<Detail>,
}

#[derive(Clone, Copy)]
pub(crate) struct BatchOptions {
    /// The most queries that the user can take now.
    pub capacity: usize,
    pub domain_size: usize,
    pub explain: bool,
    /// Whether the frozen model's probabilities are wanted too.
    pub with_source: bool,
}

pub(crate) struct Predicted {
    /// The inputs as they came, before any model chose its windows of long passages.
    pub whole: Rc<Batch>,
    pub batch: Rc<Batch>,
    pub prediction: Prediction,
    pub source: Option<(Rc<Batch>, Vec<Vec<f32>>)>,
    pub queries: Vec<Query>,
    /// The frozen model's features, for a host that shows the working beside that model.
    pub features: Vec<Vec<f32>>,
}

impl Adapter {
    /// Predicts one batch, and says what it would like to ask about. If [`Self::update`] was not called
    /// after the last batch, it first learns from that batch with no annotations.
    pub async fn predict(&mut self, inputs: Vec<Input>) -> Result<Predictions> {
        self.predict_asking(inputs, usize::MAX).await
    }

    /// Predicts as [`Self::predict`] does, with at most so many queries. The rest of the budget is saved for later.
    pub async fn predict_asking(&mut self, inputs: Vec<Input>, most_queries: usize) -> Result<Predictions> {
        if inputs.is_empty() {
            return Err(Error::Usage("a batch needs at least one input".into()));
        }
        inputs.iter().try_for_each(|input| self.model().network.check(input))?;
        self.update(Vec::new()).await?;
        let had_collapsed = self.collapse_note().is_some();
        let options = BatchOptions {
            capacity: most_queries,
            domain_size: LIVE_DOMAIN_SIZE,
            explain: false,
            with_source: false,
        };
        let Predicted { batch, prediction, queries, features, .. } =
            self.predict_batch(inputs, options).await?;
        self.events.extend(
            self.collapse_note().filter(|_| !had_collapsed).map(|message| Event::Warning { message }),
        );
        let item = |(place, own): (usize, Decoded)| ItemPrediction {
            guess: own.guess(),
            probabilities: own.probabilities.to_vec(),
            detail: own.detail(&batch.inputs[place], None, own.asked(place, &queries)),
        };
        let items = decode((self.model(), self.threshold), &batch, &prediction.probabilities)?
            .into_iter()
            .enumerate()
            .map(item)
            .collect();
        Ok(Predictions { items, queries, features })
    }

    pub(crate) async fn predict_batch(
        &mut self,
        inputs: Vec<Input>,
        options: BatchOptions,
    ) -> Result<Predicted> {
        let (model, cost, samples) = (self.model().clone(), self.cost(), inputs.len());
        let whole = Batch::new(inputs, self.counts.samples, self.config.seed).after(self.counts.decisions);
        let whole = Rc::new(whole.among_batches_of(self.usual_batch()));
        let (budget, places) =
            (Budget::of(self.adapted.shared()), self.counts.decisions..self.counts.decisions + whole.len());
        let (audited, capacity) =
            budget.share_out(places, self.counts.asked, self.config.seed, options.capacity);

        let batch = self.adapted.learner.choose_windows(&whole).await?;
        let (mut source_batch, is_guarded) = (Rc::clone(&batch), self.adapted.shared().is_guarded());
        if options.with_source || is_guarded || self.gives_features {
            if self.adapted.shared().params.is_some() {
                source_batch = Learner::new(&model, Default::default())?.choose_windows(&whole).await?;
            }
            let frozen = Outputs::of_source(&model, &source_batch, 1.0)?;
            let features =
                Some(frozen.features).filter(|_| is_guarded || options.explain || self.gives_features);
            source_batch.defer_read_back([softmax(frozen.logits)].into_iter().chain(features).collect());
        }
        let clean = |count| clean_batches(self.clean.as_ref(), &self.config, count);
        let context = StepContext {
            capacity,
            domain_size: options.domain_size,
            explain: options.explain,
            clean: &clean,
        };
        let recent = self.adapted.follows_batch().then_some(&mut self.recent);
        let keep = || recent.into_iter().for_each(|recent| remember(recent, &whole.inputs));
        let mut prediction = meanwhile(self.adapted.predict(&batch, context), keep).await?;
        self.warn_of_skips(cost);
        self.counts.samples += samples;
        self.counts.taught += self.count_taught(&whole.inputs);
        self.counts.decisions += whole.len();

        let mut deferred = source_batch.take_deferred().await?.into_iter();
        let (source, features, mut audits) =
            (deferred.next(), deferred.next().unwrap_or_default(), Vec::new());
        if let Some(frozen) = source.as_ref().filter(|_| is_guarded) {
            audits = self.guard.review(&mut prediction, frozen, &audited, (samples, self.threshold));
            let drift = self.guard.watch(&features, samples, self.counts.samples);
            self.events.extend(drift.map(Event::Alert));
        }
        if model.task() == Task::Classification {
            prediction.probabilities.iter().for_each(|row| self.collapse.record(guess(row).class, false));
        }
        let known = self.known.among(&batch.inputs);
        prediction
            .asks
            .retain(|ask| ask.reason == Reason::Audit || known.iter().all(|(row, _)| *row != ask.row));
        let decoded = decode((&model, self.threshold), &batch, &prediction.probabilities)?;
        let queries = queries(&batch, &decoded, &prediction, &audits);
        for (row, class) in known {
            prediction.probabilities[row] =
                (0..model.classes().len()).map(|own| f32::from(own == class)).collect();
        }
        self.counts.asked += queries.len() - audits.len();
        self.latest = Some(Rc::clone(&batch));
        let source = source.filter(|_| options.with_source).map(|source| (source_batch, source));
        Ok(Predicted { whole, batch, prediction, source, queries, features })
    }

    /// Has another method predict and learn from the same batch, with no queries.
    pub(crate) async fn step_baseline(
        &self,
        baseline: &mut AdaptedModel,
        whole: &Rc<Batch>,
        domain_size: usize,
    ) -> Result<(Rc<Batch>, Vec<Vec<f32>>)> {
        let clean = |count| clean_batches(self.clean.as_ref(), &self.config, count);
        let batch = baseline.learner.choose_windows(whole).await?;
        let prediction = baseline
            .predict(&batch, StepContext { capacity: 0, domain_size, explain: false, clean: &clean })
            .await?;
        baseline.update(&batch, Feedback::default()).await?;
        Ok((batch, prediction.probabilities))
    }
}

fn queries(
    batch: &Batch,
    decoded: &[Decoded],
    prediction: &Prediction,
    audits: &[(usize, Audit)],
) -> Vec<Query> {
    let query = |ask: &Ask| {
        let (place, decision) = batch.locate(ask.row);
        let (input, own) = (&batch.inputs[place], &decoded[place]);
        // A model that has diverged may favour a place past the end of its window.
        let exists = |class: &usize| *class < own.classes();
        let shown = ask.guess.filter(|shown| exists(&shown.class));
        let likeliest = shown.unwrap_or_else(|| guess(&own.probabilities[decision][..own.classes()]));
        let shown = shown.unwrap_or_else(|| own.guess_of(decision));
        // Under a threshold, the likeliest class may be the one that is left for round 2.
        let listed = [likeliest.class].into_iter().chain(ask.candidates.iter().copied());
        let candidates = listed.filter(|class| exists(class) && *class != shown.class).collect();
        let mut query = Query::new(
            batch.place_in_stream(ask.row) as QueryId,
            input.clone(),
            shown,
            candidates,
            ask.reason,
        );
        (query.item, query.focus, query.gate) =
            (place, own.focus(input, decision, &query.listed()), prediction.gate);
        query.audit = audits.iter().find(|(row, _)| *row == ask.row).map(|(_, audit)| *audit);
        query
    };
    let mut queries: Vec<Query> = prediction.asks.iter().map(query).collect();
    // A person reads a sentence or a passage once for all its queries.
    queries.sort_by_key(|query| query.focus.as_ref().map(|_| query.id));
    queries
}
