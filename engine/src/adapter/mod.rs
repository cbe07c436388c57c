//! A model that adapts: it predicts, asks, and updates. It knows no stream, label or score.

mod adapted;
mod clean;
mod export;
mod notes;
mod predict;
mod snapshot;
mod teaching;
mod update;

use std::rc::Rc;

use driftwise_data::Dataset;
use driftwise_protocol::{Audience, Config, Cost, Event, GuardReport, Input};

pub(crate) use adapted::AdaptedModel;
pub use export::Exported;
pub(crate) use predict::{BatchOptions, Predicted};
pub use predict::{ItemPrediction, Predictions};
pub use teaching::{Examined, Labelled};

use crate::guard::{Guard, KnownInputs};
use crate::learner::Batch;
use crate::metric::Collapse;
use crate::model::Model;
use crate::stored::{Bookmark, Counts};
use crate::threshold::Threshold;
use crate::{Error, Result};

const MAX_BATCH: usize = 4096;

/// One method adapting one model, to inputs that the caller brings. It stays on the thread that made it.
///
/// ```no_run
/// use driftwise_engine::{Adapter, Config, Input, Model, Outcome, Reply};
///
/// # async fn adapt(model: Model, inputs: Vec<Input>) -> Result<(), Box<dyn std::error::Error>> {
/// let mut adapter = Adapter::new(model, Config::default())?;
/// let predictions = adapter.predict(inputs).await?;
/// let mut annotations = Vec::new();
/// for query in &predictions.queries {
///     if let Outcome::Answered(annotation) = query.apply(Reply::Yes)? {
///         annotations.push(annotation);
///     }
/// }
/// adapter.update(annotations).await?;
/// # Ok(())
/// # }
/// ```
pub struct Adapter {
    pub(crate) config: Config,
    pub(crate) adapted: AdaptedModel,
    pub(crate) threshold: Threshold,
    guard: Guard,
    known: KnownInputs,
    counts: Counts,
    collapse: Collapse,
    /// The images that an export takes its statistics from.
    recent: Vec<Input>,
    /// The last batch, until the method has been updated on it.
    latest: Option<Rc<Batch>>,
    clean: Option<Dataset>,
    /// The alerts and warnings of the last call.
    events: Vec<Event>,
    #[doc(hidden)]
    pub bookmark: Bookmark,
    /// Whether predictions come with the frozen model's features.
    #[doc(hidden)]
    pub gives_features: bool,
}

impl Adapter {
    /// Reads `method`, `settings`, `batch`, `seed` and any `threshold` from the config, and fills in their defaults.
    /// The defaults suit batches of any size, and answers that a person gives when they like.
    pub fn new(model: Model, config: Config) -> Result<Self> {
        Self::for_audience(&model, config, Audience::Service)
    }

    /// Fills in the defaults of a benchmark, which count on whole batches.
    #[doc(hidden)]
    pub fn config_for_batches(model: &Model, config: Config) -> Result<Config> {
        Ok(Self::for_audience(model, config, Audience::Simulated)?.config)
    }

    pub(crate) fn for_audience(model: &Model, mut config: Config, audience: Audience) -> Result<Self> {
        let adapted =
            AdaptedModel::new(model, config.method.as_deref(), &config.settings, audience, config.batch)?;
        (config.method, config.settings) = (Some(adapted.info.name.clone()), adapted.settings.clone());
        match *config.batch.get_or_insert(adapted.usual_batch) {
            0 => Err(Error::Usage("`batch` must be at least 1".into())),
            1..=MAX_BATCH => Self::around(adapted, config),
            batch => Err(Error::Usage(format!("`batch` must be at most {MAX_BATCH}, not {batch}"))),
        }
    }

    fn around(adapted: AdaptedModel, mut config: Config) -> Result<Self> {
        let (threshold, known, gives_features) =
            (Threshold::of(&config, adapted.model())?, Default::default(), false);
        config.precision = adapted.model().compute.precision();
        let (guard, counts, collapse, recent, latest, clean, events, bookmark) = Default::default();
        Ok(Self {
            config,
            adapted,
            threshold,
            guard,
            known,
            counts,
            collapse,
            recent,
            latest,
            clean,
            events,
            bookmark,
            gives_features,
        })
    }

    /// Returns the config, with every default filled in.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Returns the source model, which never changes.
    pub fn model(&self) -> &Model {
        self.adapted.model()
    }

    /// Returns how many samples have been predicted.
    pub fn position(&self) -> usize {
        self.counts.samples
    }

    /// Returns how many annotations it has been given.
    pub fn annotations(&self) -> usize {
        self.counts.annotations
    }

    /// Returns the passes and optimiser steps so far.
    pub fn cost(&self) -> Cost {
        self.adapted.learner.cost()
    }

    /// Returns the guard's estimates and alerts, if the guard is on.
    pub fn guard_report(&self) -> Option<GuardReport> {
        self.adapted.shared().is_guarded().then(|| self.guard.report())
    }

    /// Returns to the source weights and to a method that has learned nothing from the stream. What `driftwise learn`
    /// taught it stays, and the budget is not refilled.
    pub fn reset(&mut self) {
        self.adapted.reset();
        self.guard.forgive();
        (self.known, self.recent, self.latest) = Default::default();
    }

    /// Returns the alerts and warnings of the last prediction or update.
    #[doc(hidden)]
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Takes another's method and settings. Says whether what was learned could be kept.
    pub(crate) fn become_like(&mut self, next: AdaptedModel) -> Result<bool> {
        let is_kept = self.adapted.become_like(next)?;
        (self.config.method, self.config.settings) =
            (Some(self.adapted.info.name.clone()), self.adapted.settings.clone());
        if !is_kept {
            self.guard.forget();
        }
        Ok(is_kept)
    }

    fn usual_batch(&self) -> usize {
        self.config.batch.unwrap_or(1)
    }

    /// Warns only of the first skipped step. The notes have the count.
    fn warn_of_skips(&mut self, before: Cost) {
        if before.skipped_steps == 0 && self.cost().skipped_steps > 0 {
            let message =
                "a loss or gradient was not finite, so its step was skipped; try a lower `lr`".to_owned();
            self.events.push(Event::Warning { message });
        }
    }
}
