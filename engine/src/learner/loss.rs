//! The losses that methods share. They take logits, `[decisions, classes]`.

use burn::tensor::Tensor;

use crate::compute::floats;
use crate::kernel::{log_softmax, soft_cross_entropies};

/// Returns H = −Σ p ln p for each decision, `[decisions, 1]`.
pub(crate) fn entropies(logits: Tensor<2>) -> Tensor<2> {
    soft_cross_entropies(logits.clone(), logits)
}

pub(crate) fn entropy(logits: Tensor<2>) -> Tensor<1> {
    entropies(logits).mean()
}

/// Returns ½ [CE(q, p) + CE(p, q)] for each decision, `[decisions, 1]`.
pub(crate) fn symmetric_cross_entropies(first: Tensor<2>, second: Tensor<2>) -> Tensor<2> {
    (soft_cross_entropies(first.clone(), second.clone()) + soft_cross_entropies(second, first)) * 0.5
}

/// Returns the mean of weight × loss over the given (row, weight) pairs only. `losses` is `[decisions, 1]`.
pub(crate) fn weighted(losses: Tensor<2>, kept: &[(usize, f32)]) -> Tensor<1> {
    let mut shares = vec![0.0; losses.dims()[0]];
    for (row, weight) in kept {
        shares[*row] = weight / kept.len() as f32;
    }
    let shares = floats(shares, losses.dims(), &losses.device().without_autodiff());
    (losses * shares).sum()
}

/// Returns −ln p(ŷ), where ŷ is each decision's own top class.
pub(crate) fn pseudo_label(logits: Tensor<2>) -> Tensor<1> {
    -log_softmax(logits).max_dim(1).mean()
}

/// Returns −ln p(class), over the given (row, class) pairs only.
pub(crate) fn cross_entropy(logits: Tensor<2>, targets: &[(usize, usize)]) -> Tensor<1> {
    let [rows, classes] = logits.dims();
    let mut shares = vec![0.0; rows * classes];
    for (row, class) in targets {
        shares[row * classes + class] += 1.0 / targets.len() as f32;
    }
    let shares = floats(shares, [rows, classes], &logits.device().without_autodiff());
    -(log_softmax(logits) * shares).sum()
}

/// Returns S(p, q) = ½ [KL(p‖q) + KL(q‖p)] = ½ Σ (p − q)(ln p − ln q).
pub(crate) fn symmetric_divergence(first: Tensor<2>, second: Tensor<2>) -> Tensor<1> {
    let (log_p, log_q) = (log_softmax(first), log_softmax(second));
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
