use driftwise_protocol::MethodInfo;
use serde::Deserialize;

use super::describe::{self, Describe};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::learner::{Batch, Learner};

/// Each BatchNorm uses this batch's mean and biased variance. Nothing carries over.
#[derive(Deserialize)]
pub(super) struct Norm {}

impl Method for Norm {
    type State = ();

    const NEEDS_BATCH_NORM: bool = true;

    fn info() -> MethodInfo {
        let summary = "Gives BatchNorm each batch's own statistics, so it needs a BatchNorm model.";
        let info = describe::method(
            "norm",
            "Norm",
            summary,
            Some("Schneider et al. 2020"),
            vec![describe::stored_stats()],
        );
        info.images_only()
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
}
