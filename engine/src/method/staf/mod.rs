mod memory;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use driftwise_data::random::{Purpose, dropout_mask};
use driftwise_protocol::{MethodInfo, Range, StafTrace};
use serde::Deserialize;
use serde_json::json;

use super::describe::{self, Describe, SHARE, count, setting};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::compute::{floats, read, read_rows};
use crate::learner::{AutogradPass, Batch, Learner, loss};
use memory::{Memory, Snapshots};

/// STAF (Algorithm 1). It needs no answers, so all of it happens in `predict`: a step on the
/// consistency of dropout views (MPC), a prediction corrected by a memory of neighbours (RMC),
/// and a random return of weights to their source values (DPR).
#[derive(Deserialize)]
pub(super) struct Staf {
    mpc: bool,
    rmc: bool,
    dpr: bool,
    views: usize,
    k: usize,
    memory: usize,
    rho: f32,
}

impl Method for Staf {
    type State = Memory;

    fn info() -> MethodInfo {
        let own = [
            setting(
                "mpc",
                Range::Switch,
                json!(true),
                "Learn from consistency between dropout views; off minimises entropy",
            ),
            setting("rmc", Range::Switch, json!(true), "Correct predictions with neighbours from the memory"),
            setting("dpr", Range::Switch, json!(true), "Return random weights to their source values"),
            setting("views", count(1, 9), json!(5), "Dropout views (m), at rates 0.1, 0.2 and so on"),
            setting("k", count(1, 1000), json!(6), "Neighbours that correct a prediction"),
            setting("memory", count(1, 10_000), json!(100), "Memory size, as pairs for each class"),
            setting("rho", SHARE, json!(0.1), "Base chance that a weight is restored (ρ₀)"),
        ];
        let settings = describe::learning(own);
        let summary = "Adapts stably with no labels: dropout consistency, a memory of neighbours, and restored weights.";
        describe::method(
            "staf",
            "STAF",
            summary,
            Some("Xiong et al., STAF: Pushing the Boundaries of Test-Time Adaptation"),
            settings,
        )
        .needs_fixed_classes()
    }

    fn beyond_weights(&self) -> Option<String> {
        Some("its memory of earlier items".into())
    }

    async fn predict(
        &self,
        memory: &mut Memory,
        learner: &mut Learner,
        batch: &Batch,
        turn: Turn<'_>,
    ) -> Result<Prediction> {
        let before = learner.predict(batch)?;
        let mut views = Vec::new();
        if self.mpc {
            learner.step(batch, |pass| self.consistency(pass, batch, &mut views)).await?;
        } else {
            learner.step(batch, |pass| loss::entropy(pass.logits())).await?;
        }

        let after = learner.infer(batch)?;
        let adapted = Snapshots::read(after.clone()).await?;
        let mut trace = StafTrace { after: adapted.probabilities[0].clone(), ..Default::default() };
        let probabilities = if self.rmc {
            let anchor = Snapshots::read(learner.anchor(batch)?).await?;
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
            trace.restored =
                learner.trainable()?.restore(trace.restore_rate, batch.generator(Purpose::Restore));
        }

        if turn.explain {
            let first_rows = std::iter::once(before).chain(views).map(|logits| logits.narrow(0, 0, 1));
            trace.views = read_rows(softmax(Tensor::cat(first_rows.collect(), 0), 1)).await?;
            trace.before = trace.views.remove(0);
        }
        Ok(Prediction { probabilities, staf: turn.explain.then_some(trace), ..Default::default() })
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
