use driftwise_protocol::MethodInfo;
use serde::Deserialize;

use super::uitta::{State, Uitta};
use super::{Method, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;

/// Online active learning: UiTTA's gate, warm-up and loss, where round 2 offers every class.
#[derive(Deserialize)]
pub(super) struct Oal(Uitta);

impl Method for Oal {
    type State = State;

    fn info() -> MethodInfo {
        let summary = "UiTTA with full labels: the most that its questions could give.".into();
        let mut info = MethodInfo { name: "oal".into(), title: "OAL".into(), summary, ..Uitta::info() };
        info.settings.retain(|setting| setting.name != "k");
        info.presets.iter_mut().for_each(|preset| drop(preset.settings.remove("k")));
        info
    }

    fn traits(&self, classes: usize) -> Traits {
        self.0.traits(classes)
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        self.0.predict(state, step).await
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        self.0.update(state, step).await
    }
}
