//! Linear layers and GELU.

use burn::tensor::Tensor;
use cubecl::prelude::*;

use super::extension::{UNITS, Values, launch, record, tracked, vector_size};
use super::matrix::{Operand, Product};
use super::reduce::{column_sums, sum_splits};
use crate::Precision;

fn matrix(values: &Values) -> Operand<'_> {
    let [rows, columns] = values.dims();
    Operand::new(values, rows, 1, columns)
}

pub(crate) fn linear(
    x: Tensor<2>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
    precision: Precision,
) -> Tensor<2> {
    let inputs = [tracked(&x), tracked(&weight), bias.as_ref().and_then(tracked)];
    let needs_grad = [x.is_tracked(), weight.is_tracked(), bias.as_ref().is_some_and(Tensor::is_tracked)];
    let (x, weight, bias) = (Values::of(&x), Values::of(&weight), bias.as_ref().map(Values::of));
    let product = Product { bias: bias.as_ref(), ..Product::new(matrix(&x), matrix(&weight), precision) };
    let output = sum_splits(product.partial_sums());

    let x = needs_grad[1].then_some(x);
    record(inputs, output, move |gradient, earlier| {
        let multiply = |left, right: &Values, addend: Option<Values>| {
            let product = Product::new(left, matrix(right).transposed(), precision);
            sum_splits(Product { addend: addend.as_ref(), ..product }.partial_sums())
        };
        [
            needs_grad[0].then(|| multiply(matrix(&gradient), &weight, earlier[0].take())),
            x.map(|x| multiply(matrix(&gradient).transposed(), &x, None)),
            needs_grad[2].then(|| column_sums(&gradient, None).0),
        ]
    })
}

/// Writes GELU(x), or the gradient through it.
#[cube(launch_unchecked)]
fn apply_gelu<N: Size>(
    x: &[Vector<f32, N>],
    gradient: ComptimeOption<&[Vector<f32, N>]>,
    output: &mut [Vector<f32, N>],
    len: usize,
) {
    if ABSOLUTE_POS >= len {
        terminate!();
    }
    let (x, half) = (x[ABSOLUTE_POS], Vector::new(0.5f32));
    let below = half + half * Vector::erf(x * Vector::new(std::f32::consts::FRAC_1_SQRT_2));
    let mut value = x * below;
    #[comptime]
    if let ComptimeOption::Some(gradient) = gradient {
        let density = Vector::new(0.398_942_3f32) * Vector::exp(-half * x * x);
        value = gradient[ABSOLUTE_POS] * (below + x * density);
    }
    output[ABSOLUTE_POS] = value;
}

pub(crate) fn gelu(x: Tensor<2>) -> Tensor<2> {
    let apply = |x: &Values, gradient: Option<Values>| {
        let (output, size) = (x.empty_like(), vector_size(x.dims::<2>()[1]));
        let (len, gradient) = (x.len() / size, gradient.as_ref().map(Values::arg));
        launch!(apply_gelu, x, len.div_ceil(UNITS), UNITS, size, x.arg(), gradient.into(), output.arg(), len);
        output
    };
    let input = Values::of(&x);
    record([tracked(&x)], apply(&input, None), move |gradient, _| [Some(apply(&input, Some(gradient)))])
}
