//! The block-level operations that models call. They know shapes, but no model, method or weight name.
//!
//! Each has a reference kernel in burn's own operations, which GPUs run, and a CPU kernel. Images are
//! channels-last throughout: `[batch, height, width, channels]`.
//!
//! This is a crate of its own so that the page can build it for speed, and the rest of the engine for size.
//! Only `driftwise-engine` should depend on it.

mod cpu;
mod reference;

use std::cell::Cell;

use burn::backend::DispatchDevice;
use burn::tensor::{Device, Int, Tensor, TensorData};

pub use cpu::peak_flops;

const BATCH_NORM_EPSILON: f64 = 1e-5;

thread_local! {
    static REFERENCE_ONLY: Cell<bool> = const { Cell::new(false) };
    static FLOPS: Cell<f64> = const { Cell::new(0.0) };
}

/// Makes this thread use the reference kernels on the CPU, to check or time the CPU kernels against.
pub fn use_reference_kernels(reference: bool) {
    REFERENCE_ONLY.set(reference);
}

/// Returns the FLOPs of this thread's linear layers and convolutions so far, backward passes included. A
/// convolution counts as a direct one, however it was computed.
pub fn flops() -> f64 {
    FLOPS.get()
}

fn count(multiplications: usize, depth: usize, tracked: [bool; 2]) {
    let passes = 1 + tracked.iter().filter(|tracked| **tracked).count();
    FLOPS.set(FLOPS.get() + 2.0 * multiplications as f64 * (depth * passes) as f64);
}

pub fn floats<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub fn indices(values: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let values: Vec<i32> = values.into_iter().map(|value| value as i32).collect();
    let shape = [values.len()];
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub fn is_cpu(device: &Device) -> bool {
    matches!(device.clone().without_autodiff().as_dispatch(), DispatchDevice::Flex(_))
}

fn runs_on_cpu<const D: usize>(x: &Tensor<D>) -> bool {
    !REFERENCE_ONLY.get() && is_cpu(&x.device())
}

/// Convolves `[batch, height, width, in]` to `[batch, height / stride, width / stride, out]`. `kernel` is
/// `[out, in / groups, side, side]`, with an odd side.
pub fn convolve(x: Tensor<4>, kernel: Tensor<4>, stride: usize) -> Tensor<4> {
    let (tracked, [_, inputs, side, _]) = ([x.is_tracked(), kernel.is_tracked()], kernel.dims());
    let run = if runs_on_cpu(&x) { cpu::convolve } else { reference::convolve };
    let output = run(x, kernel, stride);
    count(output.dims().iter().product(), inputs * side * side, tracked);
    output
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
    let run = if runs_on_cpu(&x) { cpu::batch_norm } else { reference::batch_norm };
    run(x, norm, epilogue)
}

/// Max-pools 3×3 at stride 2, from `[batch, height, width, channels]` to half the height and width.
pub fn max_pool(x: Tensor<4>) -> Tensor<4> {
    if runs_on_cpu(&x) { cpu::max_pool(x) } else { reference::max_pool(x) }
}

/// Maps `[rows, in]` to `[rows, out]`. `weight` is `[out, in]`, as in PyTorch, and `bias` is `[out]`.
pub fn linear(x: Tensor<2>, weight: Tensor<2>, bias: Option<Tensor<1>>) -> Tensor<2> {
    count(x.dims()[0] * weight.dims()[0], weight.dims()[1], [x.is_tracked(), weight.is_tracked()]);
    if runs_on_cpu(&x) { cpu::linear(x, weight, bias) } else { reference::linear(x, weight, bias) }
}

/// Applies the exact (erf) GELU to `[rows, features]`, and keeps that shape.
pub fn gelu(x: Tensor<2>) -> Tensor<2> {
    if runs_on_cpu(&x) { cpu::gelu(x) } else { reference::gelu(x) }
}

/// Applies LayerNorm to the sum of two terms, each `[tokens, hidden]`. `affine` is the scale and the shift,
/// each `[hidden]`.
pub fn add_layer_norm(terms: [Tensor<2>; 2], affine: [Tensor<1>; 2], epsilon: f32) -> Tensor<2> {
    let run = if runs_on_cpu(&terms[0]) { cpu::add_layer_norm } else { reference::add_layer_norm };
    run(terms, affine, epsilon)
}

/// A batch of sequences laid end to end. Rows past the last one are padding.
#[derive(Clone, Copy)]
pub struct Packing<'a> {
    pub query_lengths: &'a [usize],
    pub lengths: &'a [usize],
    pub heads: usize,
}

/// Applies multi-head attention within each sequence. The inputs are the queries, the keys and the values,
/// each `[tokens, hidden]`. The result has the shape of the queries, with zeros for padding.
pub fn attention(inputs: [Tensor<2>; 3], packing: Packing) -> Tensor<2> {
    let run = if runs_on_cpu(&inputs[0]) { cpu::attention } else { reference::attention };
    run(inputs, packing)
}

/// Yields the offset of each sequence when they are laid end to end.
pub fn starts(lengths: &[usize]) -> impl Iterator<Item = usize> {
    lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length)))
}

#[derive(Clone, Copy)]
pub struct AdamStep {
    pub betas: [f32; 2],
    pub epsilon: f32,
    /// The bias corrections of the first and the second moment.
    pub unbias: [f32; 2],
    /// The learning rate.
    pub rate: f32,
}

/// Takes an Adam step on the parameters and their first and second moments, each `[parameters]`.
pub fn adam(state: [Tensor<1>; 3], gradient: Tensor<1>, step: AdamStep) -> [Tensor<1>; 3] {
    let run = if runs_on_cpu(&gradient) { cpu::adam } else { reference::adam };
    run(state, gradient, step)
}

/// Reduces `[values]` to Σ x², `[1]`, with no gradient.
pub fn squared_length(x: Tensor<1>) -> Tensor<1> {
    if runs_on_cpu(&x) { cpu::squared_length(x) } else { (x.clone() * x).sum() }
}

/// Rounds a token count up to one of four sizes an octave, so a GPU can reuse buffers and compiled kernels.
pub fn bucket(tokens: usize) -> usize {
    tokens.next_multiple_of((tokens.next_power_of_two() / 8).max(8))
}

#[cfg(test)]
mod tests;
