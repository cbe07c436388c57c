use driftwise_protocol::{MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::{Method, Paper, Traits, UpdateStep};
use crate::Result;
use crate::learner::loss;

const PAPER: Paper = Paper {
    authors: "Dong-Hyun Lee",
    title: "Pseudo-Label: The Simple and Efficient Semi-Supervised Learning Method for Deep Neural Networks",
    venue: Some(("ICML Workshop on Challenges in Representation Learning", 2013)),
};

/// Minimises the mean of −ln p(ŷ), with no threshold. Each step takes its own ŷ.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct PseudoLabel {
    /// The optimiser steps for each batch (T).
    #[schemars(range(min = 1, max = 100))]
    steps: usize,
}

impl Method for PseudoLabel {
    type State = ();

    fn info() -> MethodInfo {
        let summary = "Trains on its own predictions as if they were labels.";
        let defaults = |modality| (SharedSettings::learning(modality), Self { steps: 1 });
        describe("pl", "PL", summary, defaults).paper(PAPER).with_language_presets()
    }

    fn traits(&self, _: usize) -> Traits {
        Traits::stepping(self.steps)
    }

    async fn update(&self, _: &mut (), step: UpdateStep<'_>) -> Result<()> {
        for _ in 0..self.steps {
            step.learner.step(step.batch, |pass| loss::pseudo_label(pass.logits())).await?;
        }
        Ok(())
    }
}
