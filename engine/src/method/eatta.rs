use driftwise_data::random::{Purpose, normal};
use driftwise_protocol::{Case, MethodInfo, Params, Reason, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::compute::floats;
use crate::feedback::Ask;
use crate::kernel::{Precision, linear, softmax};
use crate::learner::{Batch, Gradient, Learner, loss};
use crate::vector::{entropy_of, guess, ranked};

const PAPER: Paper = Paper {
    authors: "Guowei Wang, Changxing Ding",
    title: "Effortless Active Labeling for Long-Term Test-Time Adaptation",
    venue: Some(("CVPR", 2025)),
};
/// What the weights of the two losses keep of themselves in a batch.
const MOMENTUM: f32 = 0.8;

/// Asks for the label of the sample whose p[ŷ] a little noise on its features changes most. It steps on
/// w₁·L₁ + w₂·L₂, the entropy of confident samples and the answer's cross-entropy, weighted so that their gradients
/// are about as long.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Eatta {
    /// The labels to ask for in each batch.
    #[schemars(range(min = 0, max = 4096))]
    questions: usize,
    /// The deviation of the noise on the features (σ).
    #[schemars(range(min = 0, max = 10))]
    noise: f32,
    /// It lowers the entropy only where that is under this share of ln C.
    #[schemars(range(min = 0, max = 1))]
    margin: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The ŷ and the change of each question, in the batch before the last and in the last.
    recent: [Vec<(usize, f32)>; 2],
    /// The running w₁. The two weights add up to 2.
    weight: Option<f32>,
}

impl Method for Eatta {
    type State = State;

    fn info() -> MethodInfo {
        let defaults = |modality| {
            let shared =
                SharedSettings { params: Some(Params::LowerNorm), ..SharedSettings::learning(modality) };
            (shared, Self { questions: 1, noise: 0.01, margin: 0.4 })
        };
        let summary = "Asks for one full label a batch, and balances it against Tent on confident samples.";
        MethodInfo { asks: true, ..describe("eatta", "EATTA", summary, defaults) }
            .paper(PAPER)
            .preset(Case::VIT, None, json!({ "params": "early_norm" }))
            .needs_fixed_classes()
    }

    fn traits(&self, _: usize) -> Traits {
        Traits::stepping(2)
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let logits = learner.predict(batch)?;
        // The output layer is linear, so noise on its input adds its own logits.
        let (matrix, _) = learner.model().output_weights(learner.weights());
        let (shape, mut random) = ([batch.len(), matrix.dims()[1]], batch.generator(Purpose::Probe));
        let noise = (0..shape[0] * shape[1]).map(|_| self.noise * normal(&mut random)).collect();
        let noise = linear(floats(noise, shape, learner.model().device()), matrix, None, Precision::Float32);
        let mut rows = batch.read(vec![softmax(logits.clone()), softmax(logits + noise)]).await?;
        let probabilities = rows.remove(0);
        let change = |(own, noisy): (&Vec<f32>, &Vec<f32>)| {
            let top = guess(own);
            (top.class, (top.confidence - noisy[top.class]).abs())
        };
        let changes: Vec<_> = probabilities.iter().zip(&rows[0]).map(change).collect();
        let asked = state.choose(&changes, self.questions.min(context.capacity));
        let ask = |row: usize| Ask::among_top(usize::MAX, &probabilities[row], row, Reason::Shaky);
        Ok(Prediction { asks: asked.into_iter().map(ask).collect(), probabilities, ..Prediction::default() })
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        let targets = feedback.targets();
        let unlabelled =
            if feedback.late { None } else { self.entropy_gradient(learner, batch, &targets).await? };
        let mut labelled = None;
        // burn frees a graph with its backward pass, so the second gradient takes a second forward pass.
        if !targets.is_empty() {
            let pass = learner.first_pass(batch)?;
            let loss = loss::cross_entropy(pass.logits(), &targets);
            labelled = learner.gradient(pass, loss).await?;
        }
        if let (Some(first), Some(second)) = (&unlabelled, &labelled) {
            let own = 2.0 * second.length / (first.length + second.length).max(f32::MIN_POSITIVE);
            state.weight =
                Some(state.weight.map_or(own, |weight| MOMENTUM * weight + (1.0 - MOMENTUM) * own));
        }
        let weight = state.weight.unwrap_or(1.0);
        let parts = [unlabelled.map(|own| own.scaled(weight)), labelled.map(|own| own.scaled(2.0 - weight))];
        parts.into_iter().flatten().reduce(Gradient::plus).map_or(Ok(()), |gradient| learner.apply(gradient))
    }
}

impl Eatta {
    /// Returns the gradient of L₁, if any sample without an answer is confident.
    async fn entropy_gradient(
        &self,
        learner: &mut Learner,
        batch: &Batch,
        answered: &[(usize, usize)],
    ) -> Result<Option<Gradient>> {
        let Some((pass, probabilities)) = learner.inspect(batch).await? else { return Ok(None) };
        let is_kept = |row: &usize| {
            entropy_of(&probabilities[*row]) < learner.entropy_limit(self.margin)
                && answered.iter().all(|(other, _)| other != row)
        };
        let kept: Vec<_> = (0..batch.len()).filter(is_kept).map(|row| (row, 1.0)).collect();
        learner.count_kept(kept.len());
        if kept.is_empty() {
            return Ok(None);
        }
        let loss = loss::weighted(loss::entropies(pass.logits()), &kept);
        learner.gradient(pass, loss).await
    }
}

impl State {
    /// Takes each row's ŷ and change, and returns the rows to ask about. Where the largest change is of a class that
    /// was lately asked about with a larger one, the next row of another class takes its place.
    fn choose(&mut self, changes: &[(usize, f32)], count: usize) -> Vec<usize> {
        let mut left = ranked(&changes.iter().map(|(_, change)| -change).collect::<Vec<_>>());
        let next = |_| {
            let (class, change) = changes[left[0]];
            let is_known =
                self.recent.iter().flatten().any(|(other, larger)| *other == class && *larger > change);
            left.remove(left.iter().position(|row| !is_known || changes[*row].0 != class).unwrap_or(0))
        };
        let asked: Vec<usize> = (0..count.min(changes.len())).map(next).collect();
        self.recent = [std::mem::take(&mut self.recent[1]), asked.iter().map(|row| changes[*row]).collect()];
        asked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_that_was_lately_asked_about_waits_unless_its_change_is_larger() {
        let mut state = State::default();
        let mut ask = |change| state.choose(&[(1, 0.1), (0, change), (0, 0.2)], 1)[0];
        assert_eq!([0.5, 0.6, 0.4, 0.4, 0.4].map(&mut ask), [1, 1, 0, 0, 1]);
    }
}
