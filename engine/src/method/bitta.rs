use std::collections::VecDeque;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use driftwise_data::random::{Generator, Purpose};
use driftwise_protocol::{MethodInfo, Reason};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{self, Describe, IMAGENET, SHARE, count, setting, up_to};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::compute::read_rows;
use crate::feedback::{Ask, Feedback};
use crate::learner::{AutogradPass, Batch, ForwardMode, Learner, Subject, loss};
use crate::model::Weights;
use crate::vector::{guess, ranked};

/// Asks yes or no about the few predictions that dropout shakes most. With π the mean probabilities
/// under dropout, it raises π for accepted labels and for unasked predictions that π agrees with,
/// and lowers it for rejected labels.
#[derive(Deserialize)]
pub(super) struct Bitta {
    steps: usize,
    questions: usize,
    passes: usize,
    dropout: f32,
    memory: usize,
    #[serde(default)]
    stats_rate: f32,
    restore: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The accepted and the rejected (decision, label) pairs, oldest first.
    memories: [VecDeque<(Subject, usize)>; 2],
    /// The rows of the last batch that were asked about.
    asked: Vec<usize>,
}

impl Method for Bitta {
    type State = State;

    fn info() -> MethodInfo {
        let own = [
            describe::steps(json!(3)),
            setting("questions", count(0, 4096), json!([3, 1]), "Yes-or-no questions a batch"),
            setting("passes", count(1, 32), json!(4), "Passes with dropout that are averaged"),
            setting("dropout", up_to(0.9), json!([0.3, 0.1]), "Dropout after each stage or layer"),
            setting(
                "memory",
                count(1, 1024),
                json!([64, 8]),
                "Accepted answers to keep, and as many rejected ones",
            ),
            setting(
                "stats_rate",
                SHARE,
                json!([0.3, null]),
                "How far BatchNorm's running statistics move toward a batch's",
            ),
            describe::restore(0.0),
        ];
        let summary = "Asks yes or no about a few predictions a batch, and learns from both answers.";
        let info =
            describe::method("bitta", "BiTTA", summary, Some("Lee et al. 2025"), describe::learning(own));
        MethodInfo { asks: true, image_batch: 64, ..info }
            .defaults(json!({ "params": "all", "optimizer": "nesterov", "lr": 1e-4, "stored_stats": null }))
            .preset(IMAGENET, None, json!({ "lr": 5e-5, "steps": 5, "dropout": 0.1, "restore": 0.01 }))
    }

    async fn predict(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        turn: Turn<'_>,
    ) -> Result<Prediction> {
        let mut prediction = Prediction::of(batch, learner.infer(batch)?.logits).await?;
        if self.stats_rate > 0.0 {
            let batch_statistics =
                learner.run(&learner.weights().clone(), ForwardMode::Training(batch, None))?.batch_statistics;
            learner.trainable()?.absorb(&batch_statistics, self.stats_rate).await?;
        }
        state.asked.clear();
        let questions = self.questions.min(turn.capacity);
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

    async fn learn(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        feedback: &Feedback,
    ) -> Result<()> {
        for answer in &feedback.answers {
            let memory = &mut state.memories[usize::from(answer.target.is_none())];
            memory.push_back((batch.subject(answer.row), answer.guess.class));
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
            learner.descend(pass, loss).await?;
        }
        if self.restore > 0.0 {
            learner.trainable()?.restore(self.restore, batch.generator(Purpose::Restore));
        }
        Ok(())
    }
}

impl Bitta {
    /// π, `[decisions, classes]`. `logits` are those of the passes that have already run.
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
