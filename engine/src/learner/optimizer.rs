//! Adam and SGD with PyTorch's defaults, on flat vectors.
//!
//! burn's optimisers step each tensor of a `Module` apart. Adaptation has dozens of tiny tensors,
//! so joining them saves hundreds of kernel launches a step, and the state is easy to save.
//! Their defaults also differ from PyTorch's, and they would step all 192M values of XLM-R's embedding matrix.

use burn::tensor::Tensor;
use driftwise_protocol::Optimizer;

use crate::kernel::{AdamStep, adam};

const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
const MOMENTUM: f32 = 0.9;

/// An optimiser's state for one vector of parameters.
#[derive(Default)]
pub(super) struct OptimizerState {
    pub steps: i32,
    /// Adam's two moving averages, or SGD's momentum. It is empty until the first step.
    pub vectors: Vec<Tensor<1>>,
}

impl OptimizerState {
    /// Returns the values after one step.
    pub fn step(
        &mut self,
        optimizer: Optimizer,
        values: Tensor<1>,
        gradient: Tensor<1>,
        learning_rate: f32,
    ) -> Tensor<1> {
        self.steps += 1;
        let mut vectors = std::mem::take(&mut self.vectors).into_iter();
        let mut previous = || vectors.next().unwrap_or_else(|| gradient.zeros_like());
        if optimizer == Optimizer::Adam {
            let unbias = BETAS.map(|beta| 1.0 / (1.0 - beta.powi(self.steps)));
            let step = AdamStep { betas: BETAS, epsilon: EPSILON, unbias, rate: learning_rate };
            let [values, mean, square] = adam([values, previous(), previous()], gradient, step);
            self.vectors = vec![mean, square];
            return values;
        }
        let velocity = previous() * MOMENTUM + gradient.clone();
        self.vectors = vec![velocity.clone()];
        values
            - if optimizer == Optimizer::Nesterov { gradient + velocity * MOMENTUM } else { velocity }
                * learning_rate
    }
}
