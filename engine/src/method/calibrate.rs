use std::collections::VecDeque;

use driftwise_protocol::{Annotation, Case, MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::correction::{Answer, Correction, Priors, Reading, keep_latest};
use crate::feedback::Margins;
use crate::learner::{Batch, Learner, Outputs};
use crate::model::Weights;

/// Predicts from eᵃ·z + b, where z is the frozen model's logits. The temperature and the biases are the most
/// probable ones, given the latest answers and Gaussian priors around the frozen model.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Calibrate {
    /// The classes offered over both rounds (K).
    #[schemars(range(min = 1, max = 1000))]
    k: usize,
    /// The answers to keep and fit.
    #[schemars(range(min = 0, max = 1024))]
    replay: usize,
    /// The prior variance of each class's bias.
    #[schemars(range(min = 0, max = 100))]
    bias_variance: f32,
    /// The prior variance of the logarithm of the temperature.
    #[schemars(range(min = 0, max = 100))]
    temperature_variance: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    margins: Margins,
    answers: VecDeque<Answer>,
    correction: Correction,
}

impl Method for Calibrate {
    type State = State;

    const LEARNS_FROM_AUDITS: bool = true;

    fn info() -> MethodInfo {
        let shared = SharedSettings { budget: Some(0.05), guard: Some(0.0), ..SharedSettings::default() };
        let defaults =
            |_| (shared, Self { k: 5, replay: 256, bias_variance: 2.0, temperature_variance: 0.25 });
        let summary =
            "Fits a temperature and a bias for each class to a few answers. The network stays frozen.";
        MethodInfo { asks: true, image_batch: 20, ..describe("calibrate", "Calibrate", summary, defaults) }
            .needs_fixed_classes()
            .preset(Case::IMAGENET, Some(16), json!({}))
            .preset(Case::PERSON, Some(8), json!({}))
    }

    fn traits(&self, _: usize) -> Traits {
        Traits { forward_passes: 1.0, ..Traits::stepping(0) }
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let readings = read(batch, learner.infer(batch)?).await?;
        let probabilities: Vec<_> =
            readings.iter().map(|reading| state.correction.probabilities(reading)).collect();
        let asks = state.margins.ask(&probabilities, self.k, learner.settings(), context.capacity);
        Ok(Prediction { probabilities, asks, ..Prediction::default() })
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        if !feedback.annotations.is_empty() {
            let readings = read(batch, learner.infer_again(batch)?).await?;
            let answer =
                |(row, own): &(usize, Annotation)| Answer::of(readings[*row].clone(), own, &state.correction);
            state.answers.extend(feedback.annotations.iter().filter_map(answer));
            keep_latest(&mut state.answers, self.replay, |answer| answer);
            self.fit(state);
        }
        learner.report_correction(state.correction.length());
        Ok(())
    }

    fn forget(&self, state: &mut State, _: &Learner, id: u64) -> bool {
        state.answers.retain(|answer| answer.id != Some(id));
        self.fit(state);
        true
    }

    fn weights(&self, state: &State, learner: &mut Learner) -> Result<Weights> {
        Ok(state.correction.fold_into(learner.weights().clone(), learner.model()))
    }
}

impl Calibrate {
    fn fit(&self, state: &mut State) {
        let (scale_variance, bias_variance) = (self.temperature_variance, self.bias_variance);
        let priors = Priors { scale_variance, bias_variance, ..Priors::default() };
        state.correction = Correction::fit(&Vec::from_iter(&state.answers), priors);
    }
}

async fn read(batch: &Batch, outputs: Outputs) -> Result<Vec<Reading>> {
    Ok(batch
        .read(vec![outputs.logits])
        .await?
        .remove(0)
        .into_iter()
        .map(|logits| Reading { logits, ..Reading::default() })
        .collect())
}
