//! A model that can learn: the adapted weights, their optimiser, and the passes that methods ask for.

pub(crate) mod augment;
mod batch;
pub(crate) mod loss;
mod optimizer;
mod outputs;
mod passes;
mod replay;
mod trainable;

use driftwise_protocol::{Cost, Task, Update};
use serde::{Deserialize, Serialize};

pub(crate) use batch::{Batch, Subject};
pub(crate) use optimizer::Optimizer;
pub(crate) use outputs::{AutogradPass, ForwardMode, Outputs};
pub(crate) use passes::Gradient;
pub(crate) use replay::Replay;
pub(crate) use trainable::{Params, Trainable};

use crate::model::{Checkpoint, Model, Weights};
use crate::{Error, Result};
use batch::BatchKey;
use trainable::SavedWeights;

/// The settings that methods share. The defaults describe a frozen model.
#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub(crate) struct Adaptation {
    pub params: Option<Params>,
    pub optimizer: Optimizer,
    pub lr: f32,
    /// Where all weights adapt and the kernels are smaller than this, the rate shrinks with them.
    /// BatchNorm makes a kernel's size arbitrary, but Adam's steps do not follow it.
    pub kernel_rms: f32,
    /// How much BatchNorm's stored statistics count against the batch's.
    pub stored_stats: f32,
    /// The chance that a backward pass stops above `cut_layer`, as in Fast UiTTA.
    pub cut: f32,
    pub cut_layer: usize,
}

impl Default for Adaptation {
    fn default() -> Self {
        Self {
            params: None,
            optimizer: Optimizer::Adam,
            lr: 0.0,
            kernel_rms: 0.0,
            stored_stats: 1.0,
            cut: 0.0,
            cut_layer: 0,
        }
    }
}

impl Adaptation {
    fn rate(self, model: &Model) -> f32 {
        let Self { params, lr, kernel_rms, .. } = self;
        let own = model.layout.kernel_rms().filter(|own| *own < kernel_rms && params == Some(Params::All));
        own.map_or(lr, |own| lr * own / kernel_rms)
    }
}

pub(crate) struct Learner {
    model: Model,
    adaptation: Adaptation,
    /// The rate that `adaptation` comes to on this model.
    rate: f32,
    /// That of the batch whose turn it is.
    least_stored: f32,
    trainable: Option<Trainable>,
    /// The last prediction's pass, which a prompt step can reuse, with its batch's key.
    held: Option<(BatchKey, AutogradPass)>,
    cost: Cost,
    update: Update,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedLearner {
    weights: Option<SavedWeights>,
    cost: Cost,
    update: Update,
}

impl Learner {
    pub fn new(model: &Model, adaptation: Adaptation) -> Result<Self> {
        Ok(Self {
            model: model.clone(),
            adaptation,
            rate: adaptation.rate(model),
            trainable: adaptation.params.map(|params| Trainable::new(model, params)).transpose()?,
            least_stored: 0.0,
            held: None,
            cost: Cost::default(),
            update: Update::default(),
        })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// This share of the highest entropy that a prediction can have, ln C.
    pub fn entropy_limit(&self, share: f32) -> f32 {
        share * (self.model.classes().len() as f32).ln()
    }

    pub fn adaptation(&self) -> Adaptation {
        self.adaptation
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    pub fn weights(&self) -> &Weights {
        self.trainable.as_ref().map_or(&self.model.source, Trainable::weights)
    }

    /// Whether features stay as the source model gives them.
    pub fn encoder_is_frozen(&self) -> bool {
        // An answer's features have already been through the head.
        let only_head = self.adaptation.params == Some(Params::Head) && self.model.task() != Task::Answering;
        self.trainable.as_ref().is_none_or(|trainable| only_head && !trainable.has_own_statistics())
    }

    /// Takes new settings if the weights and the optimiser's state stay meaningful under them.
    pub fn retune(&mut self, new: Adaptation) -> bool {
        let fits = (new.params, new.optimizer) == (self.adaptation.params, self.adaptation.optimizer);
        if fits {
            (self.adaptation, self.rate) = (new, new.rate(&self.model));
            self.held = None;
        }
        fits
    }

    /// Returns to the source weights and an empty optimiser.
    pub fn reset(&mut self) {
        self.held = None;
        self.trainable.iter_mut().for_each(Trainable::reset);
    }

    /// A reset that the method chose, which is counted.
    pub fn start_over(&mut self) {
        self.cost.resets += 1;
        self.reset();
    }

    /// Counts the decisions that passed a method's filter.
    pub fn count_kept(&mut self, decisions: usize) {
        *self.cost.kept_decisions.get_or_insert(0) += decisions;
    }

    /// The adapted weights, to read or to change. A held pass is let go, as it may no longer be theirs.
    pub fn trainable(&mut self) -> Result<&mut Trainable> {
        self.held = None;
        self.trainable
            .as_mut()
            .ok_or_else(|| Error::Usage("this method takes a step, but has no `params` setting".into()))
    }

    /// What happened since the last call. Measuring the drift costs a read-back.
    pub async fn take_update(&mut self, with_drift: bool) -> Result<Update> {
        let mut update = std::mem::take(&mut self.update);
        if let Some(trainable) = self.trainable.as_ref().filter(|_| with_drift) {
            update.drift = trainable.drift().await?;
        }
        Ok(update)
    }

    /// The adapted tensors.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        match &self.trainable {
            Some(trainable) => trainable.checkpoint().await,
            None => Ok(Default::default()),
        }
    }

    pub async fn save(&self) -> Result<SavedLearner> {
        let weights = match &self.trainable {
            Some(trainable) => Some(trainable.save().await?),
            None => None,
        };
        Ok(SavedLearner { weights, cost: self.cost, update: self.update.clone() })
    }

    /// Takes the learner, so that a refusal leaves none that is half loaded.
    pub fn loaded(mut self, saved: SavedLearner) -> Result<Self> {
        match (&mut self.trainable, saved.weights) {
            (Some(trainable), Some(weights)) => trainable.load(weights)?,
            (None, None) => {}
            _ => return Err(Error::Snapshot("the snapshot's weights do not fit its method".into())),
        }
        (self.cost, self.update) = (saved.cost, saved.update);
        Ok(self)
    }
}
