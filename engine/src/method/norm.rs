use driftwise_protocol::{MethodInfo, Modality};
use serde::Deserialize;

use super::{Method, Prediction, Turn, settings};
use crate::Result;
use crate::learner::{Batch, Learner};

/// Each BatchNorm uses this batch's mean and biased variance. Nothing carries over.
#[derive(Deserialize)]
pub(super) struct Norm {}

impl Method for Norm {
    type State = ();

    fn info() -> MethodInfo {
        let summary = "Gives BatchNorm each batch's own statistics, so it needs a BatchNorm model.";
        let info = settings::method(
            "norm",
            "Norm",
            summary,
            Some("Schneider et al. 2020"),
            vec![settings::stored_stats()],
        );
        MethodInfo { modalities: vec![Modality::Image], ..info }
    }

    async fn predict(&self, _: &mut (), learner: &mut Learner, batch: &Batch, _: Turn) -> Result<Prediction> {
        Prediction::from_logits(learner.infer(batch)?.logits).await
    }
}
