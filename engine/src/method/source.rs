use driftwise_protocol::{MethodInfo, SOURCE, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Method;
use super::describe::describe;

/// The model as it was trained, with its stored statistics.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Source {}

impl Method for Source {
    type State = ();

    fn info() -> MethodInfo {
        describe(SOURCE, "Source", "The frozen model. Nothing adapts.", |_| {
            (SharedSettings::default(), Self {})
        })
    }
}
