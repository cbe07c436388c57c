//! Joins an operation on plain slices to burn's CPU backend and its autodiff graph.

use std::fmt;
use std::ops::Deref;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::{Tensor, TensorData};

use super::threads;

const ON_THE_CPU: &str = "CPU kernels get only float32 tensors on the CPU";

/// A tensor's numbers in row-major order. Cloning does not copy them.
#[derive(Clone)]
pub(super) struct Values(FlexTensor);

impl Values {
    pub fn of<const D: usize>(tensor: Tensor<D>) -> Self {
        Self::new(tensor.without_autodiff().try_into_primitive::<Flex>().expect(ON_THE_CPU))
    }

    fn new(tensor: FlexTensor) -> Self {
        Self(if tensor.as_slice::<f32>().is_some() { tensor } else { tensor.to_contiguous() })
    }

    pub fn into_tensor(self) -> Tensor<1> {
        Tensor::from_primitive::<Flex>(self.flat())
    }

    /// Updates the values piece by piece, in place unless they are shared. `work` also gets the offset.
    pub fn update(mut self, piece: usize, work: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        let len = self.len();
        if let Some(own) = self.0.try_storage_mut::<f32>().filter(|own| own.len() == len) {
            threads::map(own.chunks_mut(piece).enumerate(), |(index, own)| work(index * piece, own));
            return self;
        }
        Self::from(threads::fill(len, piece, |start, out| {
            out.copy_from_slice(&self[start..][..out.len()]);
            work(start, out);
        }))
    }

    fn flat(self) -> FlexTensor {
        self.0.reshape([self.len()].into())
    }
}

impl From<Vec<f32>> for Values {
    fn from(values: Vec<f32>) -> Self {
        let shape = [values.len()];
        Self(FlexTensor::from_data(TensorData::new(values, shape)))
    }
}

impl Deref for Values {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_slice().expect(ON_THE_CPU)
    }
}

pub(super) fn to_tensor(values: Vec<f32>) -> Tensor<1> {
    Values::from(values).into_tensor()
}

pub(super) fn flat<const D: usize>(tensor: Tensor<D>) -> Tensor<1> {
    let len: usize = tensor.dims().iter().product();
    tensor.reshape([len])
}

/// Wraps `output` as a tensor, and adds it to the autodiff graph if any input is tracked. `backward` takes
/// the output's gradient, and returns one for each tracked input.
pub(super) fn record<const N: usize, const D: usize>(
    inputs: [Tensor<1>; N],
    output: Vec<f32>,
    shape: [usize; D],
    backward: impl FnOnce(Values) -> [Option<Values>; N] + Send + 'static,
) -> Tensor<D> {
    let output = Values::from(output);
    if !inputs.iter().any(Tensor::is_tracked) {
        return output.into_tensor().reshape(shape);
    }
    let nodes =
        inputs.map(|input| input.autodiff().try_into_primitive::<Autodiff<Flex>>().expect(ON_THE_CPU).node());
    let tracked =
        Step(Box::new(backward)).prepare::<NoCheckpointing>(nodes).compute_bound().stateless(output.flat());
    Tensor::<1>::from_primitive::<Autodiff<Flex>>(tracked).reshape(shape)
}

struct Step<const N: usize>(Box<dyn FnOnce(Values) -> [Option<Values>; N] + Send>);

impl<const N: usize> Backward<Flex, N> for Step<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let computed = self.0(Values::new(gradients.consume::<Flex>(&ops.node)));
        for (parent, gradient) in ops.parents.into_iter().zip(computed) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                gradients.register::<Flex>(parent.id, gradient.flat());
            }
        }
    }
}

impl<const N: usize> fmt::Debug for Step<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a CPU kernel")
    }
}
