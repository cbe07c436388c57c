//! Adam's step in place. burn's operations make a dozen passes, as costly as the gradient at 100M weights.

use burn::tensor::Tensor;

use super::extension::{Values, to_tensor};
use super::simd::{sum_over, vectorised};
use super::threads;
use crate::AdamStep;

const PIECE: usize = 1 << 14;

pub(crate) fn adam(state: [Tensor<1>; 3], gradient: Tensor<1>, step: AdamStep) -> [Tensor<1>; 3] {
    let [values, exp_avg, exp_avg_sq] = state;
    let (AdamStep { betas, epsilon, unbias, rate }, gradient) = (step, Values::of(gradient));
    let exp_avg = Values::of(exp_avg).update(PIECE, |start, piece: &mut [f32]| {
        vectorised!({
            for (exp_avg, gradient) in piece.iter_mut().zip(&gradient[start..]) {
                *exp_avg = *exp_avg * betas[0] + gradient * (1.0 - betas[0]);
            }
        })
    });
    let exp_avg_sq = Values::of(exp_avg_sq).update(PIECE, |start, piece: &mut [f32]| {
        vectorised!({
            for (exp_avg_sq, gradient) in piece.iter_mut().zip(&gradient[start..]) {
                *exp_avg_sq = *exp_avg_sq * betas[1] + gradient * gradient * (1.0 - betas[1]);
            }
        })
    });
    let values = Values::of(values).update(PIECE, |start, piece: &mut [f32]| {
        vectorised!({
            for ((value, exp_avg), exp_avg_sq) in
                piece.iter_mut().zip(&exp_avg[start..]).zip(&exp_avg_sq[start..])
            {
                *value -= rate * unbias[0] * exp_avg / ((exp_avg_sq * unbias[1]).sqrt() + epsilon);
            }
        })
    });
    [values, exp_avg, exp_avg_sq].map(|vector| vector.into_tensor([gradient.len()]))
}

pub(crate) fn squared_length(vector: Tensor<1>) -> Tensor<1> {
    let vector = Values::of(vector);
    let sums = threads::map(vector.chunks(PIECE), |piece| {
        let mut sum = 0.0;
        vectorised!({ sum = sum_over(piece, piece, |a, b| a * b) });
        sum
    });
    to_tensor(vec![sums.into_iter().sum::<f32>()])
}
