use burn::tensor::Tensor;
use driftwise_protocol::{Case, MethodInfo, Optimizer, Params, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::augment::Augment;
use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits};
use crate::Result;
use crate::kernel::softmax;

pub(super) const PAPER: Paper = Paper {
    authors: "Marvin Zhang, Sergey Levine, Chelsea Finn",
    title: "MEMO: Test Time Robustness via Adaptation and Augmentation",
    venue: Some(("NeurIPS", 2022)),
};

/// For each image alone, it starts from θ₀ and takes one step on the entropy of the mean p over the image's views.
/// It then predicts the plain image, so it is scored after its update.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Memo {
    #[serde(flatten)]
    augment: Augment,
}

impl Method for Memo {
    type State = ();

    fn info() -> MethodInfo {
        let (params, learning_rate, optimizer) = (Some(Params::All), Some(5e-3), Some(Optimizer::Sgd));
        let shared =
            SharedSettings { params, learning_rate, optimizer, guard: Some(0.0), ..Default::default() };
        let summary = "Adapts to each image alone, so that its augmented copies agree, and then starts over.";
        describe("memo", "MEMO", summary, |_| (shared, Self { augment: Augment::USUAL }))
            .paper(PAPER)
            .preset(Case::IMAGENET, None, json!({ "optimizer": "sgd", "views": 64 }))
            .preset(Case::PAGE_IMAGES, None, json!({ "views": 4 }))
            .images_only()
    }

    fn traits(&self, _: usize) -> Traits {
        let beyond_weights = Some("the step that it takes for each image".into());
        Traits { beyond_weights, forward_passes: 1.0, ..Traits::stepping(1 + self.augment.views) }
    }

    async fn predict(&self, _: &mut (), step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, .. } = step;
        let mut logits = Vec::new();
        for views in self.augment.views_of(batch) {
            let pass = learner.track(self.augment.mode(&views))?;
            let marginal = softmax(pass.logits()).mean_dim(0).clamp_min(f32::MIN_POSITIVE);
            learner.optimizer_step(pass, -(marginal.clone() * marginal.log()).sum()).await?;
            logits.push(learner.run(&learner.weights().clone(), self.augment.mode(&views[..1]))?.logits);
            learner.reset();
        }
        Prediction::of(batch, Tensor::cat(logits, 0)).await
    }
}
