//! Adam and SGD with PyTorch's defaults, on one flat vector.
//!
//! burn's optimisers step each tensor of a `Module` apart. Adaptation has dozens of tiny tensors,
//! so one vector saves hundreds of kernel launches a step, and its state is easy to save.

use burn::tensor::Tensor;
use serde::Deserialize;

const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.999;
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

    /// What to subtract from the weights, before the learning rate.
    pub(super) fn direction(self, averages: &mut Averages, gradient: Tensor<1>) -> Tensor<1> {
        averages.steps += 1;
        let mut previous = std::mem::take(&mut averages.vectors).into_iter();
        let mut decayed =
            |rate: f32| previous.next().map_or_else(|| gradient.zeros_like(), |vector| vector * rate);
        if self == Self::Adam {
            let mean = decayed(BETA_1) + gradient.clone() * (1.0 - BETA_1);
            let square = decayed(BETA_2) + gradient.clone() * gradient.clone() * (1.0 - BETA_2);
            averages.vectors = vec![mean.clone(), square.clone()];
            let unbiased = |average: Tensor<1>, beta: f32| average / (1.0 - beta.powi(averages.steps));
            return unbiased(mean, BETA_1) / (unbiased(square, BETA_2).sqrt() + EPSILON);
        }
        let velocity = decayed(MOMENTUM) + gradient.clone();
        averages.vectors = vec![velocity.clone()];
        if self == Self::Nesterov { gradient + velocity * MOMENTUM } else { velocity }
    }
}
