use driftwise_protocol::MethodInfo;
use serde::Deserialize;

use super::Method;
use super::describe::{self, Describe};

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
}
