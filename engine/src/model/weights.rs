//! A model's tensors, each with a name, a shape and a role that decides when it adapts.

use std::collections::HashMap;
use std::rc::Rc;

use burn::tensor::Tensor;

use crate::compute::indices;
use crate::kernel::{join, split};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A normalisation layer's scale or shift.
    Norm,
    /// A scale or shift in a ResNet's fourth stage, which some methods leave alone.
    TopNorm,
    Head,
    /// One half of a LoRA pair.
    Adapter,
    /// The word embedding matrix. Only the rows that a run uses adapt.
    Vocabulary,
    /// Any other weight.
    Body,
    /// BatchNorm's `running_mean` or `running_var`. Gradients never change these.
    Statistic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ParamId(pub(super) usize);

#[derive(Clone)]
pub(crate) struct Param {
    pub name: String,
    pub shape: Vec<usize>,
    pub role: Role,
    /// The layer depth in a transformer: 0 in the embeddings, N in layer N, one more in the head. Else 0.
    pub depth: usize,
}

impl Param {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub(super) params: Vec<Param>,
    /// The sum of the squared source values in all convolution kernels.
    pub(super) kernel_squares: f64,
}

impl Layout {
    /// Returns the root mean square of the source's convolution kernels, if it has any.
    pub fn kernel_rms(&self) -> Option<f32> {
        let count: usize = self.params.iter().filter(|param| param.shape.len() == 4).map(Param::len).sum();
        (count > 0).then(|| (self.kernel_squares / count as f64).sqrt() as f32)
    }

    pub fn get(&self, id: ParamId) -> &Param {
        &self.params[id.0]
    }

    /// Returns the ids of each BatchNorm's `running_mean` and `running_var`.
    pub fn statistics(&self) -> Vec<ParamId> {
        self.select(|role| role == Role::Statistic)
    }

    pub fn select(&self, wanted: impl Fn(Role) -> bool) -> Vec<ParamId> {
        (0..self.params.len()).map(ParamId).filter(|id| wanted(self.get(*id).role)).collect()
    }
}

/// The flat values of each tensor of a [`Layout`]. Cloning does not copy the numbers.
#[derive(Clone)]
pub(crate) struct Weights {
    pub(super) tensors: Vec<Tensor<1>>,
    pub own_rows: Option<OwnRows>,
}

/// Adapted rows that override some of the embedding matrix, which is too large to copy.
#[derive(Clone)]
pub(crate) struct OwnRows {
    /// The row in `values` of each token id.
    pub places: Rc<HashMap<usize, usize>>,
    pub values: Tensor<1>,
}

impl Weights {
    pub fn flat(&self, id: ParamId) -> Tensor<1> {
        self.tensors[id.0].clone()
    }

    pub fn set(&mut self, id: ParamId, values: Tensor<1>) {
        self.tensors[id.0] = values;
    }

    /// Concatenates these tensors into one vector.
    pub fn joined(&self, ids: &[ParamId]) -> Tensor<1> {
        join(ids.iter().map(|id| self.flat(*id)).collect())
    }

    /// Splits a vector back into these tensors, as the reverse of [`Self::joined`].
    pub fn spread(&mut self, layout: &Layout, ids: &[ParamId], values: Tensor<1>) {
        let lengths = ids.iter().map(|id| layout.get(*id).len()).collect();
        for (id, piece) in ids.iter().zip(split(values, lengths)) {
            self.set(*id, piece);
        }
    }

    /// Returns the embedding matrix's rows for these token ids, `[ids, hidden]`.
    pub(super) fn look_up(&self, matrix: ParamRef<2>, ids: &[usize]) -> Tensor<2> {
        let (shared, device) = (matrix.of(self), self.flat(matrix.id).device());
        let Some(OwnRows { places, values }) = &self.own_rows else {
            return shared.select(0, indices(ids.iter().copied(), &device));
        };
        let (mut rows, mut others) = (values.clone().reshape([places.len(), matrix.shape[1]]), Vec::new());
        let mut place_of = |id: &usize| {
            places.get(id).copied().unwrap_or_else(|| {
                others.push(*id);
                places.len() + others.len() - 1
            })
        };
        let picks = indices(ids.iter().map(&mut place_of), &device);
        if !others.is_empty() {
            rows = Tensor::cat(vec![rows, shared.select(0, indices(others, &device))], 0);
        }
        rows.select(0, picks)
    }
}

/// A handle on a tensor of known rank.
#[derive(Clone, Copy)]
pub(super) struct ParamRef<const D: usize> {
    pub id: ParamId,
    pub shape: [usize; D],
}

impl<const D: usize> ParamRef<D> {
    pub fn of(&self, weights: &Weights) -> Tensor<D> {
        weights.flat(self.id).reshape(self.shape)
    }
}
