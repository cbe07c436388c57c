//! The layers that image and text networks share.

use burn::tensor::Tensor;

use super::loader::Loader;
use super::weights::{ParamRef, Role, Weights};
use crate::Result;
use crate::kernel::{Precision, add_layer_norm, linear};

/// A linear layer, with its weight `[out, in]` as PyTorch stores it.
pub(super) struct Linear {
    weight: ParamRef<2>,
    bias: ParamRef<1>,
    pub precision: Precision,
}

impl Linear {
    /// Maps `[rows, in]` to `[rows, out]`.
    pub fn forward(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        // A model that is limited to some classes has fewer rows in its output layer than were loaded.
        let bias = weights.flat(self.bias.id);
        let weight = weights.flat(self.weight.id).reshape([bias.dims()[0], self.weight.shape[1]]);
        linear(x, weight, Some(bias), self.precision)
    }
}

pub(super) struct LayerNorm {
    scale: ParamRef<1>,
    shift: ParamRef<1>,
    epsilon: f32,
}

impl LayerNorm {
    /// Normalises the sum of two `[tokens, hidden]` tensors, and keeps that shape.
    pub fn forward(&self, weights: &Weights, (x, other): (Tensor<2>, Tensor<2>)) -> Tensor<2> {
        add_layer_norm([x, other], [self.scale.of(weights), self.shift.of(weights)], self.epsilon)
    }
}

impl Loader {
    pub fn linear(&mut self, name: &str, inputs: usize, outputs: usize, role: Role) -> Result<Linear> {
        Ok(Linear {
            weight: self.take(&format!("{name}.weight"), [outputs, inputs], role)?,
            bias: self.take(&format!("{name}.bias"), [outputs], role)?,
            // A head is too small to gain from less, and its logits are what is reported.
            precision: if role == Role::Head { Precision::Float32 } else { self.compute.operands() },
        })
    }

    pub fn layer_norm(&mut self, name: &str, width: usize, epsilon: f32) -> Result<LayerNorm> {
        let mut vector = |part| self.take(&format!("{name}.{part}"), [width], Role::Norm);
        Ok(LayerNorm { scale: vector("weight")?, shift: vector("bias")?, epsilon })
    }
}
