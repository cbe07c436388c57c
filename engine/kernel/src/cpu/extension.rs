//! Joins an operation on plain slices to burn's CPU backend and its autodiff graph.

use std::ops::Deref;

use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::{DType, Tensor, TensorData};

use super::element::{Element, by_element};
use super::simd::vectorised;
use super::threads;
use crate::graph::{self, Buffer, Input};

const ON_THE_CPU: &str = "CPU kernels get only tensors on the CPU, of the type that they expect";
const PIECE: usize = 1 << 14;

/// A tensor's numbers in row-major order, which are float32 unless a kernel says otherwise. Cloning does not
/// copy them.
#[derive(Clone)]
pub(super) struct Values(FlexTensor);

impl Values {
    pub fn of<const D: usize>(tensor: Tensor<D>) -> Self {
        Self::new(tensor.without_autodiff().try_into_primitive::<Flex>().expect(ON_THE_CPU))
    }

    pub fn into_tensor<const D: usize>(self, shape: [usize; D]) -> Tensor<D> {
        Tensor::from_primitive::<Flex>(self.0.reshape(shape.into()))
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    pub fn slice<T: Element>(&self) -> &[T] {
        self.0.as_slice().expect(ON_THE_CPU)
    }

    /// Returns the values as float32.
    pub fn widened(self) -> Self {
        if self.dtype() == DType::F32 {
            self
        } else {
            by_element!(self.dtype(), T => self.converted::<T, f32>())
        }
    }

    pub fn converted<From: Element, To: Element>(&self) -> Self {
        let values = self.slice::<From>();
        Self::from(threads::fill(values.len(), PIECE, |start, out: &mut [To]| {
            vectorised!({
                for (out, value) in out.iter_mut().zip(&values[start..]) {
                    *out = To::narrow(value.widen());
                }
            })
        }))
    }

    /// Updates the values piece by piece, in place unless they are shared. `work` also gets the offset.
    pub fn update<T: Element>(mut self, piece: usize, work: impl Fn(usize, &mut [T]) + Sync) -> Self {
        let len = self.slice::<T>().len();
        if let Some(own) = self.0.try_storage_mut::<T>().filter(|own| own.len() == len) {
            threads::map(own.chunks_mut(piece).enumerate(), |(index, own)| work(index * piece, own));
            return self;
        }
        Self::from(threads::fill(len, piece, |start, out| {
            out.copy_from_slice(&self.slice()[start..][..out.len()]);
            work(start, out);
        }))
    }
}

impl Buffer for Values {
    type Backend = Flex;

    fn new(tensor: FlexTensor) -> Self {
        let is_plain = by_element!(tensor.dtype(), T => tensor.as_slice::<T>().is_some());
        Self(if is_plain { tensor } else { tensor.to_contiguous() })
    }

    fn into_primitive(self) -> FlexTensor {
        self.0
    }

    fn add(self, other: Self) -> Self {
        by_element!(self.dtype(), T => self.update(PIECE, |start, piece: &mut [T]| {
            let other = &other.slice::<T>()[start..];
            vectorised!({
                for (sum, other) in piece.iter_mut().zip(other) {
                    *sum = T::narrow(sum.widen() + other.widen());
                }
            })
        }))
    }
}

impl<T: Element> From<Vec<T>> for Values {
    fn from(values: Vec<T>) -> Self {
        let shape = [values.len()];
        Self(FlexTensor::from_data(TensorData::new(values, shape)))
    }
}

impl Deref for Values {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.slice()
    }
}

pub(super) fn to_tensor(values: Vec<f32>) -> Tensor<1> {
    let len = values.len();
    Values::from(values).into_tensor([len])
}

pub(super) fn tracked<const D: usize>(tensor: &Tensor<D>) -> Input<Flex> {
    tensor.is_tracked().then(|| tensor.clone().try_into_primitive::<Autodiff<Flex>>().expect(ON_THE_CPU))
}

/// Wraps `output` as a tensor, and adds it to the autodiff graph if any input is tracked. `backward` is a
/// [`graph::Pullback`].
pub(super) fn record<const N: usize, const D: usize>(
    inputs: [Input<Flex>; N],
    output: impl Into<Values>,
    shape: [usize; D],
    backward: impl FnOnce(Values, &mut [Option<Values>; N]) -> [Option<Values>; N] + Send + 'static,
) -> Tensor<D> {
    if inputs.iter().all(Option::is_none) {
        return output.into().into_tensor(shape);
    }
    let output = Values(output.into().0.reshape(shape.into()));
    Tensor::from_primitive::<Autodiff<Flex>>(graph::record(inputs, output, Box::new(backward)))
}
