use std::collections::VecDeque;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use driftwise_data::random::{Generator, Purpose};
use driftwise_protocol::{Annotation, Case, MethodInfo, Modality, Optimizer, Params, Reason, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::compute::read_rows;
use crate::feedback::Ask;
use crate::learner::{AutogradPass, Batch, Buffer, ForwardMode, Learner, RunningStatistics, Subject, loss};
use crate::model::Weights;
use crate::vector::{guess, ranked};

const PAPER: Paper = Paper {
    authors: "Taeckyung Lee, Sorn Chottananurak, Junsu Kim, Jinwoo Shin, Taesik Gong, Sung-Ju Lee",
    title: "Test-Time Adaptation with Binary Feedback",
    venue: Some(("ICML", 2025)),
};

/// Asks yes or no about the few predictions that dropout shakes most. With π the mean probabilities
/// under dropout, it raises π for accepted labels and for unasked predictions that π agrees with,
/// and lowers it for rejected labels.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Bitta {
    /// The optimiser steps for each batch (T).
    #[schemars(range(min = 1, max = 100))]
    steps: usize,
    /// The yes-or-no questions for each batch.
    #[schemars(range(min = 0, max = 4096))]
    questions: usize,
    /// The passes with dropout that are averaged.
    #[schemars(range(min = 1, max = 32))]
    passes: usize,
    /// The dropout after each stage or layer.
    #[schemars(range(min = 0, max = 0.9))]
    dropout: f32,
    /// The accepted answers to keep, and as many rejected ones.
    #[schemars(range(min = 1, max = 1024))]
    memory: usize,
    /// How far BatchNorm's running statistics move toward a batch's.
    #[serde(default)]
    #[schemars(range(min = 0, max = 1), extend("only" = "image"))]
    stats_rate: f32,
    /// The chance that a weight returns to its source value after a batch.
    #[schemars(range(min = 0, max = 1))]
    restore: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The accepted and the rejected (decision, label) pairs, oldest first.
    memories: [VecDeque<(Subject, usize)>; 2],
    /// The rows of the last batch that were asked about.
    asked: Vec<usize>,
    #[serde(skip)]
    statistics: RunningStatistics,
}

impl Method for Bitta {
    type State = State;

    fn info() -> MethodInfo {
        let defaults = |modality: Modality| {
            let (params, learning_rate, optimizer) =
                (Some(Params::All), Some(1e-4), Some(Optimizer::Nesterov));
            let (questions, dropout, memory) = modality.pick((3, 0.3, 64), (1, 0.1, 8));
            (
                SharedSettings { params, learning_rate, optimizer, guard: Some(0.0), ..Default::default() },
                Self { steps: 3, questions, passes: 4, dropout, memory, stats_rate: 0.3, restore: 0.0 },
            )
        };
        let summary = "Asks yes or no about a few predictions a batch, and learns from both answers.";
        MethodInfo { asks: true, image_batch: 64, ..describe("bitta", "BiTTA", summary, defaults) }
            .paper(PAPER)
            .preset(Case::IMAGENET, None, json!({ "lr": 5e-5, "steps": 5, "dropout": 0.1, "restore": 0.01 }))
    }

    fn traits(&self, _: usize) -> Traits {
        // A step takes the batch and two memories, several times.
        Traits::stepping(self.steps * 3 * self.passes)
    }

    fn buffers(state: &State) -> Vec<(&'static str, &Buffer)> {
        vec![("running_statistics", &state.statistics.0)]
    }

    fn attach(state: &State, learner: &mut Learner) -> Result<()> {
        state.statistics.attach(learner)
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let mut prediction = Prediction::of(batch, learner.infer(batch)?.logits).await?;
        if self.stats_rate > 0.0 {
            let batch_statistics =
                learner.run(&learner.weights().clone(), ForwardMode::Training(batch, None))?.batch_statistics;
            state.statistics.update(learner, &batch_statistics, self.stats_rate).await?;
        }
        state.asked.clear();
        let questions = self.questions.min(context.capacity);
        if questions > 0 {
            let (weights, mut random) = (learner.weights().clone(), batch.generator(Purpose::Probe));
            let policy = read_rows(self.policy(learner, &weights, batch, &mut random, Vec::new())?).await?;
            let support =
                prediction.probabilities.iter().zip(policy).map(|(own, policy)| policy[guess(own).class]);
            state.asked.extend(ranked(&support.collect::<Vec<_>>()).into_iter().take(questions));

            // The question is about the prediction under the new statistics.
            let again = learner
                .infer(&batch.with(state.asked.iter().map(|row| batch.subject(*row))))?
                .probabilities()
                .await?;
            let ask = |(row, own): (&usize, Vec<f32>)| Ask {
                row: *row,
                reason: Reason::Shaky,
                candidates: Vec::new(),
                guess: Some(guess(&own)),
            };
            prediction.asks = state.asked.iter().zip(again).map(ask).collect();
        }
        Ok(prediction)
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        for (row, Annotation { target, .. }) in &feedback.annotations {
            let memory = &mut state.memories[usize::from(target.class().is_none())];
            memory.extend(target.classes().iter().map(|class| (batch.subject(*row), *class)));
            memory.drain(..memory.len().saturating_sub(self.memory));
        }
        let remembered = state.memories.iter().flatten().map(|(subject, _)| subject.clone());
        let unasked = (0..batch.len()).filter(|row| !state.asked.contains(row)).map(|row| batch.subject(row));
        let joined = batch.with(remembered.chain(unasked));
        // A late answer is learned from with the next batch.
        if feedback.late || joined.inputs.is_empty() {
            return Ok(());
        }
        let mut random = batch.generator(Purpose::Dropout);
        for _ in 0..self.steps {
            let (pass, loss) = self.loss(state, learner, &joined, &mut random).await?;
            learner.optimizer_step(pass, loss).await?;
        }
        if self.restore > 0.0 {
            learner.trainable()?.stochastic_restore(self.restore, batch.generator(Purpose::Restore));
        }
        Ok(())
    }
}

impl Bitta {
    /// Returns π, `[decisions, classes]`. `logits` are those of the passes that have already run.
    fn policy(
        &self,
        learner: &mut Learner,
        weights: &Weights,
        batch: &Batch,
        random: &mut Generator,
        mut logits: Vec<Tensor<2>>,
    ) -> Result<Tensor<2>> {
        while logits.len() < self.passes {
            logits.push(
                learner.run(weights, ForwardMode::Training(batch, Some((self.dropout, random))))?.logits,
            );
        }
        let shape = logits[0].dims();
        Ok(softmax(Tensor::stack::<3>(logits, 0), 2).mean_dim(0).reshape(shape))
    }

    /// `joined` is the accepted, the rejected and the unasked. As in the authors' code, π is taken
    /// for logits. That second softmax bounds the rejected term.
    async fn loss(
        &self,
        state: &State,
        learner: &mut Learner,
        joined: &Batch,
        random: &mut Generator,
    ) -> Result<(AutogradPass, Tensor<1>)> {
        let plain = learner
            .run(&learner.weights().clone(), ForwardMode::Training(joined, None))?
            .probabilities()
            .await?;
        let pass = learner.track(ForwardMode::Training(joined, Some((self.dropout, random))))?;
        let policy = self.policy(learner, &pass.weights, joined, random, vec![pass.logits()])?;
        let shaken = read_rows(policy.clone()).await?;

        let mut rows = 0..joined.len();
        let [right, wrong] = state.memories.each_ref().map(|memory| {
            memory.iter().zip(rows.by_ref()).map(|((_, class), row)| (row, *class)).collect::<Vec<_>>()
        });
        let own = rows.map(|row| (row, guess(&plain[row]).class));
        let agreed: Vec<_> = own.filter(|(row, class)| guess(&shaken[*row]).class == *class).collect();
        let term = |targets: &[(usize, usize)]| loss::cross_entropy(policy.clone(), targets);
        Ok((pass, term(&right) - term(&wrong) + term(&agreed)))
    }
}
