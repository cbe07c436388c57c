use driftwise_protocol::{Case, MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::eta::{Eta, KeptMean};
use super::{Method, Paper, PredictStep, Prediction, UpdateStep};
use crate::Result;

const PAPER: Paper = Paper {
    authors: "Ori Press, Steffen Schneider, Matthias Kümmerer, Matthias Bethge",
    title: "RDumb: A Simple Approach that Questions our Progress in Continual Test-Time Adaptation",
    venue: Some(("NeurIPS", 2023)),
};

/// ETA, started afresh after every `period` batches.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct RDumb {
    #[serde(flatten)]
    eta: Eta,
    /// The batches between resets.
    #[schemars(range(min = 1, max = 1_000_000))]
    period: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    kept_mean: KeptMean,
    batches: usize,
}

impl Method for RDumb {
    type State = State;

    fn info() -> MethodInfo {
        let defaults =
            |modality| (SharedSettings::learning(modality), Self { eta: Eta::usual(modality), period: 1000 });
        Eta::with_presets(describe("rdumb", "RDumb", "ETA with a reset at fixed intervals.", defaults))
            .paper(PAPER)
            .preset(Case::CIFAR100, None, json!({ "redundancy": 0.4 }))
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, .. } = step;
        if state.batches >= self.period {
            learner.start_over();
            Self::reset(state);
        }
        state.batches += 1;
        Prediction::of(batch, learner.predict(batch)?).await
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        self.eta.update(&mut state.kept_mean, step).await
    }
}
