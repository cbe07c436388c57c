//! A model that has been read into memory: its checksum, its preprocessing, and loading it onto a device.

use anyhow::Result;
use driftwise_engine::model::{Checkpoint, ImageCard};
use driftwise_engine::{Compute, Model, Preprocessing};
use sha2::{Digest, Sha256};

use super::text_model::TextParts;
use crate::failure::refuse;

/// A model that is in memory but not yet on a device.
pub enum ModelParts {
    Image(Checkpoint),
    Encoder(Box<TextParts>),
}

impl ModelParts {
    pub fn load(self, compute: &Compute) -> driftwise_engine::Result<Model> {
        match self {
            Self::Image(checkpoint) => Model::image(checkpoint, compute),
            Self::Encoder(parts) => Model::encoder(parts.files, compute),
        }
    }

    /// Returns the SHA-256 of everything that decides the model's outputs, whichever files it came in.
    pub fn checksum(&self) -> String {
        let mut hasher = Sha256::new();
        match self {
            Self::Image(checkpoint) => checkpoint.add_to(&mut hasher),
            Self::Encoder(parts) => {
                hasher.update(&parts.config_json);
                hasher.update(&parts.files.tokenizer);
                parts.files.weights.add_to(&mut hasher);
                parts.files.adapter.iter().for_each(|adapter| adapter.add_to(&mut hasher));
            }
        }
        format!("{:x}", hasher.finalize())
    }

    /// Applies the user's preprocessing flags. A redundant `max_pool` of false is removed from `given`.
    pub fn preprocessed(mut self, given: &mut Preprocessing) -> Result<Self> {
        let Self::Image(weights) = &mut self else {
            given.max_pool.take_if(|pools| !*pools);
            if given.is_empty() {
                return Ok(self);
            }
            refuse!("--side, --mean, --std, --max-pool and --bit-depth are for image models; leave them out");
        };
        let own: Option<ImageCard> = weights.card()?;
        let is_ambiguous =
            ImageCard::may_pool(weights) && own.as_ref().is_none_or(|card| card.max_pool.is_none());
        if is_ambiguous && given.max_pool.is_none() {
            refuse!(
                "these weights fit two networks. If a max-pool follows the 3×3 stem, as in huyvnphan/PyTorch_CIFAR10, \
                 give --max-pool true; if none does, give --max-pool false"
            );
        }
        given.max_pool.take_if(|pools| !*pools && !is_ambiguous);
        if given.is_empty() {
            return Ok(self);
        }

        let (usual, guess) = ImageCard::by_convention(weights, given.max_pool)?;
        let is_stated = own.is_some() && weights.notes.is_empty();
        if is_stated && (given.side.is_some() || given.mean.is_some() || given.std.is_some()) {
            refuse!(
                "its own files state its preprocessing; leave out --side, --mean and --std, or correct those"
            );
        }
        if given.mean.is_some() != given.std.is_some() {
            refuse!("--mean and --std go together; give both");
        }
        weights.notes.extend(guess.filter(|_| own.is_none()));
        let mut card = own.unwrap_or(usual);
        let channels = card.mean.len();
        let for_each_channel =
            |values: &Vec<f32>| if values.len() == 1 { values.repeat(channels) } else { values.clone() };
        if let Some((mean, std)) = given.mean.as_ref().zip(given.std.as_ref()) {
            (card.mean, card.deviation) = (for_each_channel(mean), for_each_channel(std));
            weights.notes.clear();
        }
        if let Some(side) = given.side.filter(|side| *side != card.side) {
            (card.side, card.resizing) = (side, None);
        }
        (card.max_pool, card.bit_depth) =
            (given.max_pool.or(card.max_pool), given.bit_depth.or(card.bit_depth));
        weights.set_card(&card);
        Ok(self)
    }
}
