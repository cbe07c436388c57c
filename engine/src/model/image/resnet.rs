//! ResNets (He et al. 2016) and ResNeXts (Xie et al. 2017), for CIFAR and for ImageNet.
//! Depth, widths, groups and shortcuts are read off the tensors.

use burn::tensor::Tensor;

use super::layers::{BatchNorm, Conv};
use super::naming::{Naming, Pair};
use super::{Backbone, Loaded, stages};
use crate::compute::floats;
use crate::kernel::{Convolution, Epilogue, max_pool};
use crate::model::loader::Loader;
use crate::model::{Pass, Role};
use crate::{Error, Result};

struct ConvNorm(Conv, BatchNorm);

impl ConvNorm {
    /// Maps `[batch, height, width, in]` to `[batch, height / stride, width / stride, out]`.
    fn forward(&self, pass: &mut Pass, x: Tensor<4>, epilogue: Epilogue) -> Tensor<4> {
        let x = self.0.forward(pass, x);
        self.1.forward(pass, x, epilogue)
    }
}

enum Shortcut {
    Identity,
    /// The paper's option A, which subsamples by 2 and pads the channels, done by a fixed 1×1 kernel.
    Subsample(Convolution, Box<Tensor<4>>),
    /// The paper's option B, a 1×1 convolution.
    Project(ConvNorm),
}

struct Block {
    /// The two layers of a basic block, or the three of a bottleneck.
    layers: Vec<ConvNorm>,
    shortcut: Shortcut,
}

/// The settings that all of a network's blocks share.
struct Plan<'a> {
    naming: &'a Naming,
    is_bottleneck: bool,
    /// The names of the projection shortcut, or `None` under option A.
    shortcut: Option<Pair>,
}

impl Block {
    /// Loads a block, and updates `width` from its input width to its output width.
    fn load(loader: &mut Loader, plan: &Plan, stage: usize, index: usize, width: &mut usize) -> Result<Self> {
        let name = (plan.naming.block)(stage, index);
        let stride = if stage > 0 && index == 0 { 2 } else { 1 };
        let role = if stage < 3 { Role::Norm } else { Role::TopNorm };
        let mut load = |[conv, norm]: Pair, inputs, side, stride| {
            let conv = Conv::load(loader, &format!("{name}.{conv}"), inputs, side, stride)?;
            let norm = BatchNorm::load(loader, &format!("{name}.{norm}"), conv.outputs, role)?;
            Ok::<_, Error>(ConvNorm(conv, norm))
        };
        let shapes: &[_] =
            if plan.is_bottleneck { &[(1, 1), (3, stride), (1, 1)] } else { &[(3, stride), (3, 1)] };
        let (inputs, mut layers) = (*width, Vec::new());
        for (pair, (side, stride)) in plan.naming.layers.into_iter().zip(shapes) {
            let layer = load(pair, *width, *side, *stride)?;
            *width = layer.0.outputs;
            layers.push(layer);
        }
        let (shortcut, outputs) = match plan.shortcut {
            _ if stride == 1 && *width == inputs => (Shortcut::Identity, inputs),
            None if stride == 2 && *width > inputs => {
                let padding = (*width - inputs) / 2;
                let shape = [inputs + 2 * padding, inputs, 1, 1];
                let ones =
                    (0..shape[0] * inputs).map(|place| f32::from(place / inputs == place % inputs + padding));
                let kernel = floats(ones.collect(), shape, &loader.compute.device);
                (
                    Shortcut::Subsample(Convolution::new(2, loader.compute.operands()), Box::new(kernel)),
                    shape[0],
                )
            }
            pair => {
                let projection = load(pair.unwrap_or(plan.naming.shortcuts[0]), inputs, 1, stride)?;
                let outputs = projection.0.outputs;
                (Shortcut::Project(projection), outputs)
            }
        };
        if outputs != *width {
            refuse!("block `{name}` gives {width} channels, and its shortcut {outputs}");
        }
        Ok(Self { layers, shortcut })
    }

    /// Maps `[batch, height, width, in]` to `[batch, height / stride, width / stride, out]`.
    fn forward(&self, pass: &mut Pass, x: Tensor<4>) -> Tensor<4> {
        let last = self.layers.len() - 1;
        let hidden = self.layers[..last]
            .iter()
            .fold(x.clone(), |hidden, layer| layer.forward(pass, hidden, Epilogue::Relu));
        let shortcut = match &self.shortcut {
            Shortcut::Identity => x,
            Shortcut::Project(projection) => projection.forward(pass, x, Epilogue::Nothing),
            Shortcut::Subsample(convolution, kernel) => convolution.apply(x, Tensor::clone(kernel), None),
        };
        self.layers[last].forward(pass, hidden, Epilogue::AddRelu(&shortcut))
    }
}

struct ResNet {
    stem: ConvNorm,
    /// Whether a max-pool follows the stem, as in ImageNet ResNets.
    pools: bool,
    stages: Vec<Vec<Block>>,
}

pub(super) fn load(loader: &mut Loader, naming: &Naming, channels: usize, max_pool: bool) -> Result<Loaded> {
    let [conv, norm] = naming.stem;
    let is_large = loader.weight_shape::<4>(conv)?[3] > 3;
    let (side, stride) = if is_large { (7, 2) } else { (3, 1) };
    let conv = Conv::load(loader, conv, channels, side, stride)?;
    let mut width = conv.outputs;
    let stem = ConvNorm(conv, BatchNorm::load(loader, norm, width, Role::Norm)?);

    let leads_with = |pair: &Pair| {
        (0..3).any(|stage| {
            pair.iter().any(|part| loader.has_part(&format!("{}.{part}", (naming.block)(stage, 0))))
        })
    };
    let shortcut =
        naming.shortcuts.iter().copied().find(leads_with).or(is_large.then_some(naming.shortcuts[0]));
    let plan = Plan { naming, is_bottleneck: leads_with(&naming.layers[2]), shortcut };
    let stages = stages(loader, naming.block, |loader, stage, index| {
        Block::load(loader, &plan, stage, index, &mut width)
    })?;
    Ok((Box::new(ResNet { stem, pools: is_large || max_pool, stages }), width))
}

impl Backbone for ResNet {
    /// Maps `[batch, side, side, channels]` to `[batch, smaller side, smaller side, width]`.
    fn forward(&self, pass: &mut Pass, pixels: Tensor<4>) -> Tensor<4> {
        let mut x = self.stem.forward(pass, pixels, Epilogue::Relu);
        if self.pools {
            x = max_pool(x);
        }
        for stage in &self.stages {
            x = stage.iter().fold(x, |x, block| block.forward(pass, x));
            x = pass.drop_out(x);
        }
        x
    }
}
