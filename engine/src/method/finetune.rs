use std::collections::VecDeque;

use driftwise_protocol::{Case, MethodInfo, Modality, Params, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::compute::{floats, read_rows};
use crate::feedback::Margins;
use crate::learner::{ForwardMode, loss};

/// Plain fine-tuning: after each answer, it minimises the head's cross-entropy on the latest full labels.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Finetune {
    /// The classes offered over both rounds (K).
    #[schemars(range(min = 1, max = 1000))]
    k: usize,
    /// The optimiser steps after each batch that has an answer.
    #[schemars(range(min = 1, max = 100))]
    steps: usize,
    /// The answers to keep and train on.
    #[schemars(range(min = 1, max = 1024))]
    replay: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    margins: Margins,
    /// The frozen encoder's features of each answered input, with its class.
    answers: VecDeque<(Vec<f32>, usize)>,
}

impl Method for Finetune {
    type State = State;

    const LEARNS_FROM_AUDITS: bool = true;

    fn info() -> MethodInfo {
        let defaults = |modality: Modality| {
            let (params, learning_rate) = (Some(Params::Head), Some(modality.pick(3e-3, 3e-4)));
            let usual = SharedSettings { stored_stats: None, ..SharedSettings::learning(modality) };
            let shared = SharedSettings { params, learning_rate, budget: Some(0.05), ..usual };
            (shared, Self { k: 5, steps: 5, replay: 256 })
        };
        let summary = "Fine-tunes the head on a few answers. The rest of the network stays frozen.";
        let info = describe("finetune", "Fine-tune", summary, defaults);
        MethodInfo { asks: true, image_batch: 20, presets: Vec::new(), ..info }
            .needs_fixed_classes()
            .preset(Case::IMAGENET, Some(16), json!({}))
            .preset(Case::PERSON, Some(8), json!({}))
    }

    fn traits(&self, _: usize) -> Traits {
        Traits { forward_passes: 1.0, ..Traits::stepping(0) }
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let probabilities = batch.probabilities(learner.infer(batch)?.logits).await?;
        let asks = state.margins.ask(&probabilities, self.k, learner.settings(), context.capacity);
        Ok(Prediction { probabilities, asks, ..Prediction::default() })
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let (UpdateStep { learner, batch, .. }, targets) = (&step, step.feedback.targets());
        if targets.is_empty() {
            return Ok(());
        }
        let features = read_rows(learner.infer_again(batch)?.features).await?;
        state.answers.extend(targets.iter().map(|(row, class)| (features[*row].clone(), *class)));
        state.answers.drain(..state.answers.len().saturating_sub(self.replay));
        let (rows, classes): (Vec<_>, Vec<_>) = state.answers.iter().cloned().unzip();
        let features = floats(rows.concat(), [rows.len(), rows[0].len()], learner.model().device());
        let targets = Vec::from_iter(classes.into_iter().enumerate());
        for _ in 0..self.steps {
            let pass = step.learner.track(ForwardMode::Plain(step.batch))?;
            let loss = loss::cross_entropy(pass.head(features.clone()), &targets);
            step.learner.optimizer_step(pass, loss).await?;
        }
        Ok(())
    }
}
