use burn::tensor::Tensor;
use driftwise_data::random::Purpose;
use driftwise_protocol::{Case, MethodInfo, Params, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::compute::{floats, read};
use crate::kernel::soft_cross_entropies;
use crate::learner::augment::{Strength, augment};
use crate::learner::{AutogradPass, Buffer, Ema, ForwardMode, Learner, loss};
use crate::model::Weights;
use crate::vector::guess;

const PAPER: Paper = Paper {
    authors: "Qin Wang, Olga Fink, Luc Van Gool, Dengxin Dai",
    title: "Continual Test-Time Domain Adaptation",
    venue: Some(("CVPR", 2022)),
};

/// A student learns from a teacher that is its own exponential moving average (EMA). The teacher makes the prediction,
/// over augmented copies where the source model is unsure of the batch.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Cotta {
    /// It augments when the source model's mean confidence is under this (a).
    #[schemars(range(min = 0, max = 1))]
    confidence: f32,
    /// The augmented copies that the teacher averages.
    #[schemars(range(min = 1, max = 256))]
    augmentations: usize,
    /// Whether it uses the symmetric cross-entropy.
    symmetric: bool,
    /// How far the EMA teacher moves toward the student in a batch.
    #[schemars(range(min = 0, max = 1))]
    teacher_rate: f32,
    /// The chance that a weight returns to its source value after a batch.
    #[schemars(range(min = 0, max = 1))]
    restore: f32,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct State {
    /// The teacher's logits for the last batch, row by row.
    target: Vec<f32>,
    #[serde(skip)]
    teacher: Ema,
}

impl Method for Cotta {
    type State = State;

    fn info() -> MethodInfo {
        let defaults = |modality| {
            let own = Self {
                confidence: 0.92,
                augmentations: 32,
                symmetric: false,
                teacher_rate: 0.001,
                restore: 0.01,
            };
            (SharedSettings { params: Some(Params::All), ..SharedSettings::learning(modality) }, own)
        };
        let summary = "Follows a slow teacher that averages over augmented images, so it needs images.";
        let imagenet = json!({ "lr": 0.01, "confidence": 0.1, "restore": 0.001, "symmetric": true });
        describe("cotta", "CoTTA", summary, defaults)
            .paper(PAPER)
            .preset(Case::CIFAR100, None, json!({ "confidence": 0.72 }))
            .preset(Case::IMAGENET, None, imagenet)
            .images_only()
    }

    fn traits(&self, _: usize) -> Traits {
        let beyond_weights = Some("the mean over augmented views".into());
        Traits { beyond_weights, forward_passes: self.augmentations as f64, ..Traits::default() }
    }

    fn buffers(state: &State) -> Vec<(&'static str, &Buffer)> {
        vec![("ema", &state.teacher.0)]
    }

    fn weights(&self, state: &State, learner: &mut Learner) -> Result<Weights> {
        state.teacher.weights(learner)
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, .. } = step;
        let source = learner.anchor(batch)?.probabilities().await?;
        let confidence = source.iter().map(|row| guess(row).confidence).sum::<f32>() / batch.len() as f32;
        let teacher = state.teacher.weights(learner)?;
        let logits = if confidence < self.confidence {
            let (pictures, mut random) = (batch.pictures(0..batch.len()), batch.generator(Purpose::Augment));
            let mut copies = Vec::new();
            for _ in 0..self.augmentations {
                let copy = augment(&pictures, Strength::Full, &mut random);
                copies.push(learner.run(&teacher, ForwardMode::Pictures(&copy))?.logits);
            }
            Tensor::stack::<3>(copies, 0).mean_dim(0).reshape([batch.len(), source[0].len()])
        } else {
            learner.run(&teacher, ForwardMode::Plain(batch))?.logits
        };
        state.target = read(logits.clone()).await?;
        Prediction::of(batch, logits).await
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, .. } = step;
        // The guard may have reset the method since its prediction.
        if state.target.is_empty() {
            return Ok(());
        }
        let shape = [batch.len(), learner.model().classes().len()];
        let target = floats(std::mem::take(&mut state.target), shape, learner.model().device());
        let measure = if self.symmetric { loss::symmetric_cross_entropies } else { soft_cross_entropies };
        if learner.step(batch, |pass: &AutogradPass| measure(target, pass.logits()).mean()).await? {
            state.teacher.update(learner, self.teacher_rate)?;
            learner.trainable()?.stochastic_restore(self.restore, batch.generator(Purpose::Restore));
        }
        Ok(())
    }
}
