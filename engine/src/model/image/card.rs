//! What an image model's tensors do not say: its classes, its input size and its normalisation.

use driftwise_data::{IMAGENET_CLASSES, Resizing, imagenet_classes, numbered_classes};
use serde::{Deserialize, Serialize};

use super::naming::{Family, Outline, normalise_names};
use crate::Result;
use crate::model::Checkpoint;

/// The buffers in which RobustBench's wrappers keep a mean and a standard deviation.
pub(super) const BUFFERS: [[&str; 2]; 2] = [["normalize.mean", "normalize.std"], ["mu", "sigma"]];
const IMAGENET: [[f32; 3]; 2] = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]];
const CIFAR10: [[f32; 3]; 2] = [[0.4914, 0.4822, 0.4465], [0.2023, 0.1994, 0.2010]];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ImageCard {
    pub classes: Vec<String>,
    /// The side of the square images that it was trained on.
    pub side: usize,
    /// The mean of each channel, for pixels from 0 to 1.
    pub mean: Vec<f32>,
    pub deviation: Vec<f32>,
    /// The resizing that the publisher states, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resizing: Option<Resizing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attention: Option<Attention>,
    /// Whether a max-pool follows a 3×3 stem, which no tensor shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_pool: Option<bool>,
    /// The true bit depth of 16-bit images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bit_depth: Option<u8>,
}

/// The settings of a ViT that its tensors do not show.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Attention {
    pub heads: usize,
    /// LayerNorm's epsilon.
    pub epsilon: f32,
}

impl ImageCard {
    pub fn new(classes: Vec<String>, side: usize, mean: Vec<f32>, deviation: Vec<f32>) -> Self {
        Self { classes, side, mean, deviation, ..Self::default() }
    }

    /// Infers the publisher's settings from the tensor names, with a note if they are a guess.
    pub fn by_convention(
        checkpoint: &mut Checkpoint,
        max_pool: Option<bool>,
    ) -> Result<(Self, Option<String>)> {
        normalise_names(checkpoint);
        let Outline { family, head, classes, stem_side, .. } = Outline::of(checkpoint)?;
        let (publisher, usual) = match (family, head, classes) {
            (Family::Vit(_), ..) => ("ViT", [[0.5; 3]; 2]),
            _ if stem_side > 3 => ("ImageNet", IMAGENET),
            (Family::Wide, ..) => ("RobustBench's Wide ResNet", [[0.0; 3], [1.0; 3]]),
            (Family::ResNeXt(_), ..) => ("RobustBench's ResNeXt", [[0.5; 3]; 2]),
            (_, "linear", _) if checkpoint.has_part("layer4") => ("kuangliu/pytorch-cifar", CIFAR10),
            _ if max_pool == Some(true) => {
                ("huyvnphan/PyTorch_CIFAR10", [CIFAR10[0], [0.2471, 0.2435, 0.2616]])
            }
            (_, "linear", _) => ("akamaster/pytorch_resnet_cifar10", IMAGENET),
            (.., 100) => {
                ("chenyaofo/pytorch-cifar-models", [[0.5070, 0.4865, 0.4409], [0.2673, 0.2564, 0.2761]])
            }
            _ => ("chenyaofo/pytorch-cifar-models", CIFAR10),
        };
        let buffer = |name: &str| checkpoint.tensors.get(name).map(|array| array.values.clone());
        let stated = BUFFERS.iter().find_map(|[mean, deviation]| Some([buffer(mean)?, buffer(deviation)?]));
        let stated = stated.filter(|_| !matches!(family, Family::ResNeXt(_)));
        let note = stated.is_none().then(|| {
            let [mean, deviation] = usual;
            format!(
                "The weights state no input normalisation. That of {publisher} is used: mean {mean:?}, deviation \
                 {deviation:?}. --side, --mean and --std give the model's own."
            )
        });
        let [mean, deviation] = stated.unwrap_or_else(|| usual.map(Vec::from));
        let classes =
            if classes == IMAGENET_CLASSES { imagenet_classes() } else { numbered_classes(classes) };
        let side = if stem_side > 3 { 224 } else { 32 };
        Ok((Self { max_pool, ..Self::new(classes, side, mean, deviation) }, note))
    }

    /// Returns whether this is torchvision's ResNet with a 3×3 stem, which only some publishers max-pool.
    pub fn may_pool(checkpoint: &mut Checkpoint) -> bool {
        normalise_names(checkpoint);
        let has_small_stem = checkpoint.weight_shape("conv1").is_ok_and(|[.., side]: [usize; 4]| side == 3);
        has_small_stem && checkpoint.has_part("layer4") && checkpoint.has_part("fc")
    }

    pub(super) fn fits(&self, channels: usize, classes: usize) -> bool {
        [self.mean.len(), self.deviation.len(), self.classes.len()] == [channels, channels, classes]
            && [1, 3].contains(&channels)
            && (1..=4096).contains(&self.side)
            && self.resizing.is_none_or(|resizing| (self.side..=4 * self.side).contains(&resizing.short_side))
            && self.bit_depth.is_none_or(|bits| (1..=16).contains(&bits))
            && self.mean.iter().all(|mean| mean.is_finite())
            && self.deviation.iter().all(|deviation| *deviation > 0.0)
    }
}
