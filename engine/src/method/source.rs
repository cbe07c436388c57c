use driftwise_protocol::MethodInfo;
use serde::Deserialize;

use super::{Method, describe};

/// The model as it was trained, with its stored statistics.
#[derive(Deserialize)]
pub(super) struct Source {}

impl Method for Source {
    type State = ();

    fn info() -> MethodInfo {
        describe::method("source", "Source", "The frozen model. Nothing adapts.", None, Vec::new())
    }
}
