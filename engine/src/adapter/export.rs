//! The adapted model as plain weights, which predict alike with no method around them.

use driftwise_protocol::Input;

use super::Adapter;
use crate::Result;
use crate::learner::Batch;
use crate::model::Checkpoint;

/// BatchNorm's exported statistics are those of the last batch, made up to or cut to so many images.
const RECENT: std::ops::RangeInclusive<usize> = 64..=256;

pub struct Exported {
    /// Every tensor, with any LoRA pairs folded in.
    pub weights: Checkpoint,
    /// How its predictions may differ from the adapter's.
    pub notes: Vec<String>,
}

impl Adapter {
    /// Returns the model that it would predict with next.
    #[doc(hidden)]
    pub async fn export(&mut self) -> Result<Exported> {
        let (weights, note) = if self.guard.serves_frozen() {
            let note = "The guard had fallen back to the frozen model, so these are the original weights.";
            (self.model().source.clone(), Some(note.to_owned()))
        } else {
            let recent = Batch::new(self.recent.clone(), 0, 0).among_batches_of(self.usual_batch());
            let note = self.adapted.traits().beyond_weights.map(|parts| {
                format!(
                    "Weights can't hold all that `{}` predicts with: they lack {parts}. So they may score otherwise \
                     than the run did.",
                    self.adapted.info.name
                )
            });
            (self.adapted.weights(&recent)?, note)
        };
        let shift = self.threshold.as_correction();
        let moved = shift.is_some().then_some(
            "The threshold is folded into the output layer's bias, so the likeliest class is the one that it chose.",
        );
        let known = Some(self.known.count()).filter(|count| *count > 0).map(|count| {
            format!("The inputs of {count} volunteered labels got those labels outright, which weights may not give them.")
        });
        let weights = shift.iter().fold(weights, |weights, shift| shift.fold_into(weights, self.model()));
        let mut weights = self.model().checkpoint(&weights).await?;
        weights.merge_low_rank(|_| true)?;
        Ok(Exported { weights, notes: note.into_iter().chain(moved.map(Into::into)).chain(known).collect() })
    }
}

/// Keeps the latest images. Where BatchNorm follows the batch, no other trace of its statistics is left.
pub(super) fn remember(recent: &mut Vec<Input>, inputs: &[Input]) {
    let most = inputs.len().clamp(*RECENT.start(), *RECENT.end());
    recent.drain(..(recent.len() + inputs.len()).saturating_sub(most).min(recent.len()));
    recent.extend_from_slice(&inputs[inputs.len().saturating_sub(most)..]);
}
