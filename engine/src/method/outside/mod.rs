//! Running the methods that other crates register.

pub(crate) mod contract;
pub(crate) mod gradient;

use driftwise_protocol::{MethodInfo, Range, Reason, SettingInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::describe;
use super::registry::{Entry, taken};
use super::{Method, PredictStep, Prediction, UpdateStep};
use crate::feedback::Ask;
use crate::{Error, Result};
use contract::Step;

/// Makes a method known to every adapter of this process, which then finds it by its name. A taken name is refused.
pub fn register<M: contract::Method>() -> Result<()> {
    let settings = Outside::<M>::info().settings;
    let is_repeated = |name: &&str| settings.iter().filter(|setting| setting.name == *name).count() > 1;
    match M::SETTINGS.iter().map(|setting| setting.name).find(is_repeated) {
        Some(name) => Err(taken(name)),
        None => Entry::of::<Outside<M>>().register(),
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Common {
    /// The optimiser steps for each batch (T).
    #[schemars(range(min = 1, max = 100))]
    steps: usize,
    /// The classes offered over both rounds (K).
    #[schemars(range(min = 1, max = 1000))]
    k: Option<usize>,
}

#[derive(Deserialize)]
struct Outside<M> {
    #[serde(flatten)]
    common: Common,
    #[serde(flatten)]
    method: M,
}

impl<M: contract::Method> Method for Outside<M> {
    type State = M::State;

    fn info() -> MethodInfo {
        let mut info = describe(M::NAME, M::NAME, M::SUMMARY, |modality| {
            let shared =
                SharedSettings { budget: M::ASKS.then_some(0.05), ..SharedSettings::learning(modality) };
            (shared, Common { steps: 1, k: M::ASKS.then_some(5) })
        });
        info.settings.extend(M::SETTINGS.iter().map(|setting| SettingInfo {
            name: setting.name.into(),
            summary: setting.summary.into(),
            range: Range::Number { min: *setting.range.start(), max: *setting.range.end() },
            image_default: setting.default.into(),
            text_default: setting.default.into(),
        }));
        MethodInfo { asks: M::ASKS, ..info }
    }

    async fn predict(&self, state: &mut M::State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let mut prediction = Prediction::of(batch, learner.predict(batch)?).await?;
        let rows = if M::ASKS { self.method.ask(state, &prediction.probabilities) } else { Vec::new() };
        for row in rows {
            let probabilities = prediction.probabilities.get(row).ok_or_else(|| {
                Error::Usage(format!("`{}` asked about row {row} of a batch of {}", M::NAME, batch.len()))
            })?;
            if prediction.asks.len() < context.capacity && prediction.asks.iter().all(|ask| ask.row != row) {
                let ask = Ask::among_top(self.common.k.unwrap_or(1), probabilities, row, Reason::Chosen);
                prediction.asks.push(ask);
            }
        }
        Ok(prediction)
    }

    async fn update(&self, state: &mut M::State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        for _ in 0..self.common.steps {
            let pass = learner.first_pass(batch)?;
            let shown = Step {
                logits: pass.logits(),
                features: pass.outputs.features.clone(),
                answers: feedback.targets(),
                is_late: feedback.late,
            };
            let Some(loss) = self.method.loss(state, &shown) else { break };
            learner.optimizer_step(pass, loss).await?;
        }
        Ok(())
    }
}
