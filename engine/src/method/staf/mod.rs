mod memory;

use burn::tensor::Tensor;
use driftwise_data::random::{Purpose, dropout_mask};
use driftwise_protocol::{MethodInfo, SharedSettings, StafTrace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits};
use crate::Result;
use crate::compute::{floats, read, read_rows};
use crate::kernel::softmax;
use crate::learner::{AutogradPass, Batch, loss};
use memory::{HostOutputs, Memory};

pub(super) const PAPER: Paper = Paper {
    authors: "Haoyu Xiong, Xinchun Zhang, Leixin Yang, Yu Xiang, Gang Fang",
    title: "STAF: Pushing the Boundaries of Test-Time Adaptation Towards Practical Noise Scenarios",
    venue: None,
};

/// STAF (Algorithm 1). It needs no answers, so all of it happens in `predict`: a step on the
/// consistency of dropout views (MPC), a prediction corrected by a memory of neighbours (RMC),
/// and a random return of weights to their source values (DPR).
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Staf {
    /// Whether it learns from consistency between dropout views; off minimises entropy.
    mpc: bool,
    /// Whether it corrects predictions with neighbours from the memory.
    rmc: bool,
    /// Whether it returns random weights to their source values.
    dpr: bool,
    /// The dropout views (m), at rates 0.1, 0.2 and so on.
    #[schemars(range(min = 1, max = 9))]
    views: usize,
    /// The neighbours that correct a prediction.
    #[schemars(range(min = 1, max = 1000))]
    k: usize,
    /// The memory's size, as pairs for each class.
    #[schemars(range(min = 1, max = 10_000))]
    memory: usize,
    /// The base chance that a weight is restored (ρ₀).
    #[schemars(range(min = 0, max = 1))]
    rho: f32,
}

impl Method for Staf {
    type State = Memory;

    fn info() -> MethodInfo {
        let own = || Self { mpc: true, rmc: true, dpr: true, views: 5, k: 6, memory: 100, rho: 0.1 };
        let summary = "Adapts stably with no labels: dropout consistency, a memory of neighbours, and restored weights.";
        describe("staf", "STAF", summary, |modality| (SharedSettings::learning(modality), own()))
            .paper(PAPER)
            .needs_fixed_classes()
    }

    fn traits(&self, _: usize) -> Traits {
        let beyond_weights = Some("its memory of earlier items".into());
        Traits { beyond_weights, forward_passes: 2.0, ..Traits::default() }
    }

    async fn predict(&self, memory: &mut Memory, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let before = learner.predict(batch)?;
        let mut views = Vec::new();
        if self.mpc {
            learner.step(batch, |pass| self.consistency(pass, batch, &mut views)).await?;
        } else {
            learner.step(batch, |pass| loss::entropy(pass.logits())).await?;
        }

        let after = learner.infer(batch)?;
        let adapted = HostOutputs::read(after.clone()).await?;
        let mut trace = StafTrace { after: adapted.probabilities[0].clone(), ..Default::default() };
        let probabilities = if self.rmc {
            let anchor = HostOutputs::read(learner.anchor(batch)?).await?;
            memory.store(
                &adapted,
                &anchor,
                batch.place_in_stream(0),
                self.memory * learner.model().classes().len(),
            );
            trace.neighbours = memory.neighbours(&adapted.features[0], self.k);
            memory.correct(&adapted, self.k)
        } else {
            adapted.probabilities
        };

        if self.dpr {
            // Eqs. 10–12: the more the step changed the predictions, the more is restored.
            let tau = read(loss::symmetric_divergence(before.clone(), after.logits)).await?[0];
            trace.restore_rate = (self.rho * tau.exp()).min(1.0);
            trace.restored = learner
                .trainable()?
                .stochastic_restore(trace.restore_rate, batch.generator(Purpose::Restore));
        }

        if context.explain {
            let first_rows = std::iter::once(before).chain(views).map(|logits| logits.narrow(0, 0, 1));
            trace.views = read_rows(softmax(Tensor::cat(first_rows.collect(), 0))).await?;
            trace.before = trace.views.remove(0);
        }
        Ok(Prediction { probabilities, staf: context.explain.then_some(trace), ..Default::default() })
    }
}

impl Staf {
    /// Eqs. 2–4: the mean divergence between the plain prediction and each dropout view.
    /// The gradient flows through both sides. Each view's logits are left in `views`.
    fn consistency(&self, pass: &AutogradPass, batch: &Batch, views: &mut Vec<Tensor<2>>) -> Tensor<1> {
        let features = &pass.outputs.features;
        let (shape, device) = (features.dims(), features.device().without_autodiff());
        let mut random = batch.generator(Purpose::Dropout);
        let mut divergences = Vec::new();
        for view in 1..=self.views {
            let mask =
                floats(dropout_mask(&mut random, 0.1 * view as f32, shape[0] * shape[1]), shape, &device);
            let logits = pass.head(features.clone() * mask);
            views.push(logits.clone().without_autodiff());
            divergences.push(loss::symmetric_divergence(pass.logits(), logits));
        }
        Tensor::cat(divergences, 0).mean()
    }
}
