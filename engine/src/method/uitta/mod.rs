mod gate;

use driftwise_protocol::{Case, MethodInfo, Modality, Params, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::feedback::Ask;
use crate::learner::Replay;
use crate::vector::top_classes;
use gate::{GateSettings, GateState};

const PAPER: Paper = Paper {
    authors: "Anonymous",
    title: "UiTTA: Online Test-Time Adaptation by User Interaction",
    venue: None,
};

/// UiTTA (Algorithm 1). Certain predictions become their own targets. For the others, a user says
/// whether the top class is right, and if not, picks among the next K − 1. The loss is the
/// cross-entropy over the decisions that got a target. The learner makes Fast UiTTA's cuts.
///
/// `budget`, `spend` and `replay` are ours, for a live person. Their defaults give the paper's method.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Uitta {
    /// The optimiser steps for each batch (T).
    #[schemars(range(min = 1, max = 100))]
    steps: usize,
    /// The classes offered over both rounds (K).
    #[schemars(range(min = 1, max = 1000))]
    k: Option<usize>,
    #[serde(flatten)]
    gate: GateSettings,
    /// The answered items to keep and learn from again.
    #[schemars(range(min = 0, max = 1024))]
    replay: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    gate: GateState,
    /// The last batch's certain predictions that nobody was asked about, as (row, class).
    certain: Vec<(usize, usize)>,
    replay: Replay,
}

impl Method for Uitta {
    type State = State;

    fn info() -> MethodInfo {
        let defaults = |modality: Modality| {
            let shared = SharedSettings { budget: Some(1.0), ..SharedSettings::learning(modality) };
            let (params, learning_rate) = (Some(Params::All), Some(1e-6));
            let for_text =
                SharedSettings { params, learning_rate, cut: Some(0.0), cut_layer: Some(12), ..shared };
            let (steps, k, warmup) = modality.pick((5, Some(5), 0.05), (1, Some(2), 0.01));
            let gate = GateSettings { alpha: 1.0, warmup, spend: false };
            (modality.pick(shared, for_text), Self { steps, k, gate, replay: 0 })
        };
        let summary = "When unsure, asks a person two cheap questions and learns from the answers.";
        let page = json!({ "params": "head", "warmup": 16, "budget": 0.25, "spend": true, "replay": 256 });
        let page_tagging = json!({ "lr": 1e-3, "steps": 5, "k": 4, "warmup": 8, "replay": 64 });
        // Replaying whole passages would take seconds a step.
        let page_answering = json!({
            "params": "norm", "lr": 3e-4, "steps": 1, "k": 3, "warmup": 4, "budget": 1.0, "spend": false, "replay": 0,
        });
        MethodInfo { asks: true, ..describe("uitta", "UiTTA", summary, defaults) }
            .paper(PAPER)
            .with_language_presets()
            // The paper's rates gain a few points on a stream of some hundreds. Its suites set them.
            .preset(Case::TAGGING, None, json!({ "k": 3, "lr": 1e-5, "steps": 1 }))
            .preset(Case::ANSWERING, None, json!({ "k": 3, "lr": 2e-5, "steps": 1 }))
            .preset(Case::PERSON, Some(8), json!({ "warmup": 16 }))
            .preset(Case::PAGE_IMAGES, None, page.clone())
            .preset(Case::PAGE_IMAGES, None, json!({ "lr": 0.01, "steps": 10, "k": 10 }))
            .preset(Case::PAGE_TEXT, None, page)
            .preset(Case::PAGE_TEXT, None, json!({ "lr": 1e-4, "steps": 3 }))
            .preset(Case::PAGE_TAGGING, None, page_tagging)
            .preset(Case::PAGE_ANSWERING, None, page_answering)
    }

    fn traits(&self, classes: usize) -> Traits {
        let note = |k| format!("K = {k} covers all {classes} classes, so every answer is a full label.");
        Traits { note: self.k.filter(|k| *k >= classes).map(note), ..Traits::stepping(self.steps) }
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        // With replay, steps run on a larger batch and can't reuse this pass.
        let logits = if self.replay > 0 { learner.infer(batch)?.logits } else { learner.predict(batch)? };
        let mut prediction = Prediction::of(batch, logits).await?;
        let lists: Vec<_> = prediction
            .probabilities
            .iter()
            .map(|row| top_classes(row, self.k.unwrap_or(usize::MAX)))
            .collect();
        let confidences: Vec<f32> =
            lists.iter().zip(&prediction.probabilities).map(|(list, row)| row[list[0]]).collect();

        let sorted = state.gate.sort(&self.gate, &confidences, context.capacity, context.domain_size);
        state.gate.count_extra_decisions(batch.len() - batch.inputs.len());
        state.certain = sorted.certain.into_iter().map(|row| (row, lists[row][0])).collect();
        prediction.gate = Some(sorted.gate);
        prediction.asks = sorted
            .asked
            .into_iter()
            .map(|(row, reason)| Ask { row, reason, candidates: lists[row][1..].to_vec(), guess: None })
            .collect();
        Ok(prediction)
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        feedback.annotations.iter().for_each(|(_, annotation)| state.gate.observe(annotation));
        let answered = feedback.targets();
        let mut targets = if feedback.late { Vec::new() } else { std::mem::take(&mut state.certain) };
        targets.extend(&answered);
        if !targets.is_empty() {
            state.replay.keep_latest(self.replay);
            state.replay.fit(learner, batch, targets, self.steps).await?;
        }
        if self.replay > 0 {
            state.replay.remember(learner, batch, &answered).await?;
        }
        Ok(())
    }
}
