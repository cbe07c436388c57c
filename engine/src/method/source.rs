use driftwise_protocol::MethodInfo;
use serde::Deserialize;

use super::{Method, Prediction, Turn, describe};
use crate::Result;
use crate::learner::{Batch, Learner};

/// The model as it was trained, with its stored statistics.
#[derive(Deserialize)]
pub(super) struct Source {}

impl Method for Source {
    type State = ();

    fn info() -> MethodInfo {
        describe::method("source", "Source", "The frozen model. Nothing adapts.", None, Vec::new())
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
