use burn::tensor::Tensor;
use driftwise_protocol::MethodInfo;
use serde::Deserialize;
use serde_json::json;

use super::Method;
use super::describe::{self, CIFAR100, CLASS_SCALED, Describe, IMAGENET, ORIGINAL, SHARE, setting};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{AutogradPass, Batch, Learner, loss};
use crate::vector::{cosine, entropy_of, follow, mean};

/// Keeps samples with H < E₀ that are unlike the running mean m of those kept before, and
/// minimises the mean of exp(E₀ − H)·H over them.
#[derive(Deserialize)]
pub(super) struct Eta {
    margin: f32,
    redundancy: f32,
}

/// m, which is empty until a sample has been kept.
pub(super) type KeptMean = Vec<f32>;

impl Method for Eta {
    type State = KeptMean;

    fn info() -> MethodInfo {
        let redundancy = "Skip samples whose cosine with the mean of earlier ones is this or more (d)";
        let own = [describe::margin(0.4), setting("redundancy", SHARE, json!([0.4, 0.89]), redundancy)];
        let summary = "Tent on confident samples that are not redundant.";
        describe::method("eta", "ETA", summary, Some("Niu et al. 2022"), describe::learning(own))
            .preset(CIFAR100, None, json!({ "redundancy": 0.1 }))
            .preset(IMAGENET, None, json!({ "redundancy": 0.05 }))
            .preset(ORIGINAL, None, json!({ "redundancy": 0.05 }))
            .preset(CLASS_SCALED, None, json!({ "redundancy": 0.89 }))
    }

    async fn learn(
        &self,
        kept_mean: &mut KeptMean,
        learner: &mut Learner,
        batch: &Batch,
        _: &Feedback,
    ) -> Result<()> {
        if let Some((pass, loss)) = self.loss(kept_mean, learner, batch).await? {
            learner.descend(pass, loss).await?;
        }
        Ok(())
    }
}

impl Eta {
    /// `None` if no sample is kept.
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
