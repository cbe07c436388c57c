//! Adam's step in place. Plain burn makes a dozen passes over memory, which at 100M weights cost as much as the gradient.

use burn::tensor::Tensor;

use super::extension::Values;
use super::simd::{sum_over, vectorised};
use super::threads;
use crate::kernel::AdamStep;

const PIECE: usize = 1 << 14;

pub(in crate::kernel) fn adam(
    [values, mean, square]: [Tensor<1>; 3],
    gradient: Tensor<1>,
    step: AdamStep,
) -> [Tensor<1>; 3] {
    let (AdamStep { betas, epsilon, unbias, rate }, gradient) = (step, Values::of(gradient));
    let mean = Values::of(mean).update(PIECE, |start, piece| {
        vectorised!({
            for (mean, gradient) in piece.iter_mut().zip(&gradient[start..]) {
                *mean = *mean * betas[0] + gradient * (1.0 - betas[0]);
            }
        })
    });
    let square = Values::of(square).update(PIECE, |start, piece| {
        vectorised!({
            for (square, gradient) in piece.iter_mut().zip(&gradient[start..]) {
                *square = *square * betas[1] + gradient * gradient * (1.0 - betas[1]);
            }
        })
    });
    let values = Values::of(values).update(PIECE, |start, piece| {
        vectorised!({
            for ((value, mean), square) in piece.iter_mut().zip(&mean[start..]).zip(&square[start..]) {
                *value -= rate * unbias[0] * mean / ((square * unbias[1]).sqrt() + epsilon);
            }
        })
    });
    [values, mean, square].map(Values::into_tensor)
}

pub(in crate::kernel) fn squared_length(vector: Tensor<1>) -> Tensor<1> {
    let vector = Values::of(vector);
    let sums = threads::map(vector.chunks(PIECE), |piece| {
        let mut sum = 0.0;
        vectorised!({ sum = sum_over(piece, piece, |a, b| a * b) });
        sum
    });
    Values::from(vec![sums.into_iter().sum::<f32>()]).into_tensor()
}
