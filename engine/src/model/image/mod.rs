//! Image classifiers: input normalisation, a ResNet or a ViT, a mean pool and a linear head.

mod card;
mod layers;
mod naming;
mod resnet;
mod vit;
mod wide;

use burn::tensor::{Device, Tensor};
use driftwise_protocol::{Image, Input, Modality};

pub use card::{Attention, ImageCard};

use super::layers::Linear;
use super::loader::Loader;
use super::{Checkpoint, Model, Network, Pass, Role, Weights};
use crate::kernel::{Normalisation, mean_pool, pixels};
use crate::{Compute, Error, Result};
use driftwise_data::ImagePreprocessing;
use driftwise_data::picture::Picture;
use naming::{Family, Outline};

trait Backbone {
    /// Returns the number of transformer layers.
    fn layers(&self) -> usize {
        0
    }

    /// Maps `[batch, side, side, channels]` to a feature map, `[batch, smaller side, smaller side, width]`.
    fn forward(&self, pass: &mut Pass, pixels: Tensor<4>) -> Tensor<4>;
}

/// A backbone, with the width of its feature map.
type Loaded = (Box<dyn Backbone>, usize);

/// Loads three stages and any later ones, each with as many blocks as the weights have.
fn stages<B>(
    loader: &mut Loader,
    name: fn(usize, usize) -> String,
    mut load: impl FnMut(&mut Loader, usize, usize) -> Result<B>,
) -> Result<Vec<Vec<B>>> {
    let mut stages = Vec::new();
    while stages.len() < 3 || loader.has_part(&name(stages.len(), 0)) {
        let mut blocks = Vec::new();
        while blocks.is_empty() || loader.has_part(&name(stages.len(), blocks.len())) {
            blocks.push(load(loader, stages.len(), blocks.len())?);
        }
        stages.push(blocks);
    }
    Ok(stages)
}

struct Classifier {
    card: ImageCard,
    device: Device,
    backbone: Box<dyn Backbone>,
    head: Linear,
}

impl Classifier {
    fn shape(&self, batch: usize) -> [usize; 4] {
        [batch, self.card.side, self.card.side, self.card.mean.len()]
    }

    fn normalisation(&self) -> Normalisation<'_> {
        Normalisation { mean: &self.card.mean, deviation: &self.card.deviation }
    }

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
            _ => Err(super::wrong_modality(Modality::Image, Modality::Text)),
        }
    }
}

impl Network for Classifier {
    fn modality(&self) -> Modality {
        Modality::Image
    }

    fn image_preprocessing(&self) -> Option<ImagePreprocessing> {
        let default =
            ImagePreprocessing::new(self.card.side, self.card.mean.len()).with_bits(self.card.bit_depth);
        Some(self.card.resizing.into_iter().fold(default, ImagePreprocessing::with))
    }

    fn layers(&self) -> usize {
        self.backbone.layers()
    }

    fn check(&self, input: &Input) -> Result<()> {
        self.image(input).map(drop)
    }

    /// Encodes images, each `[side, side, channels]`, as `[batch, width]`.
    fn encode(&self, pass: &mut Pass, inputs: &[Input]) -> Result<Tensor<2>> {
        let images: Vec<_> =
            inputs.iter().map(|input| Ok(&*self.image(input)?.pixels)).collect::<Result<_>>()?;
        let x = pixels(&images, self.shape(images.len()), self.normalisation(), &self.device);
        Ok(mean_pool(self.backbone.forward(pass, x)))
    }

    /// Does the same for augmented images, whose values are no longer whole.
    fn encode_pictures(&self, pass: &mut Pass, pictures: &[Picture]) -> Result<Tensor<2>> {
        let images: Vec<_> = pictures.iter().map(|picture| &*picture.values).collect();
        let x = self.normalisation().apply(&images, self.shape(images.len()), &self.device);
        Ok(mean_pool(self.backbone.forward(pass, x)))
    }

    /// Maps `[batch, width]` to `[batch, classes]`.
    fn head(&self, weights: &Weights, features: Tensor<2>) -> Tensor<2> {
        self.head.forward(weights, features)
    }
}

impl Model {
    #[doc(hidden)]
    pub fn image(mut checkpoint: Checkpoint, compute: &Compute) -> Result<Self> {
        let usual = ImageCard::by_convention(&mut checkpoint, None)?;
        let (card, note) = checkpoint.card()?.map_or(usual, |card| (card, None));
        checkpoint.tensors.retain(|name, _| !card::BUFFERS.as_flattened().contains(&name.as_str()));

        let Outline { family, head, classes, channels, .. } = Outline::of(&checkpoint)?;
        if !card.fits(channels, classes) {
            let ImageCard { classes: named, side, mean, deviation, .. } = card;
            refuse!(
                "the tensors have {channels} input channels and {classes} classes, which do not go with {} class names, \
                 a side of {side}, the mean {mean:?} and the deviation {deviation:?}; correct the model's metadata, or the flags that stand for it",
                named.len()
            );
        }
        checkpoint.notes = note.into_iter().chain(checkpoint.notes).collect();
        let mut loader = Loader::new(checkpoint, compute);
        let (backbone, width) = match family {
            Family::Vit(naming) => vit::load(&mut loader, naming, &card)?,
            Family::Wide => wide::load(&mut loader, channels)?,
            Family::ResNet(naming) | Family::ResNeXt(naming) => {
                resnet::load(&mut loader, naming, channels, card.max_pool == Some(true))?
            }
        };
        let head = loader.linear(head, width, classes, Role::Head)?;
        let classes = card.classes.clone();
        let network = Classifier { card, device: compute.device.clone(), backbone, head };
        Self::assemble(network, loader, classes)
    }
}
