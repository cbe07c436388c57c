//! The block-level operations that models call. They know shapes, but no model, method or weight name.
//!
//! Each has a reference kernel in burn's own operations, a GPU kernel, and a CPU kernel where that pays.
//! Images are channels-last throughout: `[batch, height, width, channels]`.
//!
//! This is a crate of its own so that the page can build it for speed, and the rest of the engine for size.
//! Only `driftwise-engine` should depend on it.

mod cpu;
#[cfg(feature = "gpu")]
mod gpu;
mod graph;
mod images;
mod phase;
mod reference;
mod rows;
mod vectors;

use std::cell::Cell;

use burn::backend::DispatchDevice;
use burn::tensor::{DType, Device, Int, Tensor, TensorData};

pub use cpu::{Product, has_bf16 as cpu_has_bf16, offer_products, peak_flops};
#[cfg(feature = "gpu")]
pub use gpu::{Gpu, Launches, Meter};
pub use images::*;
pub use rows::*;
pub use vectors::*;

thread_local! {
    static REFERENCE_ONLY: Cell<bool> = const { Cell::new(false) };
    static FLOPS: Cell<f64> = const { Cell::new(0.0) };
    static UPLOADED: Cell<usize> = const { Cell::new(0) };
}

/// Evaluates the first expression on the CPU and the second on a GPU, or else the third, the reference.
macro_rules! choose {
    ($device:expr, $cpu:expr, $gpu:expr, $reference:expr) => {
        match ($crate::REFERENCE_ONLY.get(), $crate::is_cpu(&$device)) {
            (false, true) => $cpu,
            #[cfg(feature = "gpu")]
            (false, false) => $gpu,
            _ => $reference,
        }
    };
}
use choose;

/// The numbers that a network's large products use. Weights, sums and statistics are always float32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Float32,
    /// Operands are rounded to bf16. Images are stored so too, between layers.
    Bf16,
}

impl Precision {
    /// Returns how an image with so many channels is stored.
    fn storage(self, channels: usize) -> DType {
        if self == Self::Bf16 && channels.is_multiple_of(8) { DType::BF16 } else { DType::F32 }
    }
}

/// Makes this thread use the reference kernels, to check or time the others against.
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

/// Returns the bytes that this thread has sent to its device so far.
pub fn uploaded_bytes() -> usize {
    UPLOADED.get()
}

fn count_upload(bytes: usize) {
    UPLOADED.set(UPLOADED.get().wrapping_add(bytes));
}

pub fn floats<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    count_upload(size_of_val(&*values));
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub fn indices(values: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let values: Vec<i32> = values.into_iter().map(|value| value as i32).collect();
    let shape = [values.len()];
    count_upload(size_of_val(&*values));
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub fn is_cpu(device: &Device) -> bool {
    matches!(device.clone().without_autodiff().as_dispatch(), DispatchDevice::Flex(_))
}

#[cfg(test)]
mod tests;
