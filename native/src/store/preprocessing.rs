//! What a user says of an image model whose own files do not.

use anyhow::Result;
use driftwise_engine::Preprocessing;
use driftwise_engine::model::ImageCard;

use super::ModelParts;
use crate::failure::bad_input;

impl ModelParts {
    /// `given` loses a `max_pool` of false where that goes without saying.
    pub fn preprocessed(mut self, given: &mut Preprocessing) -> Result<Self> {
        let Self::Image(weights) = &mut self else {
            given.max_pool.take_if(|pools| !*pools);
            let refusal =
                "--side, --mean, --std, --max-pool and --bit-depth are for image models; leave them out";
            return if given.is_empty() { Ok(self) } else { Err(bad_input(refusal)) };
        };
        let own: Option<ImageCard> = weights.card()?;
        let is_open = ImageCard::may_pool(weights) && own.as_ref().is_none_or(|card| card.max_pool.is_none());
        if is_open && given.max_pool.is_none() {
            return Err(bad_input(
                "these weights fit two networks. If a max-pool follows the 3×3 stem, as in huyvnphan/PyTorch_CIFAR10, \
                 give --max-pool true; if none does, give --max-pool false",
            ));
        }
        given.max_pool.take_if(|pools| !*pools && !is_open);
        if given.is_empty() {
            return Ok(self);
        }

        let (usual, guess) = ImageCard::by_convention(weights, given.max_pool)?;
        let is_stated = own.is_some() && weights.notes.is_empty();
        if is_stated && (given.side.is_some() || given.mean.is_some() || given.std.is_some()) {
            return Err(bad_input(
                "its own files state its preprocessing; leave out --side, --mean and --std, or correct those",
            ));
        }
        if given.mean.is_some() != given.std.is_some() {
            return Err(bad_input("--mean and --std go together; give both"));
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
