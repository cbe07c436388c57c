//! The losses that methods share. Each takes logits `[decisions, classes]` and gives a mean.

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;

use crate::compute::floats;

/// H = −Σ p ln p
pub(crate) fn entropy(logits: Tensor<2>) -> Tensor<1> {
    let log_p = log_softmax(logits, 1);
    -(log_p.clone().exp() * log_p).sum_dim(1).mean()
}

/// −ln p[class], over the given (row, class) pairs only.
pub(crate) fn cross_entropy(logits: Tensor<2>, targets: &[(usize, usize)]) -> Tensor<1> {
    let [rows, classes] = logits.dims();
    let mut shares = vec![0.0; rows * classes];
    for (row, class) in targets {
        shares[row * classes + class] += 1.0 / targets.len() as f32;
    }
    let shares = floats(shares, [rows, classes], &logits.device().without_autodiff());
    -(log_softmax(logits, 1) * shares).sum()
}

/// S(p, q) = ½ [KL(p‖q) + KL(q‖p)] = ½ Σ (p − q)(ln p − ln q)
pub(crate) fn symmetric_divergence(first: Tensor<2>, second: Tensor<2>) -> Tensor<1> {
    let (log_p, log_q) = (log_softmax(first, 1), log_softmax(second, 1));
    ((log_p.clone().exp() - log_q.clone().exp()) * (log_p - log_q)).sum_dim(1).mean() * 0.5
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;

    fn logits(probabilities: [f32; 4]) -> Tensor<2> {
        floats(probabilities.map(f32::ln).into(), [2, 2], &Device::flex())
    }

    fn assert_is(loss: Tensor<1>, expected: f32) {
        let found: f32 = loss.into_scalar();
        assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
    }

    #[test]
    fn losses_match_values_worked_by_hand() {
        let skewed = logits([0.5, 0.5, 0.8, 0.2]);
        assert_is(entropy(skewed.clone()), (std::f32::consts::LN_2 + 0.500_402) / 2.0);
        // The row with no target leaves the denominator too.
        assert_is(cross_entropy(skewed.clone(), &[(1, 1)]), 1.609_438);
        // Row 1: ½ [0.3 ln 1.6 − 0.3 ln 0.4] = 0.15 ln 4.
        assert_is(symmetric_divergence(skewed, logits([0.5; 4])), 0.15 * 4f32.ln() / 2.0);
    }
}
