//! The CPU kernels, written for adaptation: a backward pass computes only the gradients that are wanted, and
//! a forward pass keeps only what those need.
//!
//! No result depends on the number of threads.

mod adam;
mod attention;
mod batch_norm;
mod convolution;
mod direct;
mod element;
mod extension;
mod geometry;
mod hosted;
mod layer_norm;
mod linear;
mod matrix;
mod pairs;
mod pool;
mod simd;
mod threads;
mod tile;
mod winograd;

pub(super) use adam::{adam, squared_length};
pub(super) use attention::attention;
pub(super) use batch_norm::batch_norm;
pub(super) use convolution::convolve;
pub use hosted::{Product, offer_products};
pub(super) use layer_norm::add_layer_norm;
pub(super) use linear::{gelu, linear};
pub use pairs::has_bf16;
pub(super) use pool::{max_pool, mean_pool};
#[cfg(test)]
pub(super) use simd::EMULATED_LANES;
pub use simd::peak_flops;
