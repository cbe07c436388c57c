//! The operations on rows of tokens, features or logits.

use burn::tensor::Tensor;

#[cfg(feature = "gpu")]
use crate::gpu;
use crate::{Precision, choose, count, cpu, reference};

/// Maps `[rows, in]` to `[rows, out]`. `weight` is `[out, in]`, as in PyTorch, and `bias` is `[out]`.
pub fn linear(x: Tensor<2>, weight: Tensor<2>, bias: Option<Tensor<1>>, precision: Precision) -> Tensor<2> {
    count(x.dims()[0] * weight.dims()[0], weight.dims()[1], [x.is_tracked(), weight.is_tracked()]);
    choose!(
        x.device(),
        cpu::linear(x, weight, bias, precision),
        gpu::linear(x, weight, bias, precision),
        reference::linear(x, weight, bias)
    )
}

/// Applies the exact (erf) GELU to `[rows, features]`, and keeps that shape.
pub fn gelu(x: Tensor<2>) -> Tensor<2> {
    choose!(x.device(), cpu::gelu, gpu::gelu, reference::gelu)(x)
}

/// Applies LayerNorm to the sum of two terms, each `[tokens, hidden]`. `affine` is the scale and the shift,
/// each `[hidden]`.
pub fn add_layer_norm(terms: [Tensor<2>; 2], affine: [Tensor<1>; 2], epsilon: f32) -> Tensor<2> {
    let run = choose!(terms[0].device(), cpu::add_layer_norm, gpu::add_layer_norm, reference::add_layer_norm);
    run(terms, affine, epsilon)
}

/// A batch of sequences laid end to end.
#[derive(Clone, Copy)]
pub struct Packing<'a> {
    pub query_lengths: &'a [usize],
    pub lengths: &'a [usize],
    pub heads: usize,
}

/// Applies multi-head attention within each sequence. The inputs are the queries, the keys and the values,
/// each `[tokens, hidden]`. The result has the shape of the queries.
pub fn attention(inputs: [Tensor<2>; 3], packing: Packing) -> Tensor<2> {
    let run = choose!(
        inputs[0].device(),
        cpu::attention,
        if gpu::attention_fits(&inputs[0], packing) { gpu::attention } else { reference::attention },
        reference::attention
    );
    run(inputs, packing)
}

/// Maps logits, `[rows, classes]`, to probabilities.
pub fn softmax(logits: Tensor<2>) -> Tensor<2> {
    choose!(
        logits.device(),
        reference::softmax(logits, 1),
        gpu::softmax(logits, false),
        reference::softmax(logits, 1)
    )
}

/// Maps logits, `[rows, classes]`, to the logarithms of their probabilities.
pub fn log_softmax(logits: Tensor<2>) -> Tensor<2> {
    choose!(
        logits.device(),
        reference::log_softmax(logits, 1),
        gpu::softmax(logits, true),
        reference::log_softmax(logits, 1)
    )
}

/// Returns CE(q, p) = −Σ q ln p for each row, `[rows, 1]`. Both q and p are given as logits, `[rows, classes]`.
pub fn soft_cross_entropies(target: Tensor<2>, logits: Tensor<2>) -> Tensor<2> {
    let plain = reference::soft_cross_entropies;
    choose!(logits.device(), plain, gpu::soft_cross_entropies, plain)(target, logits)
}

/// Yields the offset of each sequence when they are laid end to end.
pub fn starts(lengths: &[usize]) -> impl Iterator<Item = usize> {
    lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length)))
}
