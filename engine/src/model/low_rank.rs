//! Rescales LoRA pairs on the host, and merges them into the weights that they change.

use super::Checkpoint;
use super::checkpoint::missing;
use crate::Result;

/// The factor on a pair's product, α / rank, with α = 2 × rank.
pub(super) const LORA_SCALE: f32 = 2.0;
const DOWN: &str = ".lora_A.weight";
const UP: &str = ".lora_B.weight";

impl Checkpoint {
    /// Returns the layers that have a LoRA pair, each with its rank.
    pub fn low_rank_layers(&self) -> Vec<(String, usize)> {
        let layer = |(name, array): (&String, &super::Array)| {
            Some((name.strip_suffix(DOWN)?.into(), *array.shape.first()?))
        };
        self.tensors.iter().filter_map(layer).collect()
    }

    /// Converts a pair that was trained with `scale` to [`LORA_SCALE`].
    pub fn rescale_low_rank(&mut self, layer: &str, scale: f32) -> Result<()> {
        let name = format!("{layer}{UP}");
        let up = self.tensors.get_mut(&name).ok_or_else(|| missing(&name))?;
        up.values.iter_mut().for_each(|value| *value *= scale / LORA_SCALE);
        Ok(())
    }

    /// Applies W ← W + scale·B·A to the wanted layers, and removes their pairs.
    pub fn merge_low_rank(&mut self, wanted: impl Fn(&str) -> bool) -> Result<()> {
        for (layer, rank) in self.low_rank_layers().into_iter().filter(|(layer, _)| wanted(layer)) {
            let [down, up, mut weight] =
                [DOWN, UP, ".weight"].map(|part| self.tensors.remove(&format!("{layer}{part}")));
            let (Some(down), Some(up), Some(whole)) = (down, up, &mut weight) else {
                refuse!("the adapter changes `{layer}`, which the base model lacks");
            };
            let inputs = down.values.len() / rank.max(1);
            if rank == 0 || inputs == 0 || up.values.len() * inputs != whole.values.len() * rank {
                refuse!(
                    "the adapter's pair for `{layer}` does not fit a weight of shape {:?}; it is for another model",
                    whole.shape
                );
            }
            for (row, factors) in whole.values.chunks_mut(inputs).zip(up.values.chunks(rank)) {
                for (factor, direction) in factors.iter().zip(down.values.chunks(inputs)) {
                    row.iter_mut()
                        .zip(direction)
                        .for_each(|(value, step)| *value += LORA_SCALE * factor * step);
                }
            }
            self.tensors.extend(weight.map(|weight| (format!("{layer}.weight"), weight)));
        }
        Ok(())
    }
}
