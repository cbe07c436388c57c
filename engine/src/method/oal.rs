use driftwise_protocol::MethodInfo;
use serde::Deserialize;
use serde_json::json;

use super::describe::Describe;
use super::uitta::{State, Uitta};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Batch, Learner};

/// Online active learning: UiTTA's gate, warm-up and loss, where round 2 offers every class.
#[derive(Deserialize)]
pub(super) struct Oal(Uitta);

impl Method for Oal {
    type State = State;

    fn info() -> MethodInfo {
        let summary = "UiTTA with full labels: the most that its questions could give.".into();
        MethodInfo { name: "oal".into(), title: "OAL".into(), summary, ..Uitta::info() }
            .defaults(json!({ "k": null }))
    }

    async fn predict(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        turn: Turn<'_>,
    ) -> Result<Prediction> {
        self.0.predict(state, learner, batch, turn).await
    }

    async fn learn(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        feedback: &Feedback,
    ) -> Result<()> {
        self.0.learn(state, learner, batch, feedback).await
    }
}
