//! The weights that adapt, held as one flat vector θ beside their source values θ₀.

use burn::tensor::{Gradients, Tensor};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::optimizer::{Averages, Optimizer};
use crate::compute::{floats, read};
use crate::model::{Array, Checkpoint, Model, ParamId, Role, Weights};
use crate::{Error, Result};

/// Which weights adapt.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Params {
    Norm,
    Head,
    /// What an adapter file holds: the LoRA pairs, the norm layers and the head.
    Adapter,
    All,
}

impl Params {
    pub const NAMES: [&str; 4] = ["norm", "head", "adapter", "all"];

    fn includes(self, role: Role) -> bool {
        match self {
            Self::Norm => role == Role::Norm,
            Self::Head => role == Role::Head,
            Self::Adapter => matches!(role, Role::Adapter | Role::Norm | Role::Head),
            Self::All => role != Role::Statistic,
        }
    }
}

pub(super) struct Tuned {
    model: Model,
    ids: Vec<ParamId>,
    source: Tensor<1>,
    current: Tensor<1>,
    /// The model's weights, with `current` in place.
    weights: Weights,
    averages: Averages,
}

/// Vectors of little-endian float32.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedWeights {
    values: ByteBuf,
    steps: i32,
    averages: Vec<ByteBuf>,
}

impl Tuned {
    pub fn new(model: &Model, params: Params) -> Result<Self> {
        if params == Params::Adapter && model.layout.select(|role| role == Role::Adapter).is_empty() {
            return Err(Error::Usage(
                "params=adapter needs a model with an adapter; choose norm, head or all".into(),
            ));
        }
        let ids = model.layout.select(|role| params.includes(role));
        let source = Tensor::cat(ids.iter().map(|id| model.source.flat(*id)).collect(), 0);
        Ok(Self {
            model: model.clone(),
            ids,
            current: source.clone(),
            source,
            weights: model.source.clone(),
            averages: Averages::default(),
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

    pub fn gradient(&self, tracked: &Weights, gradients: &mut Gradients) -> Tensor<1> {
        let of = |id: &ParamId| {
            tracked.flat(*id).grad_remove(gradients).unwrap_or_else(|| self.weights.flat(*id).zeros_like())
        };
        Tensor::cat(self.ids.iter().map(of).collect(), 0)
    }

    pub fn step(&mut self, optimizer: Optimizer, rate: f32, gradient: Tensor<1>) {
        let direction = optimizer.direction(&mut self.averages, gradient);
        self.set(self.current.clone() - direction * rate);
    }

    pub fn reset(&mut self) {
        self.current = self.source.clone();
        self.weights = self.model.source.clone();
        self.averages = Averages::default();
    }

    pub fn restore(&mut self, chosen: impl FnMut() -> bool) -> Vec<(usize, usize)> {
        let [len] = self.source.dims();
        let mask: Vec<f32> = std::iter::repeat_with(chosen).take(len).map(f32::from).collect();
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

    pub async fn save(&self) -> Result<SavedWeights> {
        let bytes = async |vector: &Tensor<1>| {
            let values = read(vector.clone()).await?;
            Ok(ByteBuf::from(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>()))
        };
        let mut averages = Vec::new();
        for vector in &self.averages.vectors {
            averages.push(bytes(vector).await?);
        }
        Ok(SavedWeights { values: bytes(&self.current).await?, steps: self.averages.steps, averages })
    }

    pub fn load(&mut self, saved: SavedWeights) -> Result<()> {
        let [len] = self.source.dims();
        let vector = |bytes: &ByteBuf| {
            if bytes.len() != len * size_of::<f32>() {
                return Err(Error::Snapshot("the snapshot's weights do not fit this model".into()));
            }
            let values = bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
            Ok(floats(values.collect(), [len], self.model.device()))
        };
        let current = vector(&saved.values)?;
        self.averages = Averages {
            steps: saved.steps,
            vectors: saved.averages.iter().map(vector).collect::<Result<_>>()?,
        };
        self.set(current);
        Ok(())
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        self.ids.iter().map(|id| self.model.layout.get(*id).len())
    }

    /// Cuts a vector shaped like θ into its tensors.
    fn pieces<'a>(&self, mut rest: &'a [f32]) -> impl Iterator<Item = &'a [f32]> {
        self.lengths().filter_map(move |len| rest.split_off(..len))
    }

    fn set(&mut self, values: Tensor<1>) {
        let pieces = values.clone().split_with_sizes(self.lengths().collect(), 0);
        for (id, piece) in self.ids.iter().zip(pieces) {
            self.weights.set(*id, piece);
        }
        self.current = values;
    }
}
