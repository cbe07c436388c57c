use burn::tensor::Tensor;
use driftwise_protocol::{Case, MethodInfo, Modality, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{CLASS_SCALED, Describe, ORIGINAL, describe};
use super::{Method, Paper, UpdateStep};
use crate::Result;
use crate::learner::{AutogradPass, Batch, Learner, loss};
use crate::vector::{cosine, entropy_of, follow, mean};

const PAPER: Paper = Paper {
    authors: "Shuaicheng Niu, Jiaxiang Wu, Yifan Zhang, Yaofo Chen, Shijian Zheng, Peilin Zhao, Mingkui Tan",
    title: "Efficient Test-Time Model Adaptation without Forgetting",
    venue: Some(("ICML", 2022)),
};

/// Keeps samples with H < E₀ that are unlike the running mean m of those kept before, and
/// minimises the mean of exp(E₀ − H)·H over them.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Eta {
    /// It learns only where the entropy is under this share of ln C.
    #[schemars(range(min = 0, max = 1))]
    margin: f32,
    /// It skips samples whose cosine with the mean of earlier ones is this or more (d).
    #[schemars(range(min = 0, max = 1))]
    redundancy: f32,
}

/// The running mean m, which is empty until a sample has been kept.
pub(super) type KeptMean = Vec<f32>;

impl Method for Eta {
    type State = KeptMean;

    fn info() -> MethodInfo {
        let defaults = |modality| (SharedSettings::learning(modality), Self::usual(modality));
        let summary = "Tent on confident samples that are not redundant.";
        Self::with_presets(describe("eta", "ETA", summary, defaults))
    }

    async fn update(&self, kept_mean: &mut KeptMean, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, .. } = step;
        if let Some((pass, loss)) = self.loss(kept_mean, learner, batch).await? {
            learner.optimizer_step(pass, loss).await?;
        }
        Ok(())
    }
}

impl Eta {
    pub fn usual(modality: Modality) -> Self {
        Self { margin: 0.4, redundancy: modality.pick(0.4, 0.89) }
    }

    /// Adds the paper and the presets, which EATA and RDumb share.
    pub fn with_presets(info: MethodInfo) -> MethodInfo {
        info.paper(PAPER)
            .preset(Case::CIFAR100, None, json!({ "redundancy": 0.1 }))
            .preset(Case::IMAGENET, None, json!({ "redundancy": 0.05 }))
            .named_preset(ORIGINAL, json!({ "redundancy": 0.05 }))
            .named_preset(CLASS_SCALED, json!({ "redundancy": 0.89 }))
    }

    /// Returns `None` if no sample is kept.
    pub async fn loss(
        &self,
        kept_mean: &mut KeptMean,
        learner: &mut Learner,
        batch: &Batch,
    ) -> Result<Option<(AutogradPass, Tensor<1>)>> {
        let Some((pass, probabilities)) = learner.inspect(batch).await? else { return Ok(None) };
        let limit = learner.entropy_limit(self.margin);
        let keep = |(row, p): (usize, &Vec<f32>)| {
            let (entropy, is_new) =
                (entropy_of(p), kept_mean.is_empty() || cosine(p, kept_mean) < self.redundancy);
            (entropy < limit && is_new).then(|| (row, (limit - entropy).exp()))
        };
        let kept: Vec<_> = probabilities.iter().enumerate().filter_map(keep).collect();
        learner.count_kept(kept.len());
        if kept.is_empty() {
            return Ok(None);
        }
        follow(kept_mean, mean(kept.iter().map(|(row, _)| &probabilities[*row])));
        let loss = loss::weighted(loss::entropies(pass.logits()), &kept);
        Ok(Some((pass, loss)))
    }
}
