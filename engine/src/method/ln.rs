use driftwise_protocol::{MethodInfo, Modality};
use serde::Deserialize;

use super::{Method, Prediction, Turn, describe};
use crate::Result;
use crate::learner::{Batch, Learner};

/// STAF's baseline that normalises with the test data's own statistics. LayerNorm never uses any others.
#[derive(Deserialize)]
pub(super) struct LayerNorm {}

impl Method for LayerNorm {
    type State = ();

    fn info() -> MethodInfo {
        let summary = "Norm's counterpart for LayerNorm, which stores no statistics, so it equals Source.";
        MethodInfo {
            modalities: vec![Modality::Text],
            ..describe::method("ln", "LN", summary, None, Vec::new())
        }
    }

    async fn predict(
        &self,
        _: &mut (),
        learner: &mut Learner,
        batch: &Batch,
        _: Turn<'_>,
    ) -> Result<Prediction> {
        Prediction::of(batch, learner.infer(batch)?.logits).await
    }

    fn note(&self, _: usize) -> Option<String> {
        Some("LayerNorm stores no statistics, so LN makes the frozen model's predictions.".into())
    }
}
