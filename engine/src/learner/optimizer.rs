//! Adam and SGD with PyTorch's defaults, on flat vectors.
//!
//! burn's optimisers step each tensor of a `Module` apart. Adaptation has dozens of tiny tensors,
//! so joining them saves hundreds of kernel launches a step, and the state is easy to save.

use burn::tensor::Tensor;
use serde::Deserialize;

use crate::kernel::{AdamStep, adam};

const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
const MOMENTUM: f32 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Optimizer {
    Adam,
    /// With momentum 0.9.
    Sgd,
    /// SGD with Nesterov's momentum, 0.9.
    Nesterov,
}

/// Empty until the first step. Then Adam's two averages, or SGD's one.
#[derive(Default)]
pub(super) struct Averages {
    pub steps: i32,
    pub vectors: Vec<Tensor<1>>,
}

impl Optimizer {
    pub const NAMES: [&str; 3] = ["adam", "sgd", "nesterov"];

    /// The values after one step.
    pub(super) fn step(
        self,
        values: Tensor<1>,
        averages: &mut Averages,
        gradient: Tensor<1>,
        rate: f32,
    ) -> Tensor<1> {
        averages.steps += 1;
        let mut vectors = std::mem::take(&mut averages.vectors).into_iter();
        let mut previous = || vectors.next().unwrap_or_else(|| gradient.zeros_like());
        if self == Self::Adam {
            let unbias = BETAS.map(|beta| 1.0 / (1.0 - beta.powi(averages.steps)));
            let step = AdamStep { betas: BETAS, epsilon: EPSILON, unbias, rate };
            let [values, mean, square] = adam([values, previous(), previous()], gradient, step);
            averages.vectors = vec![mean, square];
            return values;
        }
        let velocity = previous() * MOMENTUM + gradient.clone();
        averages.vectors = vec![velocity.clone()];
        values - if self == Self::Nesterov { gradient + velocity * MOMENTUM } else { velocity } * rate
    }
}
