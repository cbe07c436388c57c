use driftwise_data::picture::Picture;
use driftwise_data::random::Purpose;
use driftwise_protocol::{Case, Input, MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::kernel::soft_cross_entropies;
use crate::learner::augment::{Strength, augment};
use crate::learner::{Batch, Buffer, Ema, ForwardMode, Learner, loss};
use crate::model::{BatchStatistics, Model, Weights};
use crate::vector::{entropy_of, guess};

const PAPER: Paper = Paper {
    authors: "Longhui Yuan, Binhui Xie, Shuang Li",
    title: "Robust Test-Time Adaptation in Dynamic Scenarios",
    venue: Some(("CVPR", 2023)),
};

/// A student learns from its EMA teacher on a memory of recent, certain samples that is balanced over the classes.
/// Each has running BatchNorm statistics, which only that memory moves. The teacher makes the prediction.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Rotta {
    /// The samples in the memory. It takes a step each time that as many have come.
    #[schemars(range(min = 1, max = 1024))]
    memory: usize,
    /// How far BatchNorm's running statistics move toward the memory's in a step.
    #[schemars(range(min = 0, max = 1))]
    stats_rate: f32,
    /// How far the EMA teacher moves toward the student in a step.
    #[schemars(range(min = 0, max = 1))]
    teacher_rate: f32,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    input: Input,
    class: usize,
    /// H / ln C, or 1 if that is no number.
    uncertainty: f32,
    /// How many samples were offered before it.
    born: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The entries, oldest first.
    memory: Vec<Entry>,
    offered: usize,
    /// The teacher's class and uncertainty for each sample of the last batch.
    predicted: Vec<(usize, f32)>,
    #[serde(skip)]
    teacher: Ema,
    /// The teacher's running statistics, and the student's.
    #[serde(skip)]
    statistics: [Buffer; 2],
}

impl Method for Rotta {
    type State = State;

    fn info() -> MethodInfo {
        let defaults = |modality| {
            let own = Self { memory: 64, stats_rate: 0.05, teacher_rate: 0.001 };
            (SharedSettings { stored_stats: None, ..SharedSettings::learning(modality) }, own)
        };
        let summary =
            "Follows a slow teacher on a class-balanced memory of images, for classes that come in runs.";
        describe("rotta", "RoTTA", summary, defaults)
            .paper(PAPER)
            .preset(Case::IMAGENET, None, json!({ "optimizer": "adam", "lr": 1e-3 }))
            .images_only()
    }

    fn traits(&self, _: usize) -> Traits {
        Traits { forward_passes: 2.0, ..Traits::default() }
    }

    fn buffers(State { teacher, statistics, .. }: &State) -> Vec<(&'static str, &Buffer)> {
        vec![
            ("ema", &teacher.0),
            ("teacher_statistics", &statistics[0]),
            ("student_statistics", &statistics[1]),
        ]
    }

    fn weights(&self, state: &State, learner: &mut Learner) -> Result<Weights> {
        let mut weights = state.teacher.weights(learner)?;
        put(&state.statistics[0], learner.model(), &mut weights);
        Ok(weights)
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, .. } = step;
        let teacher = self.weights(state, learner)?;
        let prediction =
            Prediction::of(batch, learner.run(&teacher, ForwardMode::Plain(batch))?.logits).await?;
        let judged =
            |own: &Vec<f32>| (guess(own).class, (entropy_of(own) / learner.entropy_limit(1.0)).min(1.0));
        state.predicted = prediction.probabilities.iter().map(judged).collect();
        Ok(prediction)
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, .. } = step;
        for (input, (class, uncertainty)) in batch.inputs.iter().zip(std::mem::take(&mut state.predicted)) {
            let entry = Entry { input: input.clone(), class, uncertainty, born: state.offered };
            self.offer(&mut state.memory, entry, learner.model().classes().len());
            state.offered += 1;
            if state.offered.is_multiple_of(self.memory) {
                self.step(state, learner, batch).await?;
            }
        }
        Ok(())
    }
}

impl Rotta {
    /// Returns sigmoid(age / the memory's size), at the time when so many samples have been offered.
    fn staleness(&self, entry: &Entry, now: usize) -> f32 {
        1.0 / (1.0 + (-((now - entry.born) as f32) / self.memory as f32).exp())
    }

    /// A class that lacks its share takes a free place, or one from the fullest classes. Any other takes one of its
    /// own. The entry with the highest score leaves, unless the new one scores as high.
    fn offer(&self, memory: &mut Vec<Entry>, new: Entry, classes: usize) {
        let mut counts = vec![0; classes];
        memory.iter().for_each(|entry| counts[entry.class] += 1);
        let (is_short, fullest) = (counts[new.class] * classes < self.memory, counts.iter().max());
        let score = |entry: &Entry| self.staleness(entry, new.born) + entry.uncertainty;
        if !is_short || memory.len() >= self.memory {
            let may_leave = |entry: &Entry| {
                if is_short { Some(&counts[entry.class]) == fullest } else { entry.class == new.class }
            };
            let worst = (0..memory.len())
                .filter(|place| may_leave(&memory[*place]))
                .max_by(|a, b| score(&memory[*a]).total_cmp(&score(&memory[*b])));
            let Some(worst) = worst.filter(|worst| score(&memory[*worst]) > score(&new)) else { return };
            memory.remove(worst);
        }
        memory.push(new);
    }

    /// Steps on the mean of sigmoid(−age / size)·CE(teacher, student), where the student sees augmented copies.
    async fn step(&self, state: &State, learner: &mut Learner, batch: &Batch) -> Result<()> {
        let (model, teacher) = (learner.model().clone(), self.weights(state, learner)?);
        let pictures: Vec<_> = state.memory.iter().filter_map(|entry| Picture::of(&entry.input)).collect();
        let copies =
            augment(&pictures, Strength::Full, &mut batch.generator_at(Purpose::Augment, state.offered));
        let mode = |pictures| ForwardMode::Blended(pictures, 1.0 - self.stats_rate, usize::MAX);
        let target = learner.run(&teacher, mode(&pictures))?;
        let pass = learner.track_with(mode(&copies), |weights| put(&state.statistics[1], &model, weights))?;
        let used = [target.batch_statistics, pass.outputs.batch_statistics.clone()];
        let weights: Vec<_> =
            state.memory.iter().map(|entry| 1.0 - self.staleness(entry, state.offered)).enumerate().collect();
        let loss = loss::weighted(soft_cross_entropies(target.logits, pass.logits()), &weights);
        if learner.optimizer_step(pass, loss).await? {
            state.statistics.iter().zip(used).for_each(|(running, used)| keep(running, &model, used));
            state.teacher.update(learner, self.teacher_rate)?;
        }
        Ok(())
    }
}

fn put(running: &Buffer, model: &Model, weights: &mut Weights) {
    running
        .get()
        .into_iter()
        .for_each(|values| weights.spread(&model.layout, &model.layout.statistics(), values));
}

fn keep(running: &Buffer, model: &Model, used: Vec<BatchStatistics>) {
    if !used.is_empty() {
        running.set(model.source.clone().with_statistics(used).joined(&model.layout.statistics()));
    }
}
