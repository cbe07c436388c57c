use burn::tensor::activation::log_softmax;
use driftwise_protocol::MethodInfo;
use serde::Deserialize;
use serde_json::json;

use super::{Method, Prediction, Turn, settings};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Batch, Learner, Tracked};

/// Minimises the mean of −ln p[ŷ], with no threshold. Each step takes its own ŷ.
#[derive(Deserialize)]
pub(super) struct PseudoLabel {
    steps: usize,
}

impl Method for PseudoLabel {
    type State = ();

    fn info() -> MethodInfo {
        let settings = settings::learning(json!("norm"), json!([1e-3, 1e-5]), [settings::steps(json!(1))]);
        settings::method(
            "pl",
            "PL",
            "Trains on its own predictions as if they were labels.",
            Some("Lee 2013"),
            settings,
        )
    }

    async fn predict(&self, _: &mut (), learner: &mut Learner, batch: &Batch, _: Turn) -> Result<Prediction> {
        Prediction::from_logits(learner.predict(batch)?).await
    }

    async fn learn(&self, _: &mut (), learner: &mut Learner, batch: &Batch, _: &Feedback) -> Result<()> {
        let loss = |pass: &Tracked| -log_softmax(pass.outputs.logits.clone(), 1).max_dim(1).mean();
        for _ in 0..self.steps {
            learner.step(batch, loss).await?;
        }
        Ok(())
    }
}
