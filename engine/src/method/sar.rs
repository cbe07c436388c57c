use driftwise_protocol::MethodInfo;
use serde::Deserialize;
use serde_json::json;

use super::Method;
use super::describe::{self, CLASS_SCALED, Describe, IMAGENET, ORIGINAL, setting, up_to};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Batch, Gradient, Learner, loss};
use crate::vector::entropy_of;

/// Sharpness-aware entropy minimisation on samples with H < E₀: the step at θ uses the gradient
/// at the worst point nearby. If the running loss e sinks under e₀, the model has collapsed and is reset.
#[derive(Deserialize)]
pub(super) struct Sar {
    margin: f32,
    rho: f32,
    reset_below: f32,
}

/// e
type RunningLoss = Option<f32>;

impl Method for Sar {
    type State = RunningLoss;

    fn info() -> MethodInfo {
        let own = [
            describe::margin(0.4),
            setting("rho", up_to(10.0), json!(0.05), "How far away the worst nearby point is (ρ)"),
            setting(
                "reset_below",
                up_to(10.0),
                json!([0.2, 0.02]),
                "Reset when the running loss is under this (e₀)",
            ),
        ];
        let summary = "Tent on confident samples, toward flat minima, with a reset when it collapses.";
        describe::method("sar", "SAR", summary, Some("Niu et al. 2023"), describe::learning(own))
            .defaults(json!({ "params": "lower_norm", "optimizer": ["sgd", "adam"] }))
            .preset(IMAGENET, None, json!({ "optimizer": "sgd" }))
            .preset(ORIGINAL, None, json!({ "reset_below": 0.2 }))
            .preset(CLASS_SCALED, None, json!({ "reset_below": 0.02 }))
    }

    async fn learn(
        &self,
        running: &mut RunningLoss,
        learner: &mut Learner,
        batch: &Batch,
        _: &Feedback,
    ) -> Result<()> {
        let mut kept: Vec<_> = (0..batch.len()).map(|row| (row, 1.0)).collect();
        let first = self.gradient(learner, batch, &mut kept).await?;
        learner.count_kept(kept.len());
        let Some(first) = first else { return Ok(()) };
        let start = learner.trainable()?.values();
        let nudge = learner.vector(&first)? * (self.rho / (first.length + 1e-12));
        learner.trainable()?.set(start.clone() + nudge);
        let second = self.gradient(learner, batch, &mut kept).await;
        learner.trainable()?.set(start);
        let Some(second) = second? else { return Ok(()) };

        *running = Some(running.map_or(second.loss, |running| 0.9 * running + 0.1 * second.loss));
        learner.apply(second)?;
        if running.take_if(|running| *running < self.reset_below).is_some() {
            learner.start_over();
        }
        Ok(())
    }
}

impl Sar {
    /// Narrows `kept` to the samples under E₀, and gives the gradient of their mean entropy.
    async fn gradient(
        &self,
        learner: &mut Learner,
        batch: &Batch,
        kept: &mut Vec<(usize, f32)>,
    ) -> Result<Option<Gradient>> {
        let Some((pass, probabilities)) = learner.inspect(batch).await? else { return Ok(None) };
        kept.retain(|(row, _)| entropy_of(&probabilities[*row]) < learner.entropy_limit(self.margin));
        if kept.is_empty() {
            return Ok(None);
        }
        let loss = loss::weighted(loss::entropies(pass.logits()), kept);
        learner.gradient(pass, loss).await
    }
}
