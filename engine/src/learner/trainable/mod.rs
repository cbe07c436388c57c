//! The trainable parameters θ, beside their source values θ₀. Methods see each as one flat vector.

mod group;
mod stored;

use burn::tensor::{Gradients, Tensor};
use driftwise_protocol::{Input, Optimizer, Params};
use rand::RngExt;

pub(crate) use stored::{StoredWeights, from_bytes, to_bytes};

use super::optimizer::OptimizerState;
use crate::compute::{floats, read};
use crate::kernel::{join, split};
use crate::model::{Model, ParamId, Role, Weights};
use crate::{Error, Result};
use driftwise_data::random::Generator;
use group::Group;

fn includes(params: Params, role: Role) -> bool {
    match params {
        Params::Norm => matches!(role, Role::Norm | Role::TopNorm),
        Params::LowerNorm | Params::EarlyNorm => role == Role::Norm,
        Params::Head => role == Role::Head,
        Params::Adapter => matches!(role, Role::Adapter | Role::Norm | Role::Head),
        Params::All => role != Role::Statistic,
    }
}

pub(crate) struct Trainable {
    model: Model,
    ids: Vec<ParamId>,
    groups: Vec<Group>,
    /// The model's weights, with θ in place.
    weights: Weights,
    /// Whether a method has put its own running statistics into those weights.
    pub has_own_statistics: bool,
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
        let (mut ids, layers) = (model.layout.select(|role| includes(params, role)), model.network.layers());
        ids.retain(|id| params != Params::EarlyNorm || model.layout.get(*id).depth <= layers - layers / 4);
        let (groups, weights) = (Vec::new(), model.source.clone());
        let mut trainable = Self { model: model.clone(), ids, groups, weights, has_own_statistics: false };
        trainable.reset();
        Ok(trainable)
    }

    pub fn reset(&mut self) {
        // The tokens stay, so that a vector that a method keeps over a reset still fits θ.
        let tokens: Vec<usize> = self.groups.iter().flat_map(Group::tokens).collect();
        (self.groups, self.weights) = (Group::all(&self.model, &self.ids), self.model.source.clone());
        self.has_own_statistics = false;
        self.admit(tokens);
    }

    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// Returns how many values θ has now. It grows at its end as new tokens come.
    pub fn len(&self) -> usize {
        self.groups.iter().map(Group::len).sum()
    }

    /// Lets the rows for these inputs' tokens adapt, if the embedding matrix does.
    pub fn admit_tokens_of(&mut self, inputs: &[Input]) -> Result<()> {
        if self.groups.iter().any(|group| group.rows.is_some()) {
            let sequences = self.model.tokenizer()?.sequences(inputs)?;
            self.admit(sequences.into_iter().flat_map(|sequence| sequence.ids));
        }
        Ok(())
    }

    fn admit(&mut self, tokens: impl IntoIterator<Item = usize>) {
        let Some(embeddings) = self.groups.last_mut().filter(|group| group.rows.is_some()) else { return };
        embeddings.admit(&self.model, tokens);
        embeddings.put(&mut self.weights, &self.model.layout, embeddings.current.clone());
    }

    /// Returns the weights, with the trainable ones from this depth up as the leaves of a new graph.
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

    /// Returns a gradient as one vector, shaped like θ.
    pub(super) fn joined_gradient(&self, pieces: &Pieces) -> Tensor<1> {
        let piece = |(group, piece): (&Group, &Option<Tensor<1>>)| {
            piece.clone().unwrap_or_else(|| group.source.zeros_like())
        };
        join(self.groups.iter().zip(pieces).map(piece).collect())
    }

    /// A group with no gradient is left alone, as in PyTorch: zeros would still move it by its momentum.
    pub(super) fn step(&mut self, optimizer: Optimizer, learning_rate: f32, gradient: Pieces) {
        for (group, gradient) in self.groups.iter_mut().zip(gradient) {
            let Some(gradient) = gradient else { continue };
            group.current =
                group.optimizer_state.step(optimizer, group.current.clone(), gradient, learning_rate);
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

    pub fn reset_optimizer(&mut self) {
        self.groups.iter_mut().for_each(|group| group.optimizer_state = OptimizerState::default());
    }

    /// Returns θ.
    pub fn values(&self) -> Tensor<1> {
        join(self.groups.iter().map(|group| group.current.clone()).collect())
    }

    /// Returns θ₀.
    pub fn source(&self) -> Tensor<1> {
        join(self.groups.iter().map(|group| group.source.clone()).collect())
    }

    /// Returns θ − θ₀, where θ is that of these weights. Gradients flow through it if they are tracked.
    pub fn displacement(&self, weights: &Weights) -> Tensor<1> {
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
        split(values, self.groups.iter().map(Group::len).collect())
    }

    /// Ensembles the weights with the source's: θ ← (1 − share)·θ + share·θ₀.
    pub fn ensemble_with_source(&mut self, share: f32) {
        let values = self.values();
        self.set(values.clone() + (self.source() - values) * share);
    }

    /// Returns the weights with these values in place of θ.
    pub fn weights_with(&self, values: Tensor<1>) -> Weights {
        let mut weights = self.weights.clone();
        for (group, piece) in self.groups.iter().zip(self.split(values)) {
            group.put(&mut weights, &self.model.layout, piece);
        }
        weights
    }

    pub(super) fn set_statistics(&mut self, statistics: Tensor<1>) {
        self.weights.spread(&self.model.layout, &self.model.layout.statistics(), statistics);
        self.has_own_statistics = true;
    }

    /// Sets each value back to its source value with this chance.
    /// Returns, for each tensor, how many values were restored and how many it has.
    pub fn stochastic_restore(&mut self, chance: f32, mut random: Generator) -> Vec<(usize, usize)> {
        let mask: Vec<f32> = (0..self.len()).map(|_| f32::from(random.random::<f32>() < chance)).collect();
        let count = |(_, piece): (_, &[f32])| (piece.iter().filter(|one| **one > 0.0).count(), piece.len());
        let counts = self.by_tensor(&mask).map(count).collect();
        let mask = floats(mask, [self.len()], self.model.device()).greater_elem(0.5);
        self.set(self.values().mask_where(mask, self.source()));
        counts
    }

    pub async fn distances_from_source(&self) -> Result<Vec<(String, f32)>> {
        let moves = read(self.values() - self.source()).await?;
        let distance =
            |(id, piece)| (self.model.layout.get(id).name.clone(), crate::vector::dot(piece, piece).sqrt());
        Ok(self.by_tensor(&moves).map(distance).collect())
    }

    /// Cuts a vector shaped like θ into its tensors. The embedding matrix comes last, and gets what is left.
    fn by_tensor<'a>(&self, mut rest: &'a [f32]) -> impl Iterator<Item = (ParamId, &'a [f32])> {
        let ids = self.groups.iter().flat_map(|group| &group.ids);
        ids.filter_map(move |id| {
            Some((*id, rest.split_off(..self.model.layout.get(*id).len().min(rest.len()))?))
        })
    }
}
