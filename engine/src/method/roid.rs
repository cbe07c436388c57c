use burn::tensor::Tensor;
use driftwise_data::random::Purpose;
use driftwise_protocol::{MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::compute::{floats, indices};
use crate::kernel::softmax;
use crate::learner::augment::{Strength, augment};
use crate::learner::{Batch, ForwardMode, Learner, loss};
use crate::vector::{cosine, entropy_of, follow, guess, mean};

const PAPER: Paper = Paper {
    authors: "Robert A. Marsden, Mario Döbler, Bin Yang",
    title: "Universal Test-time Adaptation through Weight Ensembling, Diversity Weighting, and Prior Correction",
    venue: Some(("WACV", 2024)),
};

/// Learns from diverse samples, weighted by diversity u and certainty c, with a soft likelihood
/// ratio and consistency under augmentation. The weights keep leaning back to their source values.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Roid {
    /// Whether it also learns to agree with augmented copies.
    #[serde(default)]
    #[schemars(extend("only" = "image"))]
    consistency: bool,
    /// How far weight ensembling returns the weights toward those that it leans to, in a batch.
    #[schemars(range(min = 0, max = 1))]
    pub pull: f32,
    /// Whether it favours the classes that are common in the batch.
    prior_correction: bool,
}

/// The running mean m of the probabilities. Empty stands for uniform.
pub(super) type RunningMean = Vec<f32>;

impl Method for Roid {
    type State = RunningMean;

    fn info() -> MethodInfo {
        let defaults = |modality| (SharedSettings::learning(modality), Self::USUAL);
        let summary = "Learns from diverse, certain samples, and keeps leaning back to the source weights.";
        describe("roid", "ROID", summary, defaults).paper(PAPER).needs_fixed_classes()
    }

    fn traits(&self, _: usize) -> Traits {
        let correction =
            "its correction for each batch's mix of classes (which prior_correction=false turns off)";
        Traits { beyond_weights: self.prior_correction.then(|| correction.into()), ..Traits::default() }
    }

    async fn predict(&self, _: &mut RunningMean, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, .. } = step;
        let logits = learner.predict(batch)?;
        let plain = Prediction::of(batch, logits.clone()).await?;
        if !self.prior_correction {
            return Ok(plain);
        }
        let (prior, [samples, classes]) = (mean(&plain.probabilities), logits.dims());
        let smoothing = 1.0 / samples.min(classes) as f32 / guess(&prior).confidence;
        let prior =
            prior.iter().map(|share| (share + smoothing) / (1.0 + smoothing * classes as f32)).collect();
        // The authors scale the logits, not the probabilities.
        Prediction::of(batch, logits * floats(prior, [1, classes], learner.model().device())).await
    }

    async fn update(&self, running: &mut RunningMean, step: UpdateStep<'_>) -> Result<()> {
        if self.step(running, step.learner, step.batch).await? {
            step.learner.trainable()?.ensemble_with_source(self.pull);
        }
        Ok(())
    }
}

impl Roid {
    pub const USUAL: Self = Self { consistency: true, pull: 0.01, prior_correction: true };

    /// Takes the optimiser step, and says whether it did.
    pub async fn step(
        &self,
        running: &mut RunningMean,
        learner: &mut Learner,
        batch: &Batch,
    ) -> Result<bool> {
        let Some((pass, probabilities)) = learner.inspect(batch).await? else { return Ok(false) };
        running.resize(probabilities[0].len(), 1.0 / probabilities[0].len() as f32);
        let diversity = rescaled(probabilities.iter().map(|p| 1.0 - cosine(p, running)).collect());
        let certainty = rescaled(probabilities.iter().map(|p| -entropy_of(p)).collect());
        follow(running, mean(&probabilities));

        let usual = diversity.iter().sum::<f32>() / batch.len() as f32;
        let rows: Vec<usize> = (0..batch.len()).filter(|row| diversity[*row] >= usual).collect();
        let weights: Vec<_> =
            rows.iter().map(|row| (3.0 * diversity[*row] * certainty[*row]).exp()).enumerate().collect();
        let logits = pass.logits().select(0, indices(rows.iter().copied(), learner.model().device()));
        let mut losses = soft_likelihood_ratios(logits.clone());
        if self.consistency {
            let copies =
                augment(&batch.pictures(rows), Strength::Light, &mut batch.generator(Purpose::Augment));
            let augmented = learner.run(&pass.weights, ForwardMode::Pictures(&copies))?.logits;
            losses = losses + loss::symmetric_cross_entropies(logits, augmented);
        }
        let loss = loss::weighted(losses, &weights) * (weights.len() as f32 / batch.len() as f32);
        learner.optimizer_step(pass, loss).await
    }
}

/// Returns −Σ p̄·ln(p̄ / (1 − p̄) + 1e-5) with p̄ = min(p, 0.99), `[decisions, 1]`.
fn soft_likelihood_ratios(logits: Tensor<2>) -> Tensor<2> {
    let capped = softmax(logits).clamp_max(0.99);
    -((capped.clone() / (-capped.clone() + 1.0) + 1e-5).log() * capped).sum_dim(1)
}

/// Rescales from 0 for the lowest to 1 for the highest. Equal values all give 0.
fn rescaled(values: Vec<f32>) -> Vec<f32> {
    let low = values.iter().copied().fold(f32::MAX, f32::min);
    let range = values.iter().map(|value| value - low).fold(f32::MIN_POSITIVE, f32::max);
    values.into_iter().map(|value| (value - low) / range).collect()
}
