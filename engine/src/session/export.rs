//! The adapted model as plain weights, which predict alike with no method around them.

use driftwise_protocol::Input;

use super::Session;
use super::lane::Lane;
use crate::Result;
use crate::guard::Guard;
use crate::learner::Batch;
use crate::model::{Checkpoint, Model};

/// BatchNorm's exported statistics are those of the last batch, made up to or cut to so many images.
const RECENT: std::ops::RangeInclusive<usize> = 64..=256;

pub struct Exported {
    /// Every tensor, with any LoRA pairs folded in.
    pub weights: Checkpoint,
    /// How its predictions may differ from the run's.
    pub notes: Vec<String>,
}

impl Session {
    /// Keeps the latest images where BatchNorm follows the batch, since no other trace of its statistics is left.
    pub(super) fn remember(&mut self, inputs: &[Input]) {
        if self.lane.follows_batch {
            let most = inputs.len().clamp(*RECENT.start(), *RECENT.end());
            self.recent.extend_from_slice(inputs);
            self.recent.drain(..self.recent.len().saturating_sub(most));
        }
    }
}

pub(super) async fn export(model: &Model, mut lane: Lane, recent: &Batch, guard: &Guard) -> Result<Exported> {
    let (weights, note) = if guard.serves_frozen() {
        let note = "The guard had fallen back to the frozen model, so these are the original weights.";
        (model.source.clone(), Some(note.to_owned()))
    } else {
        lane.settle(recent)?
    };
    let mut weights = model.checkpoint(&weights).await?;
    weights.merge_low_rank(|_| true)?;
    Ok(Exported { weights, notes: note.into_iter().collect() })
}
