use driftwise_data::random::Purpose;
use driftwise_protocol::{Case, MethodInfo, Params, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, Paper, UpdateStep};
use crate::Result;
use crate::learner::augment::shuffle_patches;
use crate::learner::{ForwardMode, loss};
use crate::vector::{entropy_of, guess};

const PAPER: Paper = Paper {
    authors: "Jonghyun Lee, Dahuin Jung, Saehyung Lee, Junsung Park, Juhyeon Shin, Uiwon Hwang, Sungroh Yoon",
    title: "Entropy is not Enough for Test-Time Adaptation: From the Perspective of Disentangled Factors",
    venue: Some(("ICLR", 2024)),
};

/// A sample's weight is exp(E − H) + exp Δ, with E at this share of ln C.
const WEIGHT_MARGIN: f32 = 0.4;

/// Minimises the entropy of confident samples whose top probability drops by Δ when their patches
/// are shuffled, since those predictions rest on the object's shape.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Deyo {
    /// It learns only where the entropy is under this share of ln C.
    #[schemars(range(min = 0, max = 1))]
    margin: f32,
    /// It learns only where shuffled patches lower the top probability by more than this.
    #[schemars(range(min = -1, max = 1))]
    drop: f32,
}

impl Method for Deyo {
    type State = ();

    fn info() -> MethodInfo {
        let defaults = |modality| {
            let shared =
                SharedSettings { params: Some(Params::LowerNorm), ..SharedSettings::learning(modality) };
            (shared, Self { margin: 0.5, drop: 0.2 })
        };
        let summary = "Tent on confident samples whose prediction rests on shape, so it needs images.";
        describe("deyo", "DeYO", summary, defaults)
            .paper(PAPER)
            .preset(Case::IMAGENET, None, json!({ "drop": 0.3 }))
            .preset(Case::VIT, None, json!({ "drop": 0.2 }))
            .with_vit_preset()
            .images_only()
    }

    async fn update(&self, _: &mut (), step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, .. } = step;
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
            learner.optimizer_step(pass, loss).await?;
        }
        Ok(())
    }
}
