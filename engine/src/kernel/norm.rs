//! Batch normalisation, with the statistics chosen by the caller.

use burn::tensor::{Tensor, module};

const EPSILON: f64 = 1e-5;

/// A mean and a biased variance, each `[channels]`.
#[derive(Clone)]
pub(crate) struct Moments {
    pub mean: Tensor<1>,
    pub variance: Tensor<1>,
}

pub(crate) struct Norm {
    pub scale: Tensor<1>,
    pub shift: Tensor<1>,
    pub stored: Moments,
    /// How much the stored statistics count against the batch's, from 0 to 1.
    pub stored_share: f32,
}

/// `[batch, channels, height, width]` to the same, and the statistics that it was normalised with.
pub(crate) fn batch_norm(x: Tensor<4>, norm: Norm) -> (Tensor<4>, Moments) {
    if norm.stored_share == 0.0 {
        let batch = module::batch_norm_train(x, norm.scale, norm.shift, EPSILON);
        return (batch.output, Moments { mean: batch.mean, variance: batch.variance });
    }
    let moments =
        if norm.stored_share == 1.0 { norm.stored } else { blend(norm.stored, &x, norm.stored_share) };
    let gain = norm.scale / (moments.variance.clone() + EPSILON).sqrt();
    let offset = norm.shift - moments.mean.clone() * gain.clone();
    (x * per_channel(gain) + per_channel(offset), moments)
}

/// Weighted means of the stored and the batch's statistics (Schneider et al. 2020).
fn blend(stored: Moments, x: &Tensor<4>, stored_share: f32) -> Moments {
    let [batch, channels, height, width] = x.dims();
    let channel_mean = |x: Tensor<4>| {
        x.reshape([batch, channels, height * width]).mean_dim(2).mean_dim(0).reshape([channels])
    };
    let mean = channel_mean(x.clone());
    let centred = x.clone() - per_channel(mean.clone());
    let variance = channel_mean(centred.clone() * centred);
    Moments {
        mean: stored.mean * stored_share + mean * (1.0 - stored_share),
        variance: stored.variance * stored_share + variance * (1.0 - stored_share),
    }
}

fn per_channel(values: Tensor<1>) -> Tensor<4> {
    let [channels] = values.dims();
    values.reshape([1, channels, 1, 1])
}
