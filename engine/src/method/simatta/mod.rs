mod cluster;

use std::collections::BTreeMap;

use driftwise_data::random::{Generator, Purpose, permutation};
use driftwise_protocol::{Case, MethodInfo, Modality, Optimizer, Params, Reason, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::compute::read_rows;
use crate::feedback::Ask;
use crate::learner::{Batch, Buffer, ForwardMode, Learner, RunningStatistics, Subject, loss};
use crate::vector::{entropy_of, guess, ranked};

const PAPER: Paper = Paper {
    authors: "Shurui Gui, Xiner Li, Shuiwang Ji",
    title: "Active Test-Time Adaptation: Theoretical Analyses and An Algorithm",
    venue: Some(("ICLR", 2024)),
};

/// The most source-like anchors that a batch adds. With fewer in all, labels count for little.
const SOURCE_LIKE_QUOTA: usize = 100;
const STATISTICS_RATE: f32 = 0.1;
const MOST_OPEN_QUESTIONS: usize = 4096;

/// Clusters the unsure samples with those labelled so far, and asks for the label at the centre of each
/// new cluster. It trains on those anchors, balanced by samples that the source model is sure of.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct SimAtta {
    /// The optimiser steps for each batch (T).
    #[schemars(range(min = 1, max = 100))]
    steps: usize,
    /// The clusters in the first batch; each later batch adds one.
    #[schemars(range(min = 1, max = 10_000))]
    clusters: usize,
    /// It asks only where the entropy is at least this.
    #[schemars(range(min = 0, max = 20))]
    high_entropy: f32,
    /// It trusts the source model where its entropy is under this.
    #[schemars(range(min = 0, max = 20))]
    low_entropy: f32,
    /// The most anchors of each kind to keep.
    #[schemars(range(min = 1, max = 1_000_000))]
    anchors: usize,
}

#[derive(Serialize, Deserialize)]
struct Anchor {
    input: Subject,
    class: usize,
    weight: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    batches: usize,
    /// Both kinds of anchor are oldest first.
    source_like: Vec<Anchor>,
    labelled: Vec<Anchor>,
    /// The size of each open question's cluster, by its position in the stream.
    open: BTreeMap<usize, f32>,
    #[serde(skip)]
    statistics: RunningStatistics,
}

impl Method for SimAtta {
    type State = State;

    fn info() -> MethodInfo {
        let defaults = |modality: Modality| {
            let (learning_rate, high_entropy, low_entropy) =
                modality.pick((Some(1e-3), 1e-2, 1e-4), (Some(1e-4), 0.1, 0.01));
            let (params, optimizer) = (Some(Params::All), Some(Optimizer::Sgd));
            (
                SharedSettings { params, learning_rate, optimizer, guard: Some(0.0), ..Default::default() },
                Self { steps: 10, clusters: 10, high_entropy, low_entropy, anchors: 10_000 },
            )
        };
        let summary =
            "Asks for full labels at the centres of new clusters, and trains on all that it has kept.";
        let imagenet = json!({ "optimizer": "sgd", "lr": 1e-4, "high_entropy": 0.1, "low_entropy": 0.1 });
        MethodInfo { asks: true, image_batch: 64, ..describe("simatta", "SimATTA", summary, defaults) }
            .paper(PAPER)
            .preset(Case::IMAGENET, Some(100), imagenet)
            .preset(Case::PAGE_IMAGES, None, json!({ "anchors": 128 }))
            .needs_fixed_classes()
    }

    fn traits(&self, _: usize) -> Traits {
        Traits::stepping(2 * self.steps)
    }

    fn buffers(state: &State) -> Vec<(&'static str, &Buffer)> {
        vec![("running_statistics", &state.statistics.0)]
    }

    fn attach(state: &State, learner: &mut Learner) -> Result<()> {
        state.statistics.attach(learner)
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let outputs = learner.infer(batch)?;
        let probabilities = outputs.probabilities().await?;
        self.add_source_like(state, &learner.anchor(batch)?.probabilities().await?, batch);

        // The points are the labelled anchors, and then the unsure rows.
        let mut points = Vec::new();
        for anchors in state.labelled.chunks(batch.len().max(64)) {
            let anchors = batch.with(anchors.iter().map(|anchor| anchor.input.clone()));
            points.extend(read_rows(learner.infer(&anchors)?.features).await?);
        }
        let is_unsure = |entropy: f32| entropy >= self.high_entropy || entropy.is_nan();
        let unsure: Vec<usize> =
            (0..batch.len()).filter(|row| is_unsure(entropy_of(&probabilities[*row]))).collect();
        let (features, known) = (read_rows(outputs.features).await?, points.len());
        points.extend(unsure.iter().map(|row| features[*row].clone()));
        let mut weights: Vec<f32> = state.labelled.iter().map(|anchor| anchor.weight).collect();
        weights.resize(points.len(), 1.0);
        let count = (self.clusters + state.batches).min(self.anchors + 1);
        state.batches += 1;

        let mut asks = Vec::new();
        for cluster in cluster::clusters(&points, &weights, count, &mut batch.generator(Purpose::Cluster)) {
            let anchors: Vec<usize> = cluster.iter().copied().filter(|point| *point < known).collect();
            for anchor in &anchors {
                state.labelled[*anchor].weight += cluster.len() as f32 / anchors.len() as f32;
            }
            if anchors.is_empty() && asks.len() < context.capacity {
                let row = unsure[cluster[0] - known];
                state.open.insert(batch.place_in_stream(row), cluster.len() as f32);
                asks.push(Ask::among_top(usize::MAX, &probabilities[row], row, Reason::Novel));
            }
        }
        asks.sort_by_key(|ask| ask.row);
        while state.open.len() > MOST_OPEN_QUESTIONS {
            state.open.pop_first();
        }
        Ok(Prediction { probabilities, asks, ..Default::default() })
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        for (row, annotation) in &feedback.annotations {
            let weight = state.open.remove(&batch.place_in_stream(*row)).unwrap_or(1.0);
            let anchor = |class| Anchor { input: batch.subject(*row), class, weight };
            state.labelled.extend(annotation.target.class().map(anchor));
        }
        for anchors in [&mut state.source_like, &mut state.labelled] {
            anchors.drain(..anchors.len().saturating_sub(self.anchors));
        }
        // A late answer is learned from with the next batch.
        if feedback.late { Ok(()) } else { self.train(state, learner, batch).await }
    }
}

impl SimAtta {
    fn add_source_like(&self, state: &mut State, source: &[Vec<f32>], batch: &Batch) {
        let entropies: Vec<f32> = source.iter().map(|row| entropy_of(row)).collect();
        let sure = ranked(&entropies).into_iter().filter(|row| entropies[*row] < self.low_entropy);
        let anchor =
            |row: usize| Anchor { input: batch.subject(row), class: guess(&source[row]).class, weight: 1.0 };
        state.source_like.extend(sure.take(SOURCE_LIKE_QUOTA).map(anchor));
    }

    /// Minimises (1 − λ)·CE(source-like) + λ·CE(labelled), on a fresh draw of each for every step.
    async fn train(&self, state: &State, learner: &mut Learner, batch: &Batch) -> Result<()> {
        let State { source_like, labelled, .. } = state;
        let steadying = if source_like.is_empty() { labelled } else { source_like };
        if steadying.is_empty() {
            return Ok(());
        }
        let most = if source_like.len() < SOURCE_LIKE_QUOTA { 0.2 } else { 1.0 };
        let lambda = (labelled.len() as f32 / (labelled.len() + source_like.len()) as f32).min(most);
        let mut random = batch.generator(Purpose::Train);
        learner.trainable()?.reset_optimizer();
        for _ in 0..self.steps {
            let (drawn, targets) = draw(steadying, batch, &mut random);
            let answered = (!labelled.is_empty()).then(|| draw(labelled, batch, &mut random));
            if let Some((drawn, _)) = &answered {
                learner.trainable()?.admit_tokens_of(&drawn.inputs)?;
            }
            let pass = learner.track(ForwardMode::Training(&drawn, None))?;
            let mut loss = loss::cross_entropy(pass.logits(), &targets) * (1.0 - lambda);
            state.statistics.update(learner, &pass.outputs.batch_statistics, STATISTICS_RATE).await?;
            if let Some((drawn, targets)) = answered {
                let outputs = learner.run(&pass.weights, ForwardMode::Training(&drawn, None))?;
                loss = loss + loss::cross_entropy(outputs.logits, &targets) * lambda;
                state.statistics.update(learner, &outputs.batch_statistics, STATISTICS_RATE).await?;
            }
            learner.optimizer_step(pass, loss).await?;
        }
        Ok(())
    }
}

/// Draws up to a batch of anchors, with their (row, class) targets.
fn draw(anchors: &[Anchor], batch: &Batch, random: &mut Generator) -> (Batch, Vec<(usize, usize)>) {
    let drawn: Vec<&Anchor> = permutation(random, anchors.len())
        .into_iter()
        .take(batch.len())
        .map(|place| &anchors[place])
        .collect();
    (
        batch.with(drawn.iter().map(|anchor| anchor.input.clone())),
        drawn.iter().map(|anchor| anchor.class).enumerate().collect(),
    )
}
