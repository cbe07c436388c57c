//! A model that can learn: the adapted weights, their optimiser, and the passes that methods ask for.

mod batch;
pub(crate) mod loss;
mod optimizer;
mod replay;
mod tuned;

use burn::tensor::Tensor;
use driftwise_protocol::{Cost, Update};
use serde::{Deserialize, Serialize};

pub(crate) use batch::Batch;
pub(crate) use optimizer::Optimizer;
pub(crate) use replay::Replay;
pub(crate) use tuned::Params;

use crate::compute::read;
use crate::model::{Model, Pass, Weights};
use crate::{Error, Result};
use tuned::{SavedWeights, Tuned};

/// The settings that methods share. The defaults describe a frozen model.
#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub(crate) struct Adaptation {
    pub params: Option<Params>,
    pub optimizer: Optimizer,
    pub lr: f32,
    /// How much BatchNorm's stored statistics count against the batch's.
    pub stored_stats: f32,
}

impl Default for Adaptation {
    fn default() -> Self {
        Self { params: None, optimizer: Optimizer::Adam, lr: 0.0, stored_stats: 1.0 }
    }
}

#[derive(Clone)]
pub(crate) struct Outputs {
    /// `[decisions, features]`
    pub features: Tensor<2>,
    /// `[decisions, classes]`
    pub logits: Tensor<2>,
}

impl Outputs {
    /// The frozen model's outputs.
    pub fn of_source(model: &Model, batch: &Batch, stored_share: f32) -> Result<Self> {
        let features = batch.source_features(model, stored_share)?;
        Ok(Self { logits: model.network.head(&model.source, features.clone()), features })
    }
}

/// A forward pass that gradients can flow back through.
pub(crate) struct Tracked {
    pub outputs: Outputs,
    model: Model,
    weights: Weights,
    position: usize,
    spent: bool,
}

impl Tracked {
    /// Runs the head, with gradients, on other features.
    pub fn head(&self, features: Tensor<2>) -> Tensor<2> {
        self.model.network.head(&self.weights, features)
    }
}

impl Drop for Tracked {
    /// burn frees a graph only when a backward pass consumes it.
    fn drop(&mut self) {
        if !self.spent && !std::thread::panicking() {
            self.outputs.logits.clone().sum().backward();
        }
    }
}

pub(crate) struct Learner {
    model: Model,
    adaptation: Adaptation,
    tuned: Option<Tuned>,
    /// The last prediction's pass, which a prompt step can reuse.
    held: Option<Tracked>,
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
            tuned: adaptation.params.map(|params| Tuned::new(model, params)).transpose()?,
            held: None,
            cost: Cost::default(),
            update: Update::default(),
        })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    pub fn weights(&self) -> &Weights {
        self.tuned.as_ref().map_or(&self.model.source, Tuned::weights)
    }

    /// Whether features stay as the source model gives them.
    pub fn encoder_is_frozen(&self) -> bool {
        matches!(self.adaptation.params, None | Some(Params::Head))
    }

    /// Takes new settings if the weights and the optimiser's state stay meaningful under them.
    pub fn retune(&mut self, new: Adaptation) -> bool {
        let fits = (new.params, new.optimizer) == (self.adaptation.params, self.adaptation.optimizer);
        if fits {
            self.adaptation = new;
            self.held = None;
        }
        fits
    }

    /// Returns to the source weights and an empty optimiser.
    pub fn reset(&mut self) {
        self.held = None;
        self.tuned.iter_mut().for_each(Tuned::reset);
    }

    /// Logits for a batch that a step is likely to follow. That step reuses this pass.
    pub fn predict(&mut self, batch: &Batch) -> Result<Tensor<2>> {
        let pass = self.track(batch)?;
        Ok(self.held.insert(pass).outputs.logits.clone().without_autodiff())
    }

    /// The current model's outputs, with no gradients.
    pub fn infer(&mut self, batch: &Batch) -> Result<Outputs> {
        self.forward(self.weights().clone(), batch)
    }

    /// The source weights' outputs, under this learner's statistics.
    pub fn anchor(&mut self, batch: &Batch) -> Result<Outputs> {
        self.cost.forward_passes += 1;
        Outputs::of_source(&self.model, batch, self.adaptation.stored_stats)
    }

    /// Takes one optimiser step on a loss, unless the loss or a gradient is not finite.
    pub async fn step(&mut self, batch: &Batch, loss: impl FnOnce(&Tracked) -> Tensor<1>) -> Result<()> {
        let mut pass = match self.held.take() {
            Some(pass) if (pass.position, pass.outputs.logits.dims()[0]) == (batch.position, batch.len()) => {
                pass
            }
            _ => self.track(batch)?,
        };
        let loss = loss(&pass);
        let mut gradients = loss.backward();
        pass.spent = true;
        self.cost.backward_passes += 1;

        let Adaptation { optimizer, lr, .. } = self.adaptation;
        let tuned = self.tuned.as_mut().ok_or_else(frozen)?;
        let gradient = tuned.gradient(&pass.weights, &mut gradients);
        let size = (gradient.clone() * gradient.clone()).sum();
        let checks = read(Tensor::cat(vec![loss.without_autodiff(), size], 0)).await?;
        if checks.iter().all(|value| value.is_finite()) {
            tuned.step(optimizer, lr, gradient);
            self.update.steps += 1;
            self.update.loss.get_or_insert(checks[0]);
        } else {
            self.cost.skipped_steps += 1;
        }
        Ok(())
    }

    /// Returns each adapted value to its source value where `chosen` says so.
    /// Gives, for each tensor, how many values were restored and how many it has.
    pub fn restore(&mut self, chosen: impl FnMut() -> bool) -> Vec<(usize, usize)> {
        self.held = None;
        self.tuned.as_mut().map_or(Vec::new(), |tuned| tuned.restore(chosen))
    }

    /// What happened since the last call. Measuring the drift costs a read-back.
    pub async fn take_update(&mut self, with_drift: bool) -> Result<Update> {
        let mut update = std::mem::take(&mut self.update);
        if let Some(tuned) = self.tuned.as_ref().filter(|_| with_drift) {
            update.drift = tuned.drift().await?;
        }
        Ok(update)
    }

    /// The adapted tensors.
    pub async fn checkpoint(&self) -> Result<crate::model::Checkpoint> {
        match &self.tuned {
            Some(tuned) => tuned.checkpoint().await,
            None => Ok(Default::default()),
        }
    }

    pub async fn save(&self) -> Result<SavedLearner> {
        let weights = match &self.tuned {
            Some(tuned) => Some(tuned.save().await?),
            None => None,
        };
        Ok(SavedLearner { weights, cost: self.cost, update: self.update.clone() })
    }

    pub fn load(&mut self, saved: SavedLearner) -> Result<()> {
        if let (Some(tuned), Some(weights)) = (&mut self.tuned, saved.weights) {
            tuned.load(weights)?;
        }
        (self.cost, self.update) = (saved.cost, saved.update);
        Ok(())
    }

    fn track(&mut self, batch: &Batch) -> Result<Tracked> {
        self.held = None;
        let weights = self.tuned.as_ref().ok_or_else(frozen)?.tracked_weights();
        let outputs = self.forward(weights.clone(), batch)?;
        Ok(Tracked { outputs, model: self.model.clone(), weights, position: batch.position, spent: false })
    }

    fn forward(&mut self, weights: Weights, batch: &Batch) -> Result<Outputs> {
        self.cost.forward_passes += 1;
        let stored_share = self.adaptation.stored_stats;
        let features = if self.encoder_is_frozen() {
            batch.source_features(&self.model, stored_share)?
        } else {
            self.model.network.encode(&mut Pass::new(&weights, stored_share), &batch.inputs)?
        };
        Ok(Outputs { logits: self.model.network.head(&weights, features.clone()), features })
    }
}

fn frozen() -> Error {
    Error::Usage("this method takes a step, but has no `params` setting".into())
}
