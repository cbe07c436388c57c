//! The weights that adapt, θ, beside their source values θ₀. Methods see each as one flat vector.

mod group;
mod saved;

use burn::tensor::{Gradients, Tensor};
use driftwise_protocol::Input;
use rand::RngExt;
use serde::Deserialize;

pub(super) use saved::SavedWeights;

use super::optimizer::{Averages, Optimizer};
use crate::compute::{floats, read};
use crate::model::{BatchStatistics, Model, ParamId, Role, Weights, join};
use crate::{Error, Result};
use driftwise_data::random::Generator;
use group::Group;

/// Which weights adapt.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Params {
    Norm,
    /// The norm layers below a ResNet's fourth stage.
    LowerNorm,
    Head,
    /// What an adapter file holds: the LoRA pairs, the norm layers and the head.
    Adapter,
    All,
}

impl Params {
    pub const NAMES: [&str; 5] = ["norm", "lower_norm", "head", "adapter", "all"];

    fn includes(self, role: Role) -> bool {
        match self {
            Self::Norm => matches!(role, Role::Norm | Role::TopNorm),
            Self::LowerNorm => role == Role::Norm,
            Self::Head => role == Role::Head,
            Self::Adapter => matches!(role, Role::Adapter | Role::Norm | Role::Head),
            Self::All => role != Role::Statistic,
        }
    }
}

pub(crate) struct Trainable {
    model: Model,
    ids: Vec<ParamId>,
    groups: Vec<Group>,
    /// The model's weights, with θ in place.
    weights: Weights,
    /// A slow average of θ, once a method has moved it.
    teacher: Option<Tensor<1>>,
    /// All of BatchNorm's running statistics, once a method has moved them.
    statistics: Option<Tensor<1>>,
}

/// A gradient, group by group. A group that the backward pass did not reach has none.
pub(super) type Pieces = Vec<Option<Tensor<1>>>;

impl Trainable {
    pub(super) fn new(model: &Model, params: Params) -> Result<Self> {
        if params == Params::Adapter && model.layout.select(|role| role == Role::Adapter).is_empty() {
            return Err(Error::Usage(
                "params=adapter needs a model with an adapter; choose norm, head or all".into(),
            ));
        }
        let ids = model.layout.select(|role| params.includes(role));
        let (groups, weights) = (Vec::new(), model.source.clone());
        let mut trainable =
            Self { model: model.clone(), ids, groups, weights, teacher: None, statistics: None };
        trainable.reset();
        Ok(trainable)
    }

    pub fn reset(&mut self) {
        // The words stay, so that a vector that a method keeps over a reset still fits θ.
        let words: Vec<usize> = self.groups.iter().flat_map(Group::words).collect();
        (self.groups, self.weights) = (Group::all(&self.model, &self.ids), self.model.source.clone());
        (self.teacher, self.statistics) = (None, None);
        self.admit(words);
    }

    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// How many values θ has now. It grows at its end as new words come.
    pub fn len(&self) -> usize {
        self.groups.iter().map(Group::len).sum()
    }

    /// Lets the rows for these inputs' words adapt, if the table of words does.
    pub fn admit_words_of(&mut self, inputs: &[Input]) -> Result<()> {
        if self.groups.iter().any(|group| group.rows.is_some()) {
            let sequences = self.model.tokenizer()?.sequences(inputs)?;
            self.admit(sequences.into_iter().flat_map(|sequence| sequence.ids));
        }
        Ok(())
    }

    fn admit(&mut self, words: impl IntoIterator<Item = usize>) {
        let Some(table) = self.groups.last_mut().filter(|group| group.rows.is_some()) else { return };
        if let (Some(added), Some(teacher)) = (table.admit(&self.model, words), &mut self.teacher) {
            *teacher = Tensor::cat(vec![teacher.clone(), added], 0);
        }
        table.put(&mut self.weights, &self.model.layout, table.current.clone());
    }

    /// The weights, with the adapted ones from this depth up as the leaves of a new graph.
    pub(super) fn tracked_weights(&self, lowest: usize) -> Weights {
        let mut weights = self.weights.clone();
        self.groups.iter().filter(|group| group.depth >= lowest).for_each(|group| group.track(&mut weights));
        weights
    }

    pub(super) fn gradient(&self, tracked: &Weights, gradients: &mut Gradients) -> Pieces {
        let mut of_group = |group: &Group| {
            let leaves = Some(group.tensors_in(tracked)).filter(|leaves| leaves[0].is_tracked())?;
            let of_leaf = |leaf: Tensor<1>| {
                leaf.grad_remove(gradients).unwrap_or_else(|| leaf.without_autodiff().zeros_like())
            };
            Some(join(leaves.into_iter().map(of_leaf).collect()))
        };
        self.groups.iter().map(&mut of_group).collect()
    }

    /// Shaped like θ.
    pub(super) fn joined_gradient(&self, pieces: &Pieces) -> Tensor<1> {
        let piece = |(group, piece): (&Group, &Option<Tensor<1>>)| {
            piece.clone().unwrap_or_else(|| group.source.zeros_like())
        };
        join(self.groups.iter().zip(pieces).map(piece).collect())
    }

    /// A group with no gradient is left alone, as in PyTorch: zeros would still move it by its momentum.
    pub(super) fn step(&mut self, optimizer: Optimizer, rate: f32, gradient: Pieces) {
        for (group, gradient) in self.groups.iter_mut().zip(gradient) {
            let Some(gradient) = gradient else { continue };
            group.current = optimizer.step(group.current.clone(), &mut group.averages, gradient, rate);
            group.put(&mut self.weights, &self.model.layout, group.current.clone());
        }
    }

    /// Scales the matrices, as AdamW's decay does. Biases and norm layers are spared.
    pub fn decay(&mut self, factor: f32) {
        for group in &mut self.groups {
            let tensors = group.tensors_in(&self.weights).into_iter().zip(&group.ids);
            let is_matrix = |id: &ParamId| self.model.layout.get(*id).shape.len() > 1;
            group.current = join(
                tensors.map(|(tensor, id)| if is_matrix(id) { tensor * factor } else { tensor }).collect(),
            );
            group.put(&mut self.weights, &self.model.layout, group.current.clone());
        }
    }

    pub fn forget_momentum(&mut self) {
        self.groups.iter_mut().for_each(|group| group.averages = Averages::default());
    }

    /// θ
    pub fn values(&self) -> Tensor<1> {
        join(self.groups.iter().map(|group| group.current.clone()).collect())
    }

    /// θ₀
    fn source(&self) -> Tensor<1> {
        join(self.groups.iter().map(|group| group.source.clone()).collect())
    }

    /// θ − θ₀, where θ is that of these weights. Gradients flow through it if they are tracked.
    pub fn movement(&self, weights: &Weights) -> Tensor<1> {
        join(self.groups.iter().flat_map(|group| group.tensors_in(weights)).collect()) - self.source()
    }

    pub fn set(&mut self, values: Tensor<1>) {
        let pieces = self.split(values);
        for (group, piece) in self.groups.iter_mut().zip(pieces) {
            group.put(&mut self.weights, &self.model.layout, piece.clone());
            group.current = piece;
        }
    }

    fn split(&self, values: Tensor<1>) -> Vec<Tensor<1>> {
        values.split_with_sizes(self.groups.iter().map(Group::len).collect(), 0)
    }

    /// θ ← (1 − share)·θ + share·θ₀
    pub fn pull_back(&mut self, share: f32) {
        let values = self.values();
        self.set(values.clone() + (self.source() - values) * share);
    }

    /// The weights, with the teacher's values in place of θ.
    pub fn teacher(&self) -> Weights {
        let mut weights = self.weights.clone();
        for (group, piece) in
            self.groups.iter().zip(self.split(self.teacher.clone().unwrap_or_else(|| self.source())))
        {
            group.put(&mut weights, &self.model.layout, piece);
        }
        weights
    }

    /// teacher ← (1 − share)·teacher + share·θ
    pub fn move_teacher(&mut self, share: f32) {
        let teacher = self.teacher.take().unwrap_or_else(|| self.source());
        self.teacher = Some(teacher.clone() + (self.values() - teacher) * share);
    }

    pub fn has_own_statistics(&self) -> bool {
        self.statistics.is_some()
    }

    /// Moves the running statistics toward a pass's, as PyTorch does, unless those are not finite.
    pub async fn absorb(&mut self, batch_statistics: &[BatchStatistics], momentum: f32) -> Result<()> {
        if batch_statistics.is_empty() {
            return Ok(());
        }
        let mut weights = self.weights.clone();
        for BatchStatistics { ids, moments, count } in batch_statistics.iter().cloned() {
            let unbiased = moments.variance.without_autodiff() * (count as f32 / (count - 1).max(1) as f32);
            for (id, batch) in ids.into_iter().zip([moments.mean.without_autodiff(), unbiased]) {
                weights.set(id, weights.flat(id) * (1.0 - momentum) + batch * momentum);
            }
        }
        let statistics = weights.joined(&self.statistic_ids());
        if read(statistics.clone().sum()).await?[0].is_finite() {
            (self.weights, self.statistics) = (weights, Some(statistics));
        }
        Ok(())
    }

    /// Returns each value to its source value with the chance `rate`.
    /// Gives, for each tensor, how many values were restored and how many it has.
    pub fn restore(&mut self, rate: f32, mut random: Generator) -> Vec<(usize, usize)> {
        let mask: Vec<f32> = (0..self.len()).map(|_| f32::from(random.random::<f32>() < rate)).collect();
        let count = |(_, piece): (_, &[f32])| (piece.iter().filter(|one| **one > 0.0).count(), piece.len());
        let counts = self.by_tensor(&mask).map(count).collect();
        let mask = floats(mask, [self.len()], self.model.device()).greater_elem(0.5);
        self.set(self.values().mask_where(mask, self.source()));
        counts
    }

    pub async fn drift(&self) -> Result<Vec<(String, f32)>> {
        let moves = read(self.values() - self.source()).await?;
        let distance =
            |(id, piece)| (self.model.layout.get(id).name.clone(), crate::vector::dot(piece, piece).sqrt());
        Ok(self.by_tensor(&moves).map(distance).collect())
    }

    fn statistic_ids(&self) -> Vec<ParamId> {
        self.model.layout.statistics()
    }

    /// Cuts a vector shaped like θ into its tensors. The table of words comes last, and gets what is left.
    fn by_tensor<'a>(&self, mut rest: &'a [f32]) -> impl Iterator<Item = (ParamId, &'a [f32])> {
        let ids = self.groups.iter().flat_map(|group| &group.ids);
        ids.filter_map(move |id| {
            Some((*id, rest.split_off(..self.model.layout.get(*id).len().min(rest.len()))?))
        })
    }
}
