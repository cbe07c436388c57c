//! Joins kernels on plain buffers to burn's GPU backend and its autodiff graph.

use burn::backend::{Autodiff, Cube, TensorMetadata};
use burn::tensor::{DType, Int, Shape, Tensor};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::client::Client;
use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::{BufferArg, CubeCount};

use super::vectors::add;
use crate::graph::{self, Buffer, Input};

const ON_A_GPU: &str = "GPU kernels get only tensors on a GPU";
/// The units in a cube, for kernels that have no reason to choose. WebGPU promises no more.
pub(super) const UNITS: usize = 256;
/// The most cubes that a launch may have along one axis.
const LONGEST_AXIS: usize = 65_535;

/// Launches a kernel on `cubes` cubes of `units` units. A few more cubes may run, so each checks `CUBE_POS`.
macro_rules! launch {
    ($kernel:ident, $on:expr, $cubes:expr, $units:expr $(, $argument:expr)* $(,)?) => {{
        let (cubes, units) = ($crate::gpu::extension::grid($cubes), cubecl::CubeDim::new_1d($units as u32));
        #[expect(unsafe_code, reason = "a bounds check on every access would halve a product's speed")]
        // SAFETY: Each kernel keeps within the sizes that it is given, which its caller reads off the buffers.
        unsafe { $kernel::launch_unchecked($on.client(), cubes, units $(, $argument)*) }
    }};
}
pub(super) use launch;

pub(super) fn grid(cubes: usize) -> CubeCount {
    let rows = cubes.div_ceil(LONGEST_AXIS).max(1);
    CubeCount::Static(cubes.div_ceil(rows) as u32, rows as u32, 1)
}

/// Returns the widest vector that divides a row.
pub(super) fn vector_size(row: usize) -> usize {
    if row.is_multiple_of(4) { 4 } else { 1 }
}

/// A tensor's numbers on the device, in row-major order. Cloning does not copy them.
#[derive(Clone)]
pub(super) struct Values(CubeTensor);

impl Values {
    pub fn of<const D: usize>(tensor: &Tensor<D>) -> Self {
        Self::new(tensor.clone().without_autodiff().try_into_primitive::<Cube>().expect(ON_A_GPU))
    }

    pub fn of_integers(tensor: Tensor<1, Int>) -> Self {
        Self::new(tensor.try_into_primitive::<Cube>().expect(ON_A_GPU))
    }

    pub fn into_tensor<const D: usize>(self) -> Tensor<D> {
        Tensor::from_primitive::<Cube>(self.0)
    }

    /// Allocates on the same device.
    pub fn empty(&self, shape: impl Into<Shape>, dtype: DType) -> Self {
        let (shape, CubeTensor { client, device, .. }) = (shape.into(), &self.0);
        let handle = client.empty(shape.num_elements() * dtype.size());
        Self(CubeTensor::new_contiguous(client.clone(), device.clone(), shape, handle, dtype))
    }

    pub fn floats(&self, shape: impl Into<Shape>) -> Self {
        self.empty(shape, DType::F32)
    }

    pub fn empty_like(&self) -> Self {
        self.empty(self.0.shape(), self.dtype())
    }

    pub fn reshaped(self, shape: impl Into<Shape>) -> Self {
        let CubeTensor { client, device, handle, dtype, .. } = self.0;
        Self(CubeTensor::new_contiguous(client, device, shape.into(), handle, dtype))
    }

    /// Returns `len` values from `start` with no copy, if the device can bind a buffer at that offset.
    pub fn view(&self, start: usize, len: usize) -> Option<Self> {
        let CubeTensor { client, device, handle, dtype, .. } = self.0.clone();
        let [before, after] = [start, self.len() - start - len].map(|count| (count * dtype.size()) as u64);
        before.is_multiple_of(client.properties().memory.alignment).then(|| {
            let handle = handle.offset_start(before).offset_end(after);
            Self(CubeTensor::new_contiguous(client, device, [len].into(), handle, dtype))
        })
    }

    /// Rounds a count of floats up, so that a [`Self::view`] can start after them.
    pub fn aligned(&self, floats: usize) -> usize {
        floats.next_multiple_of((self.client().properties().memory.alignment as usize / 4).max(4))
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let place = |Self(tensor): &Self| (tensor.handle.memory.descriptor().id, tensor.handle.offset_start);
        place(self) == place(other)
    }

    pub fn client(&self) -> &Client {
        &self.0.client
    }

    pub fn len(&self) -> usize {
        self.0.meta.num_elements()
    }

    pub fn dims<const D: usize>(&self) -> [usize; D] {
        self.0.meta.shape().dims()
    }

    /// Returns the length of the last axis.
    pub fn row(&self) -> usize {
        self.0.meta.shape().last().copied().unwrap_or(1)
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    pub fn element(&self) -> ElemType {
        element(self.dtype())
    }

    pub fn arg(&self) -> BufferArg {
        self.0.clone().into_buffer_arg()
    }
}

pub(super) fn element(dtype: DType) -> ElemType {
    ElemType::Float(if dtype == DType::BF16 { FloatKind::BF16 } else { FloatKind::F32 })
}

impl Buffer for Values {
    type Backend = Cube;

    fn new(tensor: CubeTensor) -> Self {
        Self(into_contiguous(tensor))
    }

    fn into_primitive(self) -> CubeTensor {
        self.0
    }

    fn add(self, other: Self) -> Self {
        add(&self, &other)
    }
}

pub(super) fn tracked<const D: usize>(tensor: &Tensor<D>) -> Input<Cube> {
    tensor.is_tracked().then(|| tensor.clone().try_into_primitive::<Autodiff<Cube>>().expect(ON_A_GPU))
}

/// Wraps `output` as a tensor, and adds it to the autodiff graph if any input is tracked. `backward` is a
/// [`graph::Pullback`].
pub(super) fn record<const N: usize, const D: usize>(
    inputs: [Input<Cube>; N],
    output: Values,
    backward: impl FnOnce(Values, &mut [Option<Values>; N]) -> [Option<Values>; N] + Send + 'static,
) -> Tensor<D> {
    if inputs.iter().all(Option::is_none) {
        return output.into_tensor();
    }
    Tensor::from_primitive::<Autodiff<Cube>>(graph::record(inputs, output, Box::new(backward)))
}
