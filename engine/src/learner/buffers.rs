//! Tensors that a method keeps in its state, on the device: an EMA teacher, BatchNorm's statistics, or any other.

use std::cell::RefCell;

use burn::tensor::Tensor;

use super::Learner;
use crate::Result;
use crate::compute::read;
use crate::model::{BatchStatistics, Weights};

/// A vector that is empty until it is set. A state skips it in serde and lists it in `Method::buffers`.
#[derive(Default)]
pub(crate) struct Buffer(RefCell<Option<Tensor<1>>>);

impl Buffer {
    pub fn get(&self) -> Option<Tensor<1>> {
        self.0.borrow().clone()
    }

    pub fn set(&self, vector: Tensor<1>) {
        self.0.replace(Some(vector));
    }

    /// Returns it as long as `fill`, whose values stand in for those it lacks. θ grows as new tokens come.
    pub fn padded(&self, fill: Tensor<1>) -> Tensor<1> {
        let Some(own) = self.get() else { return fill };
        let ([known], [needed]) = (own.dims(), fill.dims());
        if known < needed { Tensor::cat(vec![own, fill.narrow(0, known, needed - known)], 0) } else { own }
    }
}

/// An exponential moving average of θ, which starts at θ₀.
#[derive(Default)]
pub(crate) struct Ema(pub Buffer);

impl Ema {
    /// Returns the model's weights with the average in place of θ.
    pub fn weights(&self, learner: &mut Learner) -> Result<Weights> {
        let trainable = learner.trainable()?;
        Ok(trainable.weights_with(self.0.padded(trainable.source())))
    }

    /// Sets ema ← (1 − share)·ema + share·θ.
    pub fn update(&self, learner: &mut Learner, share: f32) -> Result<()> {
        let trainable = learner.trainable()?;
        let ema = self.0.padded(trainable.source());
        self.0.set(ema.clone() + (trainable.values() - ema) * share);
        Ok(())
    }
}

/// Every BatchNorm's `running_mean` and `running_var`, once a method has moved them.
#[derive(Default)]
pub(crate) struct RunningStatistics(pub Buffer);

impl RunningStatistics {
    /// Moves them toward a pass's statistics as PyTorch does, unless those are not finite.
    pub async fn update(
        &self,
        learner: &mut Learner,
        batch: &[BatchStatistics],
        momentum: f32,
    ) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let mut weights = learner.weights().clone();
        for BatchStatistics { ids, moments, count } in batch.iter().cloned() {
            let unbiased = moments.variance.without_autodiff() * (count as f32 / (count - 1).max(1) as f32);
            for (id, own) in ids.into_iter().zip([moments.mean.without_autodiff(), unbiased]) {
                weights.set(id, weights.flat(id) * (1.0 - momentum) + own * momentum);
            }
        }
        let statistics = weights.joined(&learner.model().layout.statistics());
        if read(statistics.clone().sum()).await?[0].is_finite() {
            self.0.set(statistics);
        }
        self.attach(learner)
    }

    /// Makes the learner's passes use them in place of the source model's.
    pub fn attach(&self, learner: &mut Learner) -> Result<()> {
        self.0.get().map_or(Ok(()), |statistics| {
            learner.trainable().map(|trainable| trainable.set_statistics(statistics))
        })
    }
}
