//! The operations on images.

use burn::tensor::{Device, Tensor};

#[cfg(feature = "gpu")]
use crate::gpu;
use crate::{Precision, choose, count, cpu, floats, reference};

pub(crate) const BATCH_NORM_EPSILON: f32 = 1e-5;

/// The mean and the deviation of each channel, on a scale from 0 to 1.
#[derive(Clone, Copy)]
pub struct Normalisation<'a> {
    pub mean: &'a [f32],
    pub deviation: &'a [f32],
}

impl Normalisation<'_> {
    /// Normalises images with values from 0 to 255 on the host, as `[batch, height, width, channels]`.
    pub fn apply<T: Copy + Into<f32>>(
        self,
        images: &[&[T]],
        shape: [usize; 4],
        device: &Device,
    ) -> Tensor<4> {
        let mut values = Vec::with_capacity(shape.iter().product());
        let (mean, deviation) = (self.mean.repeat(shape[2]), self.deviation.repeat(shape[2]));
        for row in images.iter().flat_map(|image| image.chunks(mean.len())) {
            let row = row.iter().zip(&mean).zip(&deviation);
            values.extend(row.map(|((value, mean), deviation)| ((*value).into() / 255.0 - mean) / deviation));
        }
        floats(values, shape, device)
    }
}

/// Normalises images of bytes, as `[batch, height, width, channels]`.
pub fn pixels(images: &[&[u8]], shape: [usize; 4], by: Normalisation, device: &Device) -> Tensor<4> {
    let on_host = || by.apply(images, shape, device);
    choose!(device, on_host(), gpu::pixels(images, shape, by, device), on_host())
}

/// One convolutional layer, without its weights.
pub struct Convolution {
    pub(crate) stride: usize,
    pub(crate) precision: Precision,
    #[cfg(feature = "gpu")]
    pub(crate) packed: gpu::PackedKernels,
}

impl Convolution {
    pub fn new(stride: usize, precision: Precision) -> Self {
        Self {
            stride,
            precision,
            #[cfg(feature = "gpu")]
            packed: Default::default(),
        }
    }

    /// Convolves `[batch, height, width, in]` to `[batch, height / stride, width / stride, out]`, and adds any
    /// shortcut. `kernel` is `[out, in / groups, side, side]`, with an odd side.
    pub fn apply(&self, x: Tensor<4>, kernel: Tensor<4>, shortcut: Option<Tensor<4>>) -> Tensor<4> {
        let (tracked, [_, inputs, side, _]) = ([x.is_tracked(), kernel.is_tracked()], kernel.dims());
        let output = choose!(
            x.device(),
            cpu::convolve(self, x, kernel, shortcut),
            gpu::convolve(self, x, kernel, shortcut),
            shortcut.into_iter().fold(reference::convolve(x, kernel, self.stride), Tensor::add)
        );
        count(output.dims().iter().product(), inputs * side * side, tracked);
        output
    }
}

/// A mean and a biased variance, each `[channels]`.
#[derive(Clone)]
pub struct Moments {
    pub mean: Tensor<1>,
    pub variance: Tensor<1>,
}

#[derive(Clone)]
pub struct Norm {
    pub scale: Tensor<1>,
    pub shift: Tensor<1>,
    pub running: Moments,
    /// The weight of the running statistics against the batch's, from 0 to 1 (Schneider et al. 2020).
    pub stored_share: f32,
}

/// The operation that is fused after a BatchNorm.
#[derive(Clone, Copy)]
pub enum Epilogue<'a> {
    Nothing,
    Relu,
    /// Adds a shortcut, and then applies the ReLU.
    AddRelu(&'a Tensor<4>),
}

/// Normalises `[batch, height, width, channels]`, and returns the `[channels]` statistics that it used.
pub fn batch_norm(x: Tensor<4>, norm: Norm, epilogue: Epilogue) -> (Tensor<4>, Moments) {
    choose!(x.device(), cpu::batch_norm, gpu::batch_norm, reference::batch_norm)(x, norm, epilogue)
}

/// Max-pools 3×3 at stride 2, from `[batch, height, width, channels]` to half the height and width.
pub fn max_pool(x: Tensor<4>) -> Tensor<4> {
    choose!(x.device(), cpu::max_pool, gpu::max_pool, reference::max_pool)(x)
}

/// Averages `[batch, height, width, channels]` to `[batch, channels]`, in float32.
pub fn mean_pool(x: Tensor<4>) -> Tensor<2> {
    choose!(x.device(), cpu::mean_pool, gpu::mean_pool, reference::mean_pool)(x)
}
