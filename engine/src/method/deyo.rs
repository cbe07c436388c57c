use driftwise_data::random::Purpose;
use driftwise_protocol::{MethodInfo, Range};
use serde::Deserialize;
use serde_json::json;

use super::Method;
use super::describe::{self, Describe, setting};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::augment::shuffle_patches;
use crate::learner::{Batch, ForwardMode, Learner, loss};
use crate::vector::{entropy_of, guess};

/// A sample's weight is exp(E − H) + exp Δ, with E at this share of ln C.
const WEIGHT_MARGIN: f32 = 0.4;

/// Minimises the entropy of confident samples whose top probability drops by Δ when their patches
/// are shuffled, since those predictions rest on the object's shape.
#[derive(Deserialize)]
pub(super) struct Deyo {
    margin: f32,
    drop: f32,
}

impl Method for Deyo {
    type State = ();

    fn info() -> MethodInfo {
        let drop = "Learn only where shuffled patches lower the top probability by more than this";
        let own =
            [describe::margin(0.5), setting("drop", Range::Number { min: -1.0, max: 1.0 }, json!(0.2), drop)];
        let summary = "Tent on confident samples whose prediction rests on shape, so it needs images.";
        describe::method("deyo", "DeYO", summary, Some("Lee et al. 2024"), describe::learning(own))
            .defaults(json!({ "params": "lower_norm" }))
            .images_only()
    }

    async fn learn(&self, _: &mut (), learner: &mut Learner, batch: &Batch, _: &Feedback) -> Result<()> {
        let Some((pass, probabilities)) = learner.inspect(batch).await? else { return Ok(()) };
        let entropy = |row: usize| entropy_of(&probabilities[row]);
        let rows: Vec<usize> =
            (0..batch.len()).filter(|row| entropy(*row) < learner.entropy_limit(self.margin)).collect();
        if rows.is_empty() {
            return Ok(());
        }
        let mut random = batch.generator(Purpose::Augment);
        let shuffled: Vec<_> = batch
            .pictures(rows.clone())
            .iter()
            .map(|picture| shuffle_patches(picture, &mut random))
            .collect();
        let after = learner
            .run(&learner.weights().clone(), ForwardMode::Pictures(&shuffled))?
            .probabilities()
            .await?;

        let keep = |(row, after): (usize, Vec<f32>)| {
            let top = guess(&probabilities[row]);
            let drop = top.confidence - after[top.class];
            (drop > self.drop)
                .then(|| (row, (learner.entropy_limit(WEIGHT_MARGIN) - entropy(row)).exp() + drop.exp()))
        };
        let kept: Vec<_> = rows.into_iter().zip(after).filter_map(keep).collect();
        if !kept.is_empty() {
            let loss = loss::weighted(loss::entropies(pass.logits()), &kept);
            learner.descend(pass, loss).await?;
        }
        Ok(())
    }
}
