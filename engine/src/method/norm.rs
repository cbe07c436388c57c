use driftwise_protocol::{MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::{Method, Paper};

const PAPER: Paper = Paper {
    authors: "Steffen Schneider, Evgenia Rusak, Luisa Eck, Oliver Bringmann, Wieland Brendel, Matthias Bethge",
    title: "Improving Robustness against Common Corruptions by Covariate Shift Adaptation",
    venue: Some(("NeurIPS", 2020)),
};

/// Each BatchNorm uses this batch's mean and biased variance. Nothing carries over.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Norm {}

impl Method for Norm {
    type State = ();

    const NEEDS_BATCH_NORM: bool = true;

    fn info() -> MethodInfo {
        let shared = SharedSettings { stored_stats: Some(0.0), guard: Some(0.0), ..Default::default() };
        let summary = "Gives BatchNorm each batch's own statistics, so it needs a BatchNorm model.";
        describe("norm", "Norm", summary, |_| (shared, Self {})).paper(PAPER).images_only()
    }
}
