use driftwise_protocol::MethodInfo;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{CIFAR100, Describe, count, setting};
use super::eta::{Eta, KeptMean};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Batch, Learner};

/// ETA, started afresh after every `period` batches.
#[derive(Deserialize)]
pub(super) struct RDumb {
    period: usize,
    #[serde(flatten)]
    eta: Eta,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    kept_mean: KeptMean,
    batches: usize,
}

impl Method for RDumb {
    type State = State;

    fn info() -> MethodInfo {
        let (summary, paper) =
            ("ETA with a reset at fixed intervals.".into(), Some("Press et al. 2023".into()));
        let mut info =
            MethodInfo { name: "rdumb".into(), title: "RDumb".into(), summary, paper, ..Eta::info() };
        info.settings.push(setting("period", count(1, 1_000_000), json!(1000), "Batches between resets"));
        info.preset(CIFAR100, None, json!({ "redundancy": 0.4 }))
    }

    async fn predict(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        _: Turn<'_>,
    ) -> Result<Prediction> {
        if state.batches >= self.period {
            learner.start_over();
            Self::reset(state);
        }
        state.batches += 1;
        Prediction::of(batch, learner.predict(batch)?).await
    }

    async fn learn(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        feedback: &Feedback,
    ) -> Result<()> {
        self.eta.learn(&mut state.kept_mean, learner, batch, feedback).await
    }
}
