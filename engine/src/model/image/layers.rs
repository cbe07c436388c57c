//! The layers that the image networks share.

use burn::tensor::Tensor;

use crate::Result;
use crate::kernel::{Convolution, Epilogue, Moments, Norm, batch_norm};
use crate::model::loader::Loader;
use crate::model::weights::ParamRef;
use crate::model::{BatchStatistics, Pass, Role};

pub(super) struct Conv {
    kernel: ParamRef<4>,
    convolution: Convolution,
    pub outputs: usize,
}

impl Conv {
    /// Loads a convolution. Its width, and the groups of a 3×3 kernel, are read off the tensor.
    pub fn load(loader: &mut Loader, name: &str, inputs: usize, side: usize, stride: usize) -> Result<Self> {
        let [outputs, group_inputs, _, _] = loader.weight_shape(name)?;
        let name = format!("{name}.weight");
        let groups = if side == 3 && inputs.is_multiple_of(group_inputs) { inputs / group_inputs } else { 1 };
        if !outputs.is_multiple_of(groups) {
            refuse!("tensor `{name}` has {outputs} outputs, which {groups} groups can't share");
        }
        let kernel = loader.take(&name, [outputs, inputs / groups, side, side], Role::Body)?;
        Ok(Self { kernel, convolution: Convolution::new(stride, loader.compute.operands()), outputs })
    }

    /// Maps `[batch, height, width, in]` to `[batch, height / stride, width / stride, out]`.
    pub fn forward(&self, pass: &Pass, x: Tensor<4>) -> Tensor<4> {
        self.convolution.apply(x, self.kernel.of(pass.weights), None)
    }

    /// Does the same, and adds a shortcut of the output's shape.
    pub fn forward_onto(&self, pass: &Pass, x: Tensor<4>, shortcut: Tensor<4>) -> Tensor<4> {
        self.convolution.apply(x, self.kernel.of(pass.weights), Some(shortcut))
    }
}

pub(super) struct BatchNorm {
    scale: ParamRef<1>,
    shift: ParamRef<1>,
    running_mean: ParamRef<1>,
    running_var: ParamRef<1>,
}

impl BatchNorm {
    pub fn load(loader: &mut Loader, name: &str, width: usize, role: Role) -> Result<Self> {
        let mut vector = |part, role| loader.take(&format!("{name}.{part}"), [width], role);
        Ok(Self {
            scale: vector("weight", role)?,
            shift: vector("bias", role)?,
            running_mean: vector("running_mean", Role::Statistic)?,
            running_var: vector("running_var", Role::Statistic)?,
        })
    }

    /// Normalises `[batch, height, width, channels]`, and records the statistics in the pass.
    pub fn forward(&self, pass: &mut Pass, x: Tensor<4>, epilogue: Epilogue) -> Tensor<4> {
        let (weights, [batch, height, width, _]) = (pass.weights, x.dims());
        let blends = pass.batch_statistics.len() < pass.blending_layers;
        let norm = Norm {
            scale: self.scale.of(weights),
            shift: self.shift.of(weights),
            running: Moments { mean: self.running_mean.of(weights), variance: self.running_var.of(weights) },
            stored_share: if blends { pass.stored_share } else { 1.0 },
        };
        let (output, moments) = batch_norm(x, norm, epilogue);
        let ids = [self.running_mean.id, self.running_var.id];
        pass.batch_statistics.push(BatchStatistics { ids, moments, count: batch * height * width });
        output
    }
}
