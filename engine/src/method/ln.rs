use driftwise_protocol::{MethodInfo, Modality};
use serde::Deserialize;

use super::{Method, describe};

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

    fn note(&self, _: usize) -> Option<String> {
        Some("LayerNorm stores no statistics, so LN makes the frozen model's predictions.".into())
    }
}
