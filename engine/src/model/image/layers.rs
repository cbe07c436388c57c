//! The layers that the image networks share.

use burn::tensor::Tensor;

use crate::kernel::{Moments, Norm, Then, batch_norm, convolve};
use crate::model::loader::Loader;
use crate::model::weights::ParamRef;
use crate::model::{BatchStatistics, Pass, Role};
use crate::{Error, Result};

pub(super) struct Conv {
    kernel: ParamRef<4>,
    stride: usize,
    pub outputs: usize,
}

impl Conv {
    /// The width, and the groups of a 3×3 kernel, are read off the tensor.
    pub fn load(loader: &mut Loader, name: &str, inputs: usize, side: usize, stride: usize) -> Result<Self> {
        let name = format!("{name}.weight");
        let [outputs, group_inputs, ..] = loader.shape::<4>(&name)?;
        let groups = if side == 3 && inputs.is_multiple_of(group_inputs) { inputs / group_inputs } else { 1 };
        if !outputs.is_multiple_of(groups) {
            return Err(Error::Model(format!(
                "tensor `{name}` has {outputs} outputs, which {groups} groups can't share"
            )));
        }
        Ok(Self {
            kernel: loader.take(&name, [outputs, inputs / groups, side, side], Role::Body)?,
            stride,
            outputs,
        })
    }

    /// `[batch, height, width, in]` to `[batch, height / stride, width / stride, out]`
    pub fn forward(&self, pass: &Pass, x: Tensor<4>) -> Tensor<4> {
        convolve(x, self.kernel.of(pass.weights), self.stride)
    }
}

pub(super) struct BatchNorm {
    scale: ParamRef<1>,
    shift: ParamRef<1>,
    mean: ParamRef<1>,
    variance: ParamRef<1>,
}

impl BatchNorm {
    pub fn load(loader: &mut Loader, name: &str, width: usize, role: Role) -> Result<Self> {
        let mut vector = |part, role| loader.take(&format!("{name}.{part}"), [width], role);
        Ok(Self {
            scale: vector("weight", role)?,
            shift: vector("bias", role)?,
            mean: vector("running_mean", Role::Statistic)?,
            variance: vector("running_var", Role::Statistic)?,
        })
    }

    /// `[batch, height, width, channels]` to the same
    pub fn forward(&self, pass: &mut Pass, x: Tensor<4>, then: Then) -> Tensor<4> {
        let (weights, [batch, height, width, _]) = (pass.weights, x.dims());
        let norm = Norm {
            scale: self.scale.of(weights),
            shift: self.shift.of(weights),
            stored: Moments { mean: self.mean.of(weights), variance: self.variance.of(weights) },
            stored_share: if pass.batch_statistics.len() < pass.blending_layers {
                pass.stored_share
            } else {
                1.0
            },
        };
        let (output, moments) = batch_norm(x, norm, then);
        pass.batch_statistics.push(BatchStatistics {
            ids: [self.mean.id, self.variance.id],
            moments,
            count: batch * height * width,
        });
        output
    }
}
