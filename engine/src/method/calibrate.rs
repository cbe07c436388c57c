use std::collections::VecDeque;

use driftwise_protocol::{Case, MethodInfo, SharedSettings, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::compute::{floats, read_rows};
use crate::feedback::Margins;
use crate::learner::Learner;
use crate::minimize::minimize;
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
    /// The a and the b of the last fit. There is no b before the first.
    log_scale: f32,
    biases: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    /// The frozen model's logits.
    logits: Vec<f32>,
    /// The class that was named, or those that were refused.
    classes: Vec<usize>,
    is_refusal: bool,
}

impl Method for Calibrate {
    type State = State;

    const LEARNS_FROM_AUDITS: bool = true;

    fn info() -> MethodInfo {
        let shared = SharedSettings { budget: Some(0.05), guard: Some(0.0), ..SharedSettings::default() };
        let defaults = |_| (shared, Self { k: 5, replay: 256, bias_variance: 2.0, temperature_variance: 0.25 });
        let summary = "Fits a temperature and a bias for each class to a few answers. The network stays frozen.";
        MethodInfo { asks: true, image_batch: 20, ..describe("calibrate", "Calibrate", summary, defaults) }
            .needs_fixed_classes()
            .preset(Case::IMAGENET, Some(20), json!({}))
            .preset(Case::PERSON, Some(8), json!({}))
    }

    fn traits(&self, _: usize) -> Traits {
        Traits { forward_passes: 1.0, ..Traits::stepping(0) }
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let mut logits = learner.infer(batch)?.logits;
        if let classes @ 1.. = state.biases.len() {
            logits = logits * state.log_scale.exp() + floats(state.biases.clone(), [1, classes], learner.model().device());
        }
        let probabilities = batch.probabilities(logits).await?;
        let asks = state.margins.ask(&probabilities, self.k, learner.settings(), context.capacity);
        Ok(Prediction { probabilities, asks, ..Prediction::default() })
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        if feedback.annotations.is_empty() {
            return Ok(());
        }
        let logits = read_rows(learner.infer_again(batch)?.logits).await?;
        for (row, annotation) in &feedback.annotations {
            let (logits, target) = (logits[*row].clone(), &annotation.target);
            let answer = Answer { logits, classes: target.classes().to_vec(), is_refusal: matches!(target, Target::NotIn(_)) };
            // A person may refuse every class, which no calibration explains.
            if answer.logits.iter().all(|logit| logit.is_finite()) && (0..answer.logits.len()).any(|class| answer.allows(class)) {
                state.answers.push_back(answer);
            }
        }
        state.answers.drain(..state.answers.len().saturating_sub(self.replay));
        self.fit(state, logits[0].len());
        Ok(())
    }

    fn weights(&self, state: &State, learner: &mut Learner) -> Result<Weights> {
        Ok(learner.model().calibrated(state.log_scale.exp(), &state.biases))
    }
}

impl Answer {
    fn allows(&self, class: usize) -> bool {
        self.classes.contains(&class) != self.is_refusal
    }

    /// Returns −ln p(allowed classes) at these logits, and its slope along each.
    fn loss(&self, logits: &[f64]) -> (f64, Vec<f64>) {
        let allowed: Vec<f64> =
            logits.iter().enumerate().map(|(class, logit)| if self.allows(class) { *logit } else { f64::MIN }).collect();
        let [all, some] = [logits, &allowed].map(log_sum_exp);
        (all - some, logits.iter().zip(&allowed).map(|(logit, own)| (logit - all).exp() - (own - some).exp()).collect())
    }
}

fn log_sum_exp(values: &[f64]) -> f64 {
    let top = values.iter().copied().fold(f64::MIN, f64::max);
    top + values.iter().map(|value| (value - top).exp()).sum::<f64>().ln()
}

impl Calibrate {
    /// Fits a and b in units of their priors' deviations, so that a variance of 0 pins its parameter.
    fn fit(&self, state: &mut State, classes: usize) {
        let [of_scale, of_bias] = [self.temperature_variance, self.bias_variance].map(|variance| f64::from(variance).sqrt());
        let objective = |point: &[f64]| {
            let (scale, biases) = ((of_scale * point[0]).exp(), &point[1..]);
            let (mut value, mut gradient) = (point.iter().map(|own| own * own / 2.0).sum::<f64>(), point.to_vec());
            for answer in &state.answers {
                let scaled = || answer.logits.iter().map(|logit| scale * f64::from(*logit));
                let (loss, slopes) = answer.loss(&scaled().zip(biases).map(|(logit, bias)| logit + of_bias * bias).collect::<Vec<_>>());
                value += loss;
                gradient[0] += of_scale * scaled().zip(&slopes).map(|(logit, slope)| logit * slope).sum::<f64>();
                gradient[1..].iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += of_bias * slope);
            }
            (value, gradient)
        };
        let in_units = |value: f32, deviation: f64| if deviation > 0.0 { f64::from(value) / deviation } else { 0.0 };
        let mut start = vec![in_units(state.log_scale, of_scale)];
        start.extend((0..classes).map(|class| in_units(state.biases.get(class).copied().unwrap_or(0.0), of_bias)));
        let found = minimize(start, objective);
        state.log_scale = (of_scale * found[0]) as f32;
        state.biases = found[1..].iter().map(|bias| (of_bias * bias) as f32).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(variances: [f32; 2], answers: &[([f32; 3], &[usize], bool)]) -> State {
        let answer = |(logits, classes, is_refusal): &([f32; 3], &[usize], bool)| Answer {
            logits: logits.to_vec(),
            classes: classes.to_vec(),
            is_refusal: *is_refusal,
        };
        let mut state = State { answers: answers.iter().map(answer).collect(), ..State::default() };
        let [temperature_variance, bias_variance] = variances;
        Calibrate { k: 5, replay: 256, bias_variance, temperature_variance }.fit(&mut state, 3);
        state
    }

    #[test]
    fn a_fit_to_full_and_partial_labels_is_pytorchs() {
        let answers: [(_, &[usize], _); 4] =
            [([2.0, 1.0, -3.0], &[1], false), ([0.5, 0.0, 0.2], &[0, 1], true), ([4.0, -1.0, 0.0], &[0], false), ([1.0, 0.9, 0.0], &[0], true)];
        let state = fitted([0.25, 2.0], &answers);
        let expected = [0.0267, -1.0914, 0.3388, 0.7526];
        let found = [state.log_scale].into_iter().chain(state.biases.clone());
        assert!(found.zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3), "{:?}", state.biases);
    }

    #[test]
    fn a_variance_of_zero_keeps_the_frozen_model() {
        let state = fitted([0.0; 2], &[([9.0, 0.0, 0.0], &[2], false)]);
        assert_eq!((state.log_scale, state.biases), (0.0, vec![0.0; 3]));
    }
}
