//! A residual sum and its LayerNorm, in one pass.

use burn::tensor::Tensor;

use super::extension::{Values, record, tracked};
use super::simd::{sum_over, vectorised};
use super::threads;

const ROWS: usize = 64;

pub(crate) fn add_layer_norm(
    [x, other]: [Tensor<2>; 2],
    [scale, shift]: [Tensor<1>; 2],
    epsilon: f32,
) -> Tensor<2> {
    let shape @ [_, hidden] = x.dims();
    let tensors = [tracked(&x), tracked(&other), tracked(&scale), tracked(&shift)];
    let ([x, other], [scale, shift]) = ([x, other].map(Values::of), [scale, shift].map(Values::of));
    let (len, piece, count) = (x.len(), ROWS * hidden, hidden as f32);

    let (normed, gains) = threads::fill_and_map(len, piece, |start, out: &mut [f32]| {
        let mut gains = Vec::new();
        vectorised!({
            for ((out, x), other) in
                out.chunks_mut(hidden).zip(x[start..].chunks(hidden)).zip(other[start..].chunks(hidden))
            {
                let mean = sum_over(x, other, |x, other| x + other) / count;
                let variance = sum_over(x, other, |x, other| (x + other - mean) * (x + other - mean)) / count;
                let gain = 1.0 / (variance + epsilon).sqrt();
                for ((out, x), other) in out.iter_mut().zip(x).zip(other) {
                    *out = (x + other - mean) * gain;
                }
                gains.push(gain);
            }
        });
        gains
    });
    let output = threads::fill(len, piece, |start, out: &mut [f32]| {
        for (out, normed) in out.chunks_mut(hidden).zip(normed[start..].chunks(hidden)) {
            for (((out, normed), scale), shift) in
                out.iter_mut().zip(normed).zip(scale.iter()).zip(shift.iter())
            {
                *out = normed * scale + shift;
            }
        }
    });

    record(tensors, output, shape, move |gradient, _| {
        let (through, sums) = threads::fill_and_map(len, piece, |start, out: &mut [f32]| {
            let mut sums = vec![0.0; 2 * hidden];
            let (grad_scale, grad_shift) = sums.split_at_mut(hidden);
            let rows = gradient[start..].chunks(hidden).zip(normed[start..].chunks(hidden));
            vectorised!({
                for ((out, (gradient, normed)), gain) in
                    out.chunks_mut(hidden).zip(rows).zip(&gains[start / piece])
                {
                    for ((out, gradient), scale) in out.iter_mut().zip(gradient).zip(scale.iter()) {
                        *out = gradient * scale;
                    }
                    let (level, slope) = (
                        sum_over(out, normed, |g, _| g) / count,
                        sum_over(out, normed, |g, x| g * x) / count,
                    );
                    for (out, normed) in out.iter_mut().zip(normed) {
                        *out = gain * (*out - level - normed * slope);
                    }
                    for (((grad_scale, grad_shift), gradient), normed) in
                        grad_scale.iter_mut().zip(&mut *grad_shift).zip(gradient).zip(normed)
                    {
                        *grad_scale += gradient * normed;
                        *grad_shift += gradient;
                    }
                }
            });
            sums
        });
        let (through, mut grad_scale) = (Values::from(through), threads::total(sums));
        let grad_shift = grad_scale.split_off(hidden);
        [through.clone(), through, grad_scale.into(), grad_shift.into()].map(Some)
    })
}
