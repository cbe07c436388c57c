//! The reference kernels, in burn's own operations. Those are channels-first, which only changes strides.

use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use burn::tensor::{Tensor, activation, module};

use super::{AdamStep, BATCH_NORM_EPSILON, Epilogue, Moments, Norm, Packing, starts};
use crate::{floats, indices};

pub(super) use burn::tensor::activation::{gelu, log_softmax, softmax};

fn channels_first(x: Tensor<4>) -> Tensor<4> {
    x.permute([0, 3, 1, 2])
}

fn channels_last(x: Tensor<4>) -> Tensor<4> {
    x.permute([0, 2, 3, 1])
}

pub(super) fn convolve(x: Tensor<4>, kernel: Tensor<4>, stride: usize) -> Tensor<4> {
    let [_, inputs, side, _] = kernel.dims();
    let options = ConvOptions::new([stride; 2], [side / 2; 2], [1; 2], x.dims()[3] / inputs);
    channels_last(module::conv2d(channels_first(x), kernel, None, options))
}

pub(super) fn max_pool(x: Tensor<4>) -> Tensor<4> {
    let options = MaxPoolOptions::new([3; 2]).with_stride([2; 2]).with_padding([1; 2]);
    channels_last(module::max_pool2d(channels_first(x), options))
}

pub(super) fn mean_pool(x: Tensor<4>) -> Tensor<2> {
    let [batch, height, width, channels] = x.dims();
    x.reshape([batch, height * width, channels]).mean_dim(1).reshape([batch, channels])
}

pub(super) fn batch_norm(x: Tensor<4>, norm: Norm, epilogue: Epilogue) -> (Tensor<4>, Moments) {
    let x = channels_first(x);
    let (output, moments) = if norm.stored_share == 0.0 {
        let batch = module::batch_norm_train(x, norm.scale, norm.shift, BATCH_NORM_EPSILON.into());
        (batch.output, Moments { mean: batch.mean, variance: batch.variance })
    } else {
        let moments =
            if norm.stored_share == 1.0 { norm.running } else { blend(norm.running, &x, norm.stored_share) };
        let gain = norm.scale / (moments.variance.clone() + BATCH_NORM_EPSILON).sqrt();
        let offset = norm.shift - moments.mean.clone() * gain.clone();
        (x * per_channel(gain) + per_channel(offset), moments)
    };
    let output = match epilogue {
        Epilogue::Nothing => output,
        Epilogue::Relu => activation::relu(output),
        Epilogue::AddRelu(shortcut) => activation::relu(output + channels_first(shortcut.clone())),
    };
    (channels_last(output), moments)
}

fn blend(running: Moments, x: &Tensor<4>, stored_share: f32) -> Moments {
    let [batch, channels, height, width] = x.dims();
    let channel_mean = |x: Tensor<4>| {
        x.reshape([batch, channels, height * width]).mean_dim(2).mean_dim(0).reshape([channels])
    };
    let mean = channel_mean(x.clone());
    let centred = x.clone() - per_channel(mean.clone());
    let variance = channel_mean(centred.clone() * centred);
    Moments {
        mean: running.mean * stored_share + mean * (1.0 - stored_share),
        variance: running.variance * stored_share + variance * (1.0 - stored_share),
    }
}

fn per_channel(values: Tensor<1>) -> Tensor<4> {
    let [channels] = values.dims();
    values.reshape([1, channels, 1, 1])
}

pub(super) fn linear(x: Tensor<2>, weight: Tensor<2>, bias: Option<Tensor<1>>) -> Tensor<2> {
    module::linear(x, weight.transpose(), bias)
}

pub(super) fn add_layer_norm(terms: [Tensor<2>; 2], affine: [Tensor<1>; 2], epsilon: f32) -> Tensor<2> {
    let ([x, other], [scale, shift]) = (terms, affine);
    module::layer_norm(x + other, scale, Some(shift), epsilon.into())
}

pub(super) fn soft_cross_entropies(target: Tensor<2>, logits: Tensor<2>) -> Tensor<2> {
    -(softmax(target, 1) * log_softmax(logits, 1)).sum_dim(1)
}

pub(super) fn adam(state: [Tensor<1>; 3], gradient: Tensor<1>, step: AdamStep) -> [Tensor<1>; 3] {
    let [values, exp_avg, exp_avg_sq] = state;
    let AdamStep { betas, epsilon, unbias, rate } = step;
    let exp_avg = exp_avg * betas[0] + gradient.clone() * (1.0 - betas[0]);
    let exp_avg_sq = exp_avg_sq * betas[1] + gradient.clone() * gradient * (1.0 - betas[1]);
    let change = exp_avg.clone() * (rate * unbias[0]) / ((exp_avg_sq.clone() * unbias[1]).sqrt() + epsilon);
    [values - change, exp_avg, exp_avg_sq]
}

/// Pads the sequences to one length, so that a batch takes a few launches and not a few for each sequence.
pub(super) fn attention([query, key, value]: [Tensor<2>; 3], packing: Packing) -> Tensor<2> {
    let Packing { query_lengths, lengths, heads } = packing;
    let ([_, hidden], sequences, device) = (query.dims(), lengths.len(), query.device().without_autodiff());
    let padded_length = |lengths: &[usize]| lengths.iter().copied().max().unwrap_or(1);
    let (queries, keys) = (padded_length(query_lengths), padded_length(lengths));
    // This gives `[sequences, heads, padded, width]`. Padding repeats a sequence's last token.
    let spread = |packed: Tensor<2>, lengths: &[usize], padded: usize| {
        let places = starts(lengths)
            .zip(lengths)
            .flat_map(|(start, length)| (0..padded).map(move |place| start + place.min(length - 1)));
        packed
            .select(0, indices(places, &device))
            .reshape([sequences, padded, heads, hidden / heads])
            .swap_dims(1, 2)
    };
    let mask = lengths
        .iter()
        .flat_map(|length| (0..keys).map(move |place| if place < *length { 0.0 } else { -1e30 }));
    let query = spread(query / ((hidden / heads) as f32).sqrt(), query_lengths, queries);
    let scores = query.matmul(spread(key, lengths, keys).swap_dims(2, 3))
        + floats(mask.collect(), [sequences, 1, 1, keys], &device);
    let mixed = activation::softmax(scores, 3)
        .matmul(spread(value, lengths, keys))
        .swap_dims(1, 2)
        .reshape([sequences * queries, hidden]);

    let places =
        (0..sequences).flat_map(|sequence| sequence * queries..sequence * queries + query_lengths[sequence]);
    mixed.select(0, indices(places, &device))
}
