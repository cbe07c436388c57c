//! A method together with its own copy of the weights.

use std::sync::Arc;

use driftwise_protocol::{
    Audience, Context, Input, MethodChoice, MethodInfo, Settings, SharedSettings, Source,
};

use crate::Result;
use crate::correction::{Example, HeldOut, Reading, Taught};
use crate::feedback::{Budget, Feedback};
use crate::learner::{Batch, Learner, from_bytes, to_bytes};
use crate::method::{AnyMethod, PredictStep, Prediction, Resolved, StepContext, Traits, UpdateStep, resolve};
use crate::model::{Model, Weights};
use crate::stored::StoredModel;

pub(crate) struct AdaptedModel {
    pub info: Arc<MethodInfo>,
    pub settings: Settings,
    pub usual_batch: usize,
    pub learner: Learner,
    method: Box<dyn AnyMethod>,
}

impl AdaptedModel {
    pub fn new(
        model: &Model,
        method: Option<&str>,
        overrides: &Settings,
        audience: Audience,
        batch: Option<usize>,
    ) -> Result<Self> {
        let images = model.image_model();
        let context = Context { modality: model.modality(), task: model.task(), images, audience, batch };
        let Resolved { info, settings, shared, batch, method } = resolve(method, overrides, context)?;
        Ok(Self { info, settings, usual_batch: batch, learner: Learner::new(model, shared)?, method })
    }

    pub fn model(&self) -> &Model {
        self.learner.model()
    }

    pub fn shared(&self) -> SharedSettings {
        self.learner.settings()
    }

    pub fn traits(&self) -> Traits {
        self.method.traits(self.model().classes().len())
    }

    /// Says whether the method or the guard makes any query at these settings.
    pub fn asks(&self) -> bool {
        Budget::of(self.shared()).share > 0.0 && (self.info.asks || self.shared().is_guarded())
    }

    /// Says whether BatchNorm uses any of a batch's own statistics.
    pub fn follows_batch(&self) -> bool {
        self.shared().stored_stats.is_some_and(|share| share < 1.0) && self.model().has_batch_norm()
    }

    pub async fn predict(&mut self, batch: &Batch, context: StepContext<'_>) -> Result<Prediction> {
        self.learner.begin_batch(batch);
        self.method.predict(PredictStep { learner: &mut self.learner, batch, context }).await
    }

    /// The method is given only the kinds of annotation that it learns from.
    pub async fn update(&mut self, batch: &Batch, mut feedback: Feedback) -> Result<()> {
        feedback.annotations.retain(|(_, annotation)| match annotation.source {
            Source::Audit { .. } => self.method.learns_from_audits(),
            _ => self.info.asks,
        });
        if feedback.late && feedback.annotations.is_empty() {
            return Ok(());
        }
        self.learner.begin_batch(batch);
        self.method.update(UpdateStep { learner: &mut self.learner, batch, feedback: &feedback }).await
    }

    /// Returns the probabilities that an earlier batch would get now. It learns nothing, and adds nothing to the cost.
    pub async fn revisit(&mut self, batch: &Batch, readings: &[Reading]) -> Result<Vec<Vec<f32>>> {
        let cost = self.learner.cost;
        self.learner.begin_batch(batch);
        let probabilities = self.method.revisit(&mut self.learner, batch, readings).await;
        self.learner.cost = cost;
        probabilities
    }

    /// Says whether the method now stands as if it had never had this annotation.
    pub fn forget(&mut self, id: u64) -> bool {
        !self.info.asks || self.method.forget(&self.learner, id)
    }

    pub async fn examine(&mut self, batch: &Batch) -> Result<Vec<Reading>> {
        self.learner.begin_batch(batch);
        self.method.examine(&mut self.learner, batch).await
    }

    /// Returns the probabilities that these examined readings would get now.
    pub async fn reconsider(&mut self, readings: impl Iterator<Item = Reading>) -> Result<Vec<Vec<f32>>> {
        let taught =
            |reading| self.method.taught().iter().fold(reading, |own, taught| taught.applied_to(own));
        let readings: Vec<Reading> = readings.map(taught).collect();
        self.revisit(&Batch::default(), &readings).await
    }

    pub fn teach(&mut self, examples: Vec<Example>) -> Result<Vec<HeldOut>> {
        self.method.teach(&self.learner, examples)
    }

    pub fn examples(&self) -> &[Example] {
        self.method.taught().map_or(&[], |Taught { examples, .. }| examples)
    }

    pub fn prepare(&self, input: Input) -> Result<Input> {
        self.method.prepare(&self.learner, input)
    }

    /// Returns the weights that predict, under the statistics of these latest inputs.
    pub fn weights(&mut self, recent: &Batch) -> Result<Weights> {
        let weights = self.method.weights(&mut self.learner)?;
        self.learner.begin_batch(recent);
        if self.follows_batch() { self.learner.with_statistics_of(weights, recent) } else { Ok(weights) }
    }

    pub fn reset(&mut self) {
        self.learner.reset();
        self.method.reset();
    }

    /// Takes another's method and settings. Says whether what was learned could be kept.
    pub fn become_like(&mut self, next: Self) -> Result<bool> {
        let is_kept = next.info.name == self.info.name && self.learner.reconfigure(next.shared());
        if is_kept {
            self.method.reconfigure(&next.settings)?;
            (self.settings, self.usual_batch) = (next.settings, next.usual_batch);
        } else {
            *self = next;
        }
        Ok(is_kept)
    }

    pub async fn save(&self) -> Result<StoredModel> {
        let mut buffers = Vec::new();
        for (name, buffer) in self.method.buffers() {
            if let Some(vector) = buffer.get() {
                buffers.push((name.to_owned(), to_bytes([vector]).await?));
            }
        }
        Ok(StoredModel {
            method: MethodChoice { name: self.info.name.clone(), settings: self.settings.clone() },
            learner: self.learner.save().await?,
            state: self.method.save()?.into(),
            buffers: buffers.into_iter().collect(),
        })
    }

    pub fn load(model: &Model, stored: StoredModel) -> Result<Self> {
        let MethodChoice { name, settings } = &stored.method;
        let mut adapted = Self::new(model, Some(name), settings, Audience::Simulated, None)?;
        adapted.learner = adapted.learner.loaded(stored.learner)?;
        adapted.method.load(&stored.state)?;
        for (name, buffer) in adapted.method.buffers() {
            if let Some(bytes) = stored.buffers.get(name) {
                buffer.set(from_bytes(bytes, model));
            }
        }
        adapted.method.attach(&mut adapted.learner)?;
        Ok(adapted)
    }
}
