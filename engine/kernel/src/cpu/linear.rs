//! Linear layers and GELU.

use burn::tensor::Tensor;

use super::extension::{Values, record, to_tensor, tracked};
use super::matrix::Matrix;
use super::simd::{exp, vectorised};
use super::threads;
use crate::Precision;

const PIECE: usize = 1 << 15;

pub(crate) fn linear(
    x: Tensor<2>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
    precision: Precision,
) -> Tensor<2> {
    let ([rows, inputs], [outputs, _]) = (x.dims(), weight.dims());
    let bias = bias.unwrap_or_else(|| to_tensor(vec![0.0; outputs]));
    let tensors = [tracked(&x), tracked(&weight), tracked(&bias)];
    let needs_grad = tensors.each_ref().map(Option::is_some);
    let (x, weight, bias) = (Values::of(x), Values::of(weight), Values::of(bias));
    let output =
        Matrix::new(&x, inputs).product(Matrix::new(&weight, inputs).transposed(), Some(&bias), precision);

    let x = needs_grad[1].then_some(x);
    record(tensors, output, [rows, outputs], move |gradient, _| {
        let column_sums = || {
            let mut sums = vec![0.0; outputs];
            gradient
                .chunks(outputs)
                .for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value));
            sums.into()
        };
        let gradient = Matrix::new(&gradient, outputs);
        [
            needs_grad[0].then(|| gradient.product(Matrix::new(&weight, inputs), None, precision).into()),
            x.map(|x| gradient.transposed().product(Matrix::new(&x, inputs), None, precision).into()),
            needs_grad[2].then(column_sums),
        ]
    })
}

pub(crate) fn gelu(x: Tensor<2>) -> Tensor<2> {
    let (shape, tensors, x) = (x.dims(), [tracked(&x)], Values::of(x));
    let output = threads::fill(x.len(), PIECE, |start, out| {
        vectorised!({
            for (out, x) in out.iter_mut().zip(&x[start..]) {
                *out = x * normal(*x).0;
            }
        })
    });
    record(tensors, output, shape, move |gradient, _| {
        let through = gradient.update(PIECE, |start, piece: &mut [f32]| {
            vectorised!({
                for (gradient, x) in piece.iter_mut().zip(&x[start..]) {
                    let (below, density) = normal(*x);
                    *gradient *= below + x * density;
                }
            })
        });
        [Some(through)]
    })
}

/// Returns the normal Φ(x) and φ(x), by Abramowitz and Stegun's 26.2.17, which is within 7.5e-8.
#[inline(always)]
fn normal(x: f32) -> (f32, f32) {
    // The floor keeps a far tail from making denormal numbers, which are slow.
    let square = x * x;
    let density = 0.398_942_3 * exp(if square > 50.0 { -25.0 } else { -0.5 * square });
    let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let tail = density
        * t
        * (0.319_381_53 + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_256 + t * 1.330_274_5))));
    (if x < 0.0 { tail } else { 1.0 - tail }, density)
}
