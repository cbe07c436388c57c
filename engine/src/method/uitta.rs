use driftwise_protocol::{MethodInfo, Range};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{self, ANSWERING, Describe, PERSON, SHARE, TAGGING, count, setting, up_to};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::feedback::{Ask, Feedback, GateSettings, GateState};
use crate::learner::{Batch, Learner, Replay};
use crate::vector::top_classes;

/// UiTTA (Algorithm 1). Certain predictions become their own targets. For the others, a user says
/// whether the top class is right, and if not, picks among the next K − 1. The loss is the
/// cross-entropy over the decisions that got a target. The learner makes Fast UiTTA's cuts.
///
/// `budget`, `spend` and `replay` are ours, for a live person. Their defaults give the paper's method.
#[derive(Deserialize)]
pub(super) struct Uitta {
    /// OAL has none: it offers every class.
    k: Option<usize>,
    steps: usize,
    replay: usize,
    #[serde(flatten)]
    gate: GateSettings,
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
        let own = [
            describe::steps(json!([5, 1])),
            describe::listed(json!([5, 2])),
            setting(
                "alpha",
                up_to(100.0),
                json!(1.0),
                "Gate scale (α). Lower asks more; 0 asks about everything",
            ),
            setting(
                "warmup",
                Range::CountOrShare,
                json!([0.05, 0.01]),
                "Items before the gate opens, or a share of the first domain",
            ),
            describe::budget(1.0),
            setting(
                "spend",
                Range::Switch,
                json!(false),
                "Use up the budget, even on items that pass the gate",
            ),
            setting("replay", count(0, 1024), json!(0), "Answered items to keep and learn from again"),
            setting(
                "cut",
                SHARE,
                json!([null, 0.0]),
                "Fast UiTTA: the chance that a backward pass is cut (p); 1 freezes the lower layers",
            ),
            setting(
                "cut_layer",
                count(0, 48),
                json!([null, 12]),
                "The highest layer that a cut leaves out (N); 0 is the embeddings",
            ),
        ];
        let settings = describe::learning(own);
        let summary = "When unsure, asks a person two cheap questions and learns from the answers.";
        let paper = Some("UiTTA: Online Test-Time Adaptation by User Interaction");
        MethodInfo { asks: true, ..describe::method("uitta", "UiTTA", summary, paper, settings) }
            .defaults(json!({ "params": ["norm", "all"], "lr": [1e-3, 1e-6] }))
            .with_language_presets()
            .preset(TAGGING, None, json!({ "k": 3 }))
            .preset(ANSWERING, None, json!({ "k": 3 }))
            .preset(PERSON, Some(8), json!({ "warmup": 16 }))
    }

    async fn predict(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        turn: Turn<'_>,
    ) -> Result<Prediction> {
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

        let sorted = state.gate.sort(&self.gate, &confidences, turn.capacity, turn.domain_size);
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

    async fn learn(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        feedback: &Feedback,
    ) -> Result<()> {
        feedback.answers.iter().for_each(|answer| state.gate.observe(answer));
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

    fn note(&self, classes: usize) -> Option<String> {
        let k = self.k.filter(|k| *k >= classes)?;
        Some(format!("K = {k} covers all {classes} classes, so every answer is a full label."))
    }
}
