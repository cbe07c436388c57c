//! The operations on the flat vectors of an optimiser.

use burn::tensor::Tensor;

#[cfg(feature = "gpu")]
use crate::gpu;
use crate::{choose, cpu, reference};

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
    choose!(gradient.device(), cpu::adam, gpu::adam, reference::adam)(state, gradient, step)
}

/// Reduces some vectors to a few sums that add up to their Σ x², with no gradient.
pub fn squared_lengths(vectors: Vec<Tensor<1>>) -> Tensor<1> {
    let each =
        |vectors: Vec<_>, reduce: fn(_) -> _| Tensor::cat(vectors.into_iter().map(reduce).collect(), 0);
    choose!(
        vectors[0].device(),
        each(vectors, cpu::squared_length),
        gpu::squared_lengths(vectors),
        each(vectors, |x| (x.clone() * x).sum())
    )
}

/// Concatenates vectors. A lone vector is not copied.
pub fn join(mut vectors: Vec<Tensor<1>>) -> Tensor<1> {
    match vectors.len() {
        1 => vectors.swap_remove(0),
        _ if vectors.iter().any(Tensor::is_tracked) => Tensor::cat(vectors, 0),
        _ => {
            choose!(vectors[0].device(), Tensor::cat(vectors, 0), gpu::join(vectors), Tensor::cat(vectors, 0))
        }
    }
}

/// Cuts a vector that is not tracked into pieces of these lengths.
pub fn split(vector: Tensor<1>, lengths: Vec<usize>) -> Vec<Tensor<1>> {
    let plain = |vector: Tensor<1>, lengths| vector.split_with_sizes(lengths, 0);
    choose!(vector.device(), plain(vector, lengths), gpu::split(vector, lengths), plain(vector, lengths))
}
