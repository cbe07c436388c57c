use driftwise_protocol::{MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::{Method, Paper, Traits, UpdateStep};
use crate::Result;
use crate::learner::loss;

const PAPER: Paper = Paper {
    authors: "Dequan Wang, Evan Shelhamer, Shaoteng Liu, Bruno Olshausen, Trevor Darrell",
    title: "Tent: Fully Test-Time Adaptation by Entropy Minimization",
    venue: Some(("ICLR", 2021)),
};

/// Minimises the mean entropy of the predictions. The pass before the first step is the scored one.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Tent {
    /// The optimiser steps for each batch (T).
    #[schemars(range(min = 1, max = 100))]
    steps: usize,
}

impl Method for Tent {
    type State = ();

    fn info() -> MethodInfo {
        let summary = "Makes its own predictions more confident, by minimising their entropy.";
        let defaults = |modality| (SharedSettings::learning(modality), Self { steps: 1 });
        describe("tent", "Tent", summary, defaults).paper(PAPER).with_language_presets()
    }

    fn traits(&self, _: usize) -> Traits {
        Traits::stepping(self.steps)
    }

    async fn update(&self, _: &mut (), step: UpdateStep<'_>) -> Result<()> {
        for _ in 0..self.steps {
            step.learner.step(step.batch, |pass| loss::entropy(pass.logits())).await?;
        }
        Ok(())
    }
}
