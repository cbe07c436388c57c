//! The GPU kernels, in CubeCL. As on the CPU, a backward pass computes only the gradients that are wanted.
//!
//! Sizes are arguments of a launch, not constants of a shader, so a few shaders serve every shape. No kernel
//! uses atomics, so a run repeats exactly. None binds more than the eight buffers that WebGPU promises.

mod attention;
mod batch_norm;
mod convolution;
mod device;
mod extension;
mod layer_norm;
mod linear;
mod matrix;
mod meter;
mod pixels;
mod pool;
mod reduce;
mod softmax;
mod vectors;

pub(super) use attention::{attention, fits as attention_fits};
pub(super) use batch_norm::batch_norm;
pub(super) use convolution::{PackedKernels, convolve};
pub use device::Gpu;
pub(super) use layer_norm::add_layer_norm;
pub(super) use linear::{gelu, linear};
pub use meter::{Launches, Meter};
pub(super) use pixels::pixels;
pub(super) use pool::{max_pool, mean_pool};
pub(super) use softmax::{soft_cross_entropies, softmax};
pub(super) use vectors::{adam, join, split, squared_lengths};
