//! Wide ResNets (Zagoruyko and Komodakis 2016), under RobustBench's tensor names.

use burn::tensor::Tensor;

use super::layers::{BatchNorm, Conv};
use super::{Backbone, Loaded, stages};
use crate::kernel::Epilogue;
use crate::model::loader::Loader;
use crate::model::{Pass, Role};
use crate::{Error, Result};

/// A pre-activation block, which normalises and activates before each convolution.
struct Block {
    first: (BatchNorm, Conv),
    second: (BatchNorm, Conv),
    projection: Option<Conv>,
}

fn block_name(stage: usize, index: usize) -> String {
    format!("block{}.layer.{index}", stage + 1)
}

impl Block {
    /// Loads a block, and updates `width` from its input width to its output width.
    fn load(loader: &mut Loader, stage: usize, index: usize, width: &mut usize) -> Result<Self> {
        let (name, inputs) = (block_name(stage, index), *width);
        let stride = if stage > 0 && index == 0 { 2 } else { 1 };
        let mut half = |number: usize, stride| {
            let norm = BatchNorm::load(loader, &format!("{name}.bn{number}"), *width, Role::Norm)?;
            let conv = Conv::load(loader, &format!("{name}.conv{number}"), *width, 3, stride)?;
            *width = conv.outputs;
            Ok::<_, Error>((norm, conv))
        };
        let (first, second) = (half(1, stride)?, half(2, 1)?);
        let projects = stride > 1 || *width != inputs;
        let projection = projects
            .then(|| Conv::load(loader, &format!("{name}.convShortcut"), inputs, 1, stride))
            .transpose()?;
        if projection.as_ref().is_some_and(|conv| conv.outputs != *width) {
            refuse!("tensor `{name}.convShortcut.weight` must have {width} outputs");
        }
        Ok(Self { first, second, projection })
    }

    /// Maps `[batch, height, width, in]` to `[batch, height / stride, width / stride, out]`.
    fn forward(&self, pass: &mut Pass, x: Tensor<4>) -> Tensor<4> {
        let active = self.first.0.forward(pass, x.clone(), Epilogue::Relu);
        let hidden = self.first.1.forward(pass, active.clone());
        let hidden = self.second.0.forward(pass, hidden, Epilogue::Relu);
        let shortcut = self.projection.as_ref().map_or(x, |conv| conv.forward(pass, active));
        self.second.1.forward_onto(pass, hidden, shortcut)
    }
}

struct WideResNet {
    stem: Conv,
    stages: Vec<Vec<Block>>,
    last: BatchNorm,
}

pub(super) fn load(loader: &mut Loader, channels: usize) -> Result<Loaded> {
    let stem = Conv::load(loader, "conv1", channels, 3, 1)?;
    let mut width = stem.outputs;
    let stages =
        stages(loader, block_name, |loader, stage, index| Block::load(loader, stage, index, &mut width))?;
    let last = BatchNorm::load(loader, "bn1", width, Role::Norm)?;
    Ok((Box::new(WideResNet { stem, stages, last }), width))
}

impl Backbone for WideResNet {
    /// Maps `[batch, side, side, channels]` to `[batch, smaller side, smaller side, width]`.
    fn forward(&self, pass: &mut Pass, pixels: Tensor<4>) -> Tensor<4> {
        let mut x = self.stem.forward(pass, pixels);
        for stage in &self.stages {
            x = stage.iter().fold(x, |x, block| block.forward(pass, x));
            x = pass.drop_out(x);
        }
        self.last.forward(pass, x, Epilogue::Relu)
    }
}
