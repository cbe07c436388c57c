use driftwise_protocol::{MethodInfo, Modality, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::{Method, Traits, staf};

/// STAF's baseline that normalises with the test data's own statistics. LayerNorm never uses any others.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct LayerNorm {}

impl Method for LayerNorm {
    type State = ();

    fn info() -> MethodInfo {
        let summary = "Norm's counterpart for LayerNorm, which stores no statistics, so it equals Source.";
        let info = describe("ln", "LN", summary, |_| (SharedSettings::default(), Self {}));
        MethodInfo { modalities: vec![Modality::Text], ..info }.paper(staf::PAPER)
    }

    fn traits(&self, _: usize) -> Traits {
        let note = "LayerNorm stores no statistics, so LN makes the frozen model's predictions.";
        Traits { note: Some(note.into()), ..Traits::default() }
    }
}
