//! A model that can learn: the adapted weights, their optimiser, and the passes that methods ask for.

pub(crate) mod augment;
pub(crate) mod augmix;
mod batch;
mod buffers;
pub(crate) mod loss;
mod optimizer;
mod outputs;
mod passes;
mod replay;
mod trainable;

use burn::tensor::Tensor;
use driftwise_protocol::{Cost, Params, SharedSettings, Task, Update};
use serde::{Deserialize, Serialize};

pub(crate) use batch::{Batch, Rows, Subject};
pub(crate) use buffers::{Buffer, Ema, RunningStatistics};
pub(crate) use outputs::{AutogradPass, ForwardMode, Outputs};
pub(crate) use passes::Gradient;
pub(crate) use replay::Replay;
pub(crate) use trainable::{Trainable, from_bytes, to_bytes};

use crate::compute::read_rows;
use crate::model::{Checkpoint, Model, Weights};
use crate::{Error, Result};
use batch::BatchKey;
pub(crate) use trainable::StoredWeights;

pub(crate) struct Learner {
    model: Model,
    settings: SharedSettings,
    /// The least share of stored statistics that the current batch needs.
    least_stored: f32,
    trainable: Option<Trainable>,
    /// Whether those have been lent out. Until then they are the source's, and a snapshot leaves them out.
    is_touched: bool,
    /// The last prediction's pass with its batch's key. The first optimiser step reuses it.
    held: Option<(BatchKey, AutogradPass)>,
    /// For each step that nobody waited for, its loss and a sum that is finite if the step was, `[1, 2]`.
    unchecked: Vec<Tensor<2>>,
    pub cost: Cost,
    update: Update,
}

/// A learner as snapshots and training states store it.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredLearner<W = StoredWeights> {
    pub weights: Option<W>,
    pub cost: Cost,
    pub update: Update,
}

impl Learner {
    pub fn new(model: &Model, settings: SharedSettings) -> Result<Self> {
        let trainable = settings.params.map(|params| Trainable::new(model, params)).transpose()?;
        let (least_stored, is_touched, held, unchecked, cost, update) = Default::default();
        let model = model.clone();
        Ok(Self { model, settings, least_stored, trainable, is_touched, held, unchecked, cost, update })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Returns this share of the highest entropy that a prediction can have, ln C.
    pub fn entropy_limit(&self, share: f32) -> f32 {
        share * (self.model.classes().len() as f32).ln()
    }

    pub fn settings(&self) -> SharedSettings {
        self.settings
    }

    /// BatchNorm makes a kernel's size arbitrary, but Adam's steps do not follow it. So where all weights adapt
    /// and the kernels are smaller than `kernel_rms`, the learning rate shrinks with them.
    fn learning_rate(&self) -> f32 {
        let (learning_rate, usual) =
            (self.settings.learning_rate.unwrap_or(0.0), self.settings.kernel_rms.unwrap_or(0.0));
        let own = self
            .model
            .layout
            .kernel_rms()
            .filter(|own| *own < usual && self.settings.params == Some(Params::All));
        own.map_or(learning_rate, |own| learning_rate * own / usual)
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    pub fn weights(&self) -> &Weights {
        self.trainable.as_ref().map_or(&self.model.source, Trainable::weights)
    }

    /// Says whether features stay as the source model gives them.
    pub fn encoder_is_frozen(&self) -> bool {
        // An answer's features have already been through the head.
        let only_head = self.settings.params == Some(Params::Head) && self.model.task() != Task::Answering;
        self.trainable.as_ref().is_none_or(|trainable| only_head && !trainable.has_own_statistics)
    }

    /// Takes new settings if the weights and the optimiser's state stay meaningful under them.
    pub fn reconfigure(&mut self, new: SharedSettings) -> bool {
        let fits = (new.params, new.optimizer) == (self.settings.params, self.settings.optimizer);
        if fits {
            (self.settings, self.held) = (new, None);
        }
        fits
    }

    /// Returns to the source weights and an empty optimiser.
    pub fn reset(&mut self) {
        self.held = None;
        self.update.distances_from_source.clear();
        self.trainable.iter_mut().for_each(Trainable::reset);
    }

    /// Resets because the method chose to, which is counted.
    pub fn start_over(&mut self) {
        self.cost.resets += 1;
        self.reset();
    }

    /// Counts the decisions that passed a method's filter.
    pub fn count_kept(&mut self, decisions: usize) {
        *self.cost.kept_decisions.get_or_insert(0) += decisions;
    }

    /// Lists a correction of the logits among the distances from the source.
    pub fn report_correction(&mut self, length: f32) {
        self.update.distances_from_source = vec![("correction".into(), length)];
    }

    /// Lends the trainable parameters. A held pass is let go, as it may no longer be theirs.
    pub fn trainable(&mut self) -> Result<&mut Trainable> {
        (self.held, self.is_touched) = (None, true);
        self.trainable
            .as_mut()
            .ok_or_else(|| Error::Usage("this method takes a step, but has no `params` setting".into()))
    }

    /// Returns what happened since the last call. The distances from the source cost a read-back.
    pub async fn take_update(&mut self, with_distances: bool) -> Result<Update> {
        if with_distances && let Some(checks) = self.take_unchecked() {
            let checks = read_rows(checks).await?;
            self.update.loss = self.update.loss.or(Some(checks[0][0]).filter(|loss| loss.is_finite()));
            self.count_skips(&checks);
        }
        let mut update = std::mem::take(&mut self.update);
        // A correction stays as it is until the method reports another.
        self.update.distances_from_source.clone_from(&update.distances_from_source);
        update.distances_from_source.retain(|_| with_distances);
        if let Some(trainable) = self.trainable.as_ref().filter(|_| with_distances && self.is_touched) {
            update.distances_from_source.splice(..0, trainable.distances_from_source().await?);
        }
        Ok(update)
    }

    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        match &self.trainable {
            Some(trainable) => trainable.checkpoint().await,
            None => Ok(Default::default()),
        }
    }

    pub async fn save(&self) -> Result<StoredLearner> {
        let weights = match self.trainable.as_ref().filter(|_| self.is_touched) {
            Some(trainable) => Some(trainable.save().await?),
            None => None,
        };
        Ok(StoredLearner { weights, cost: self.cost, update: self.update.clone() })
    }

    /// Takes the learner, so that a refusal leaves none that is half loaded.
    pub fn loaded(mut self, saved: StoredLearner) -> Result<Self> {
        self.is_touched = saved.weights.is_some();
        match (&mut self.trainable, saved.weights) {
            (Some(trainable), Some(weights)) => trainable.load(weights)?,
            (_, None) => {}
            _ => return Err(Error::Snapshot("the snapshot's weights do not fit its method".into())),
        }
        (self.cost, self.update) = (saved.cost, saved.update);
        Ok(self)
    }
}
