use driftwise_protocol::{Case, MethodInfo, Modality, Optimizer, Params, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{CLASS_SCALED, Describe, ORIGINAL, describe};
use super::{Method, Paper, UpdateStep};
use crate::Result;
use crate::learner::{Batch, Gradient, Learner, loss};
use crate::vector::entropy_of;

const PAPER: Paper = Paper {
    authors: "Shuaicheng Niu, Jiaxiang Wu, Yifan Zhang, Zhiquan Wen, Yaofo Chen, Peilin Zhao, Mingkui Tan",
    title: "Towards Stable Test-Time Adaptation in Dynamic Wild World",
    venue: Some(("ICLR", 2023)),
};

/// Sharpness-aware entropy minimisation on samples with H < E₀: the step at θ uses the gradient
/// at the worst point nearby. If the running loss e sinks under e₀, the model has collapsed and is reset.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Sar {
    /// It learns only where the entropy is under this share of ln C.
    #[schemars(range(min = 0, max = 1))]
    margin: f32,
    /// How far away the worst nearby point is (ρ).
    #[schemars(range(min = 0, max = 10))]
    rho: f32,
    /// It resets when the running loss is under this (e₀).
    #[schemars(range(min = 0, max = 10))]
    reset_below: f32,
}

/// The running loss e.
type RunningLoss = Option<f32>;

impl Method for Sar {
    type State = RunningLoss;

    fn info() -> MethodInfo {
        let defaults = |modality: Modality| {
            let (params, optimizer) =
                (Some(Params::LowerNorm), Some(modality.pick(Optimizer::Sgd, Optimizer::Adam)));
            let own = Self { margin: 0.4, rho: 0.05, reset_below: modality.pick(0.2, 0.02) };
            (SharedSettings { params, optimizer, ..SharedSettings::learning(modality) }, own)
        };
        let summary = "Tent on confident samples, toward flat minima, with a reset when it collapses.";
        describe("sar", "SAR", summary, defaults)
            .paper(PAPER)
            .preset(Case::IMAGENET, None, json!({ "optimizer": "sgd" }))
            .with_vit_preset()
            .named_preset(ORIGINAL, json!({ "reset_below": 0.2 }))
            .named_preset(CLASS_SCALED, json!({ "reset_below": 0.02 }))
    }

    async fn update(&self, running: &mut RunningLoss, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, .. } = step;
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
