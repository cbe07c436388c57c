use driftwise_protocol::MethodInfo;
use serde::Deserialize;
use serde_json::json;

use super::Method;
use super::describe::{self, Describe};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Batch, Learner, loss};

/// Minimises the mean of −ln p(ŷ), with no threshold. Each step takes its own ŷ.
#[derive(Deserialize)]
pub(super) struct PseudoLabel {
    steps: usize,
}

impl Method for PseudoLabel {
    type State = ();

    fn info() -> MethodInfo {
        let settings = describe::learning([describe::steps(json!(1))]);
        describe::method(
            "pl",
            "PL",
            "Trains on its own predictions as if they were labels.",
            Some("Lee 2013"),
            settings,
        )
        .with_language_presets()
    }

    async fn learn(&self, _: &mut (), learner: &mut Learner, batch: &Batch, _: &Feedback) -> Result<()> {
        for _ in 0..self.steps {
            learner.step(batch, |pass| loss::pseudo_label(pass.logits())).await?;
        }
        Ok(())
    }
}
