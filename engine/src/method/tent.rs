use driftwise_protocol::MethodInfo;
use serde::Deserialize;
use serde_json::json;

use super::Method;
use super::describe::{self, Describe};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Batch, Learner, loss};

/// Minimises the mean entropy of the predictions. The pass before the first step is the scored one.
#[derive(Deserialize)]
pub(super) struct Tent {
    steps: usize,
}

impl Method for Tent {
    type State = ();

    fn info() -> MethodInfo {
        let settings = describe::learning([describe::steps(json!(1))]);
        let summary = "Makes its own predictions more confident, by minimising their entropy.";
        describe::method("tent", "Tent", summary, Some("Wang et al. 2021"), settings).with_language_presets()
    }

    async fn learn(&self, _: &mut (), learner: &mut Learner, batch: &Batch, _: &Feedback) -> Result<()> {
        for _ in 0..self.steps {
            learner.step(batch, |pass| loss::entropy(pass.logits())).await?;
        }
        Ok(())
    }
}
