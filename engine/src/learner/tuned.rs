//! The weights that adapt, held as one flat vector θ beside their source values θ₀.

use burn::tensor::{Gradients, Tensor};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::optimizer::{Averages, Optimizer};
use crate::compute::{floats, read};
use crate::model::{Array, Checkpoint, Measured, Model, ParamId, Role, Weights};
use crate::random::Generator;
use crate::{Error, Result};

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

pub(crate) struct Tuned {
    model: Model,
    ids: Vec<ParamId>,
    source: Tensor<1>,
    current: Tensor<1>,
    /// The model's weights, with `current` in place.
    weights: Weights,
    averages: Averages,
    /// A slow average of θ, once a method has moved it.
    teacher: Option<Tensor<1>>,
    /// All of BatchNorm's running statistics, once a method has moved them.
    statistics: Option<Tensor<1>>,
}

/// Vectors of little-endian float32.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedWeights {
    values: ByteBuf,
    steps: i32,
    averages: Vec<ByteBuf>,
    teacher: Option<ByteBuf>,
    statistics: Option<ByteBuf>,
}

impl Tuned {
    pub(super) fn new(model: &Model, params: Params) -> Result<Self> {
        if params == Params::Adapter && model.layout.select(|role| role == Role::Adapter).is_empty() {
            return Err(Error::Usage(
                "params=adapter needs a model with an adapter; choose norm, head or all".into(),
            ));
        }
        let ids = model.layout.select(|role| params.includes(role));
        let source = model.source.joined(&ids);
        Ok(Self {
            model: model.clone(),
            ids,
            current: source.clone(),
            source,
            weights: model.source.clone(),
            averages: Averages::default(),
            teacher: None,
            statistics: None,
        })
    }

    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The weights, with the adapted ones as the leaves of a new graph.
    pub fn tracked_weights(&self) -> Weights {
        let mut weights = self.weights.clone();
        for id in &self.ids {
            weights.set(*id, self.weights.flat(*id).autodiff().require_grad());
        }
        weights
    }

    pub(super) fn gradient(&self, tracked: &Weights, gradients: &mut Gradients) -> Tensor<1> {
        let of = |id: &ParamId| {
            tracked.flat(*id).grad_remove(gradients).unwrap_or_else(|| self.weights.flat(*id).zeros_like())
        };
        Tensor::cat(self.ids.iter().map(of).collect(), 0)
    }

    pub(super) fn step(&mut self, optimizer: Optimizer, rate: f32, gradient: Tensor<1>) {
        let direction = optimizer.direction(&mut self.averages, gradient);
        self.set(self.current.clone() - direction * rate);
    }

    pub fn reset(&mut self) {
        self.current = self.source.clone();
        self.weights = self.model.source.clone();
        (self.teacher, self.statistics) = (None, None);
        self.forget_momentum();
    }

    pub fn forget_momentum(&mut self) {
        self.averages = Averages::default();
    }

    /// θ
    pub fn values(&self) -> Tensor<1> {
        self.current.clone()
    }

    /// θ − θ₀, where θ is that of these weights. Gradients flow through it if they are tracked.
    pub fn movement(&self, weights: &Weights) -> Tensor<1> {
        weights.joined(&self.ids) - self.source.clone()
    }

    pub fn set(&mut self, values: Tensor<1>) {
        self.weights.spread(&self.model.layout, &self.ids, values.clone());
        self.current = values;
    }

    /// θ ← (1 − share)·θ + share·θ₀
    pub fn pull_back(&mut self, share: f32) {
        self.set(self.current.clone() + (self.source.clone() - self.current.clone()) * share);
    }

    /// The weights, with the teacher's values in place of θ.
    pub fn teacher(&self) -> Weights {
        let mut weights = self.weights.clone();
        weights.spread(
            &self.model.layout,
            &self.ids,
            self.teacher.clone().unwrap_or_else(|| self.source.clone()),
        );
        weights
    }

    /// teacher ← (1 − share)·teacher + share·θ
    pub fn move_teacher(&mut self, share: f32) {
        let teacher = self.teacher.take().unwrap_or_else(|| self.source.clone());
        self.teacher = Some(teacher.clone() + (self.current.clone() - teacher) * share);
    }

    pub fn has_own_statistics(&self) -> bool {
        self.statistics.is_some()
    }

    /// Moves the running statistics toward a pass's, as PyTorch does, unless those are not finite.
    pub async fn absorb(&mut self, measured: &[Measured], momentum: f32) -> Result<()> {
        if measured.is_empty() {
            return Ok(());
        }
        let mut weights = self.weights.clone();
        for Measured { ids, moments, count } in measured.iter().cloned() {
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
        let [len] = self.source.dims();
        let mask: Vec<f32> = (0..len).map(|_| f32::from(random.random::<f32>() < rate)).collect();
        let counts =
            self.pieces(&mask).map(|piece| (piece.iter().filter(|one| **one > 0.0).count(), piece.len()));
        let counts = counts.collect();
        let mask = floats(mask, [len], self.model.device()).greater_elem(0.5);
        self.set(self.current.clone().mask_where(mask, self.source.clone()));
        counts
    }

    pub async fn drift(&self) -> Result<Vec<(String, f32)>> {
        let moves = read(self.current.clone() - self.source.clone()).await?;
        let distances = self.pieces(&moves).map(|piece| piece.iter().map(|x| x * x).sum::<f32>().sqrt());
        Ok(self.ids.iter().map(|id| self.model.layout.get(*id).name.clone()).zip(distances).collect())
    }

    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let values = read(self.current.clone()).await?;
        let mut checkpoint = Checkpoint::default();
        for (id, piece) in self.ids.iter().zip(self.pieces(&values)) {
            let param = self.model.layout.get(*id);
            checkpoint
                .tensors
                .insert(param.name.clone(), Array { shape: param.shape.clone(), values: piece.to_vec() });
        }
        Ok(checkpoint)
    }

    pub(super) async fn save(&self) -> Result<SavedWeights> {
        let mut averages = Vec::new();
        for vector in &self.averages.vectors {
            averages.push(to_bytes(vector).await?);
        }
        let values = to_bytes(&self.current).await?;
        let mut saved =
            SavedWeights { values, steps: self.averages.steps, averages, teacher: None, statistics: None };
        for (bytes, vector) in
            [(&mut saved.teacher, &self.teacher), (&mut saved.statistics, &self.statistics)]
        {
            if let Some(vector) = vector {
                *bytes = Some(to_bytes(vector).await?);
            }
        }
        Ok(saved)
    }

    pub(super) fn load(&mut self, saved: SavedWeights) -> Result<()> {
        let (model, statistic_ids) = (self.model.clone(), self.statistic_ids());
        let shaped_like_theta = |bytes: &ByteBuf| from_bytes(bytes, &model, &self.ids);
        let current = shaped_like_theta(&saved.values)?;
        let vectors = saved.averages.iter().map(shaped_like_theta).collect::<Result<_>>()?;
        self.teacher = saved.teacher.as_ref().map(shaped_like_theta).transpose()?;
        self.averages = Averages { steps: saved.steps, vectors };
        self.statistics =
            saved.statistics.map(|bytes| from_bytes(&bytes, &model, &statistic_ids)).transpose()?;
        if let Some(statistics) = self.statistics.clone() {
            self.weights.spread(&model.layout, &statistic_ids, statistics);
        }
        self.set(current);
        Ok(())
    }

    fn statistic_ids(&self) -> Vec<ParamId> {
        self.model.layout.select(|role| role == Role::Statistic)
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        self.ids.iter().map(|id| self.model.layout.get(*id).len())
    }

    /// Cuts a vector shaped like θ into its tensors.
    fn pieces<'a>(&self, mut rest: &'a [f32]) -> impl Iterator<Item = &'a [f32]> {
        self.lengths().filter_map(move |len| rest.split_off(..len))
    }
}

async fn to_bytes(vector: &Tensor<1>) -> Result<ByteBuf> {
    let values = read(vector.clone()).await?;
    Ok(ByteBuf::from(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>()))
}

/// A vector that must be as long as these tensors together.
fn from_bytes(bytes: &ByteBuf, model: &Model, ids: &[ParamId]) -> Result<Tensor<1>> {
    let len: usize = ids.iter().map(|id| model.layout.get(*id).len()).sum();
    if bytes.len() != len * size_of::<f32>() {
        return Err(Error::Snapshot("the snapshot's weights do not fit this model".into()));
    }
    Ok(floats(
        bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect(),
        [len],
        model.device(),
    ))
}
