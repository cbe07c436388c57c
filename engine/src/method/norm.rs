use driftwise_protocol::{MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Method;
use super::describe::{Describe, describe};

/// Each BatchNorm uses this batch's mean and biased variance. Nothing carries over.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Norm {}

impl Method for Norm {
    type State = ();

    const NEEDS_BATCH_NORM: bool = true;

    fn info() -> MethodInfo {
        let shared = SharedSettings { stored_stats: Some(0.0), guard: Some(0.0), ..Default::default() };
        let summary = "Gives BatchNorm each batch's own statistics, so it needs a BatchNorm model.";
        describe("norm", "Norm", summary, |_| (shared, Self {})).paper("Schneider et al. 2020").images_only()
    }
}
