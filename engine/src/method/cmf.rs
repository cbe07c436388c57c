use driftwise_protocol::{MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::roid::{Roid, RunningMean};
use super::{Method, Paper, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::learner::Buffer;

const PAPER: Paper = Paper {
    authors: "Jae-Hong Lee, Joon-Hyuk Chang",
    title: "Continual Momentum Filtering on Parameter Space for Online Test-time Adaptation",
    venue: Some(("ICLR", 2024)),
};
/// What the hidden weights keep of themselves in a step. The rest is θ₀.
const PERSISTENCE: f32 = 0.99;
/// The norm values of ViT-B, for which the authors set q.
const USUAL_VALUES: f32 = 38_400.0;
/// The bounds of β. From the upper one on, the filter takes nothing from θ.
const GAINS: [f32; 2] = [0.89, 0.9999];

/// ROID, whose weights lean back to hidden weights h in place of θ₀. A Kalman filter, with variance v, estimates h
/// from the adapted weights.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Cmf {
    #[serde(flatten)]
    roid: Roid,
    /// The filter's process noise (q) for 38,400 adapted values. It is scaled to their number.
    #[schemars(range(min = 0, max = 1))]
    noise: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    mean: RunningMean,
    variance: f32,
    #[serde(skip)]
    hidden: Buffer,
}

impl Method for Cmf {
    type State = State;

    fn info() -> MethodInfo {
        let defaults =
            |modality| (SharedSettings::learning(modality), Self { roid: Roid::USUAL, noise: 0.005 });
        let summary = "ROID, leaning back to a filtered estimate of good weights in place of the source's.";
        describe("cmf", "CMF", summary, defaults).paper(PAPER).needs_fixed_classes()
    }

    fn traits(&self, classes: usize) -> Traits {
        self.roid.traits(classes)
    }

    fn buffers(state: &State) -> Vec<(&'static str, &Buffer)> {
        vec![("hidden", &state.hidden)]
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        self.roid.predict(&mut state.mean, step).await
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        if !self.roid.step(&mut state.mean, step.learner, step.batch).await? {
            return Ok(());
        }
        let trainable = step.learner.trainable()?;
        let noise = self.noise * trainable.len() as f32 / USUAL_VALUES;
        let variance = PERSISTENCE.powi(2) * state.variance + noise;
        let beta = Some(((1.0 - noise) / (variance + 1.0 - noise)).max(GAINS[0]));
        let beta = beta.filter(|beta| *beta < GAINS[1]).unwrap_or(1.0);
        let (values, source) = (trainable.values(), trainable.source());
        let foretold = state.hidden.padded(source.clone()) * PERSISTENCE + source * (1.0 - PERSISTENCE);
        let hidden = foretold * beta + values.clone() * (1.0 - beta);
        trainable.set(values.clone() + (hidden.clone() - values) * self.roid.pull);
        state.hidden.set(hidden);
        state.variance = beta * variance;
        Ok(())
    }
}
