//! The CIFAR ResNets of He et al. (2016). Depth, widths and shortcuts are read off the tensors.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use driftwise_protocol::{Image, Input, Modality};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::weights::{Linear, Loader, Slot};
use super::{Checkpoint, Model, Network, Pass, Role, Weights, numbered_classes};
use crate::compute::{floats, indices};
use crate::kernel::{Moments, Norm, conv_norm};
use crate::random::{Purpose, generator};
use crate::{Compute, Error, Result};

const STAGES: usize = 3;

/// What an image model's tensors do not say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImageCard {
    pub classes: Vec<String>,
    /// The side of the square images that it was trained on.
    pub side: usize,
    /// For each channel, on pixels from 0 to 1.
    pub mean: Vec<f32>,
    pub deviation: Vec<f32>,
}

impl ImageCard {
    /// The settings of the two public collections of CIFAR ResNets, which differ in their head's name.
    pub fn by_convention(head: &str, classes: usize) -> (Self, String) {
        let (publisher, mean, deviation) = match (head, classes) {
            ("linear", _) => {
                ("akamaster/pytorch_resnet_cifar10", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
            }
            (_, 100) => {
                ("chenyaofo/pytorch-cifar-models", [0.5070, 0.4865, 0.4409], [0.2673, 0.2564, 0.2761])
            }
            _ => ("chenyaofo/pytorch-cifar-models", [0.4914, 0.4822, 0.4465], [0.2023, 0.1994, 0.2010]),
        };
        let note = format!(
            "The weights state no input normalisation. That of {publisher} is used: mean {mean:?}, deviation {deviation:?}."
        );
        let classes = numbered_classes(classes);
        (Self { classes, side: 32, mean: mean.into(), deviation: deviation.into() }, note)
    }
}

struct ConvNorm {
    kernel: Slot<4>,
    stride: usize,
    scale: Slot<1>,
    shift: Slot<1>,
    mean: Slot<1>,
    variance: Slot<1>,
}

impl ConvNorm {
    fn load(loader: &mut Loader, conv: &str, norm: &str, shape: [usize; 4], stride: usize) -> Result<Self> {
        let kernel = loader.take(&format!("{conv}.weight"), shape, Role::Body)?;
        let mut vector = |name, role| loader.take(&format!("{norm}.{name}"), [shape[0]], role);
        Ok(Self {
            kernel,
            stride,
            scale: vector("weight", Role::Norm)?,
            shift: vector("bias", Role::Norm)?,
            mean: vector("running_mean", Role::Statistic)?,
            variance: vector("running_var", Role::Statistic)?,
        })
    }

    /// `[batch, in, height, width]` to `[batch, out, height / stride, width / stride]`
    fn forward(&self, pass: &mut Pass, x: Tensor<4>) -> Tensor<4> {
        let weights = pass.weights;
        let norm = Norm {
            scale: self.scale.of(weights),
            shift: self.shift.of(weights),
            stored: Moments { mean: self.mean.of(weights), variance: self.variance.of(weights) },
            stored_share: pass.stored_share,
        };
        let (output, moments) = conv_norm(x, self.kernel.of(weights), self.stride, norm);
        pass.used.push(([self.mean.id, self.variance.id], moments));
        output
    }
}

enum Shortcut {
    Identity,
    /// The paper's option A: every second pixel, with this many zero channels on each side.
    Subsample(usize),
    /// Option B: a 1×1 convolution.
    Project(ConvNorm),
}

struct Block {
    first: ConvNorm,
    second: ConvNorm,
    shortcut: Shortcut,
}

impl Block {
    /// Also gives the block's output width.
    fn load(loader: &mut Loader, name: &str, inputs: usize, stride: usize) -> Result<(Self, usize)> {
        let part = |part: &str| format!("{name}.{part}");
        let [width, ..] = loader.shape::<4>(&part("conv1.weight"))?;
        let first = ConvNorm::load(loader, &part("conv1"), &part("bn1"), [width, inputs, 3, 3], stride)?;
        let second = ConvNorm::load(loader, &part("conv2"), &part("bn2"), [width, width, 3, 3], 1)?;
        let shortcut = if loader.has(&part("downsample.0.weight")) {
            let (conv, norm) = (part("downsample.0"), part("downsample.1"));
            Shortcut::Project(ConvNorm::load(loader, &conv, &norm, [width, inputs, 1, 1], stride)?)
        } else if stride == 1 && width == inputs {
            Shortcut::Identity
        } else if stride == 2 && width > inputs && (width - inputs).is_multiple_of(2) {
            Shortcut::Subsample((width - inputs) / 2)
        } else {
            return Err(Error::Model(format!(
                "block `{name}` goes from {inputs} to {width} channels with no `downsample`"
            )));
        };
        Ok((Self { first, second, shortcut }, width))
    }

    /// `[batch, in, height, width]` to `[batch, out, height / stride, width / stride]`
    fn forward(&self, pass: &mut Pass, x: Tensor<4>, device: &Device) -> Tensor<4> {
        let hidden = relu(self.first.forward(pass, x.clone()));
        let residual = self.second.forward(pass, hidden);
        let shortcut = match &self.shortcut {
            Shortcut::Identity => x,
            Shortcut::Project(projection) => projection.forward(pass, x),
            Shortcut::Subsample(padding) => {
                let [batch, _, height, width] = x.dims();
                let every_second = |side| indices((0..side).step_by(2), device);
                let x = x.select(2, every_second(height)).select(3, every_second(width));
                let zeros = Tensor::zeros([batch, *padding, height.div_ceil(2), width.div_ceil(2)], device);
                Tensor::cat(vec![zeros.clone(), x, zeros], 1)
            }
        };
        relu(residual + shortcut)
    }
}

struct ResNet {
    card: ImageCard,
    device: Device,
    stem: ConvNorm,
    blocks: Vec<Block>,
    head: Linear,
}

impl ResNet {
    fn image<'a>(&self, input: &'a Input) -> Result<&'a Image> {
        let (side, channels) = (self.card.side, self.card.mean.len());
        let colour = |channels| if channels == 1 { "grey" } else { "colour" };
        match input {
            Input::Image(image) if (image.width, image.height, image.channels) == (side, side, channels) => {
                Ok(image)
            }
            Input::Image(image) => Err(Error::Model(format!(
                "the model reads {side}×{side} {} images, but the data has {}×{} {} ones",
                colour(channels),
                image.width,
                image.height,
                colour(image.channels),
            ))),
            Input::Text(_) => Err(super::wrong_modality(Modality::Image, Modality::Text)),
        }
    }

    /// Normalised pixels, `[batch, channels, side, side]`.
    fn pixels(&self, inputs: &[Input]) -> Result<Tensor<4>> {
        let ImageCard { side, mean, deviation, .. } = &self.card;
        let mut values = Vec::with_capacity(inputs.len() * mean.len() * side * side);
        for input in inputs {
            let image = self.image(input)?;
            for (channel, (mean, deviation)) in mean.iter().zip(deviation).enumerate() {
                let plane = image.pixels.iter().skip(channel).step_by(image.channels);
                values.extend(plane.map(|pixel| (f32::from(*pixel) / 255.0 - mean) / deviation));
            }
        }
        Ok(floats(values, [inputs.len(), mean.len(), *side, *side], &self.device))
    }
}

impl Network for ResNet {
    fn modality(&self) -> Modality {
        Modality::Image
    }

    fn check(&self, input: &Input) -> Result<()> {
        self.image(input).map(drop)
    }

    fn encode(&self, pass: &mut Pass, inputs: &[Input]) -> Result<Tensor<2>> {
        let mut x = relu(self.stem.forward(pass, self.pixels(inputs)?));
        for block in &self.blocks {
            x = block.forward(pass, x, &self.device);
        }
        let [batch, channels, height, width] = x.dims();
        Ok(x.reshape([batch, channels, height * width]).mean_dim(2).reshape([batch, channels]))
    }

    fn head(&self, weights: &Weights, features: Tensor<2>) -> Tensor<2> {
        self.head.forward(weights, features)
    }
}

impl Model {
    #[doc(hidden)]
    pub fn resnet(mut checkpoint: Checkpoint, compute: &Compute) -> Result<Self> {
        let card: Option<ImageCard> = checkpoint.card()?;
        checkpoint.rename(|name| {
            let name = name.trim_start_matches("module.").trim_start_matches("model.");
            (!name.ends_with("num_batches_tracked")).then(|| name.to_owned())
        });
        let mut loader = Loader::new(checkpoint, compute);
        let [mut width, channels, ..] = loader.shape::<4>("conv1.weight")?;
        let stem = ConvNorm::load(&mut loader, "conv1", "bn1", [width, channels, 3, 3], 1)?;
        let mut blocks = Vec::new();
        for stage in 1..=STAGES {
            for index in 0.. {
                let name = format!("layer{stage}.{index}");
                if index > 0 && !loader.has(&format!("{name}.conv1.weight")) {
                    break;
                }
                let stride = if stage > 1 && index == 0 { 2 } else { 1 };
                let block;
                (block, width) = Block::load(&mut loader, &name, width, stride)?;
                blocks.push(block);
            }
        }
        let head_name = if loader.has("fc.weight") { "fc" } else { "linear" };
        let [classes, _] = loader.shape(&format!("{head_name}.weight"))?;
        let head = loader.linear(head_name, width, classes, Role::Head)?;

        let (card, notes) = card.map(|card| (card, Vec::new())).unwrap_or_else(|| {
            let (card, note) = ImageCard::by_convention(head_name, classes);
            (card, vec![note])
        });
        if [card.mean.len(), card.deviation.len(), card.classes.len()] != [channels, channels, classes] {
            return Err(Error::Model(format!(
                "the tensors have {channels} input channels and {classes} classes, which the file's metadata does not describe"
            )));
        }
        let classes = card.classes.clone();
        let network = ResNet { card, device: compute.device.clone(), stem, blocks, head };
        Self::assemble(network, loader, classes, notes)
    }
}

/// The size of a new ResNet, which has `6 × blocks + 2` layers.
#[derive(Clone, Copy)]
pub struct ResNetShape {
    pub blocks: usize,
    /// The first stage's channels. Each later stage doubles them.
    pub width: usize,
}

impl ResNetShape {
    /// Untrained weights, with He's initialisation.
    pub fn initialise(self, card: &ImageCard, seed: u64) -> Checkpoint {
        let mut random = generator(seed, Purpose::Initialise, 0);
        let mut checkpoint = Checkpoint::default();
        let mut conv_norm = |prefix: &str, number: usize, inputs: usize, outputs: usize| {
            let spread = (2.0 / (9 * inputs) as f32).sqrt();
            checkpoint.insert(format!("{prefix}conv{number}.weight"), &[outputs, inputs, 3, 3], || {
                spread * random.sample::<f32, _>(StandardNormal)
            });
            for (name, value) in [("weight", 1.0), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)]
            {
                checkpoint.insert(format!("{prefix}bn{number}.{name}"), &[outputs], || value);
            }
        };
        conv_norm("", 1, card.mean.len(), self.width);
        let mut inputs = self.width;
        for stage in 0..STAGES {
            for block in 0..self.blocks {
                let (prefix, width) = (format!("layer{}.{block}.", stage + 1), self.width << stage);
                conv_norm(&prefix, 1, inputs, width);
                conv_norm(&prefix, 2, width, width);
                inputs = width;
            }
        }
        let bound = (inputs as f32).sqrt().recip();
        let classes = card.classes.len();
        checkpoint.insert("linear.weight".into(), &[classes, inputs], || random.random_range(-bound..bound));
        checkpoint.insert("linear.bias".into(), &[classes], || 0.0);
        checkpoint.set_card(card);
        checkpoint
    }
}
