//! One forward pass over a batch, with every choice that PyTorch leaves to a module's mode.
//!
//! burn's layers switch to training mode whenever gradients are on, so BatchNorm and dropout are our own. A method
//! must choose gradients, batch statistics and dropout separately.

use burn::tensor::{DType, Tensor};
use driftwise_data::random::{Generator, dropout_mask};

use super::{ParamId, Weights};
use crate::compute::floats;
use crate::kernel::Moments;

pub(crate) struct Pass<'a> {
    pub weights: &'a Weights,
    /// The weight of BatchNorm's running statistics against the batch's, from 0 to 1.
    pub stored_share: f32,
    /// The number of BatchNorms that use that weight. Later ones use only their running statistics.
    pub blending_layers: usize,
    /// The dropout rate after each stage or transformer layer, and the generator of its masks.
    pub dropout: Option<(f32, &'a mut Generator)>,
    /// Whether that dropout goes inside the transformer layers instead, where training has it.
    pub drops_inside: bool,
    /// The statistics of each BatchNorm that has run.
    pub batch_statistics: Vec<BatchStatistics>,
}

/// The statistics that one BatchNorm used.
#[derive(Clone)]
pub(crate) struct BatchStatistics {
    /// The ids of its `running_mean` and `running_var`.
    pub ids: [ParamId; 2],
    pub moments: Moments,
    /// The number of values in each channel.
    pub count: usize,
}

impl Weights {
    /// Returns them with the statistics that a pass used as their running ones.
    pub fn with_statistics(mut self, used: Vec<BatchStatistics>) -> Self {
        for BatchStatistics { ids: [mean, variance], moments, .. } in used {
            self.set(mean, moments.mean.without_autodiff());
            self.set(variance, moments.variance.without_autodiff());
        }
        self
    }
}

impl<'a> Pass<'a> {
    pub fn new(weights: &'a Weights, stored_share: f32) -> Self {
        Self {
            weights,
            stored_share,
            blending_layers: usize::MAX,
            dropout: None,
            drops_inside: false,
            batch_statistics: Vec::new(),
        }
    }

    pub(super) fn drop_out<const D: usize>(&mut self, x: Tensor<D>) -> Tensor<D> {
        if self.drops_inside { x } else { self.masked(x) }
    }

    pub(super) fn drop_out_inside(&mut self, x: Tensor<2>) -> Tensor<2> {
        if self.drops_inside { self.masked(x) } else { x }
    }

    fn masked<const D: usize>(&mut self, x: Tensor<D>) -> Tensor<D> {
        let Some((rate, random)) = &mut self.dropout else { return x };
        let mask = dropout_mask(random, *rate, x.dims().iter().product());
        // An image's draws run channel by channel, as they would in PyTorch.
        let (mut shape, mut axes) = (x.dims(), std::array::from_fn::<_, D, _>(|axis| axis as isize));
        shape[1..].rotate_right(1);
        axes[1..].rotate_left(1);
        let mask = floats(mask, shape, &x.device().without_autodiff());
        // burn has no arithmetic in bf16.
        let dtype = x.dtype();
        (x.cast(DType::F32) * mask.permute(axes)).cast(dtype)
    }
}
