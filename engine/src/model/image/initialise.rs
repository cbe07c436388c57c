//! Untrained CIFAR ResNets.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::ImageCard;
use crate::model::Checkpoint;
use crate::random::{Purpose, generator};

const STAGES: usize = 3;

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
