//! BatchNorm with its shortcut and ReLU, in two passes each way.

use burn::tensor::Tensor;

use super::extension::{Values, flat, record, to_tensor};
use super::simd::vectorised;
use super::threads;
use crate::{BATCH_NORM_EPSILON, Epilogue, Moments, Norm};

/// The shortest stripe. Loops run over stripes of whole pixels, so that few channels vectorise well too.
const SHORTEST_STRIPE: usize = 256;
const STRIPES_A_PIECE: usize = 64;

#[derive(Clone, Copy)]
struct Stripes {
    channels: usize,
    width: usize,
    piece: usize,
    len: usize,
}

impl Stripes {
    fn new(channels: usize, len: usize) -> Self {
        let width = SHORTEST_STRIPE.next_multiple_of(channels);
        Self { channels, width, piece: width * STRIPES_A_PIECE, len }
    }

    fn pixels(self) -> f32 {
        (self.len / self.channels) as f32
    }

    /// Repeats a value for each channel along a stripe.
    fn spread(self, value: impl Fn(usize) -> f32) -> Vec<f32> {
        (0..self.channels).map(value).collect::<Vec<_>>().repeat(self.width / self.channels)
    }

    /// Returns the per-channel means of two terms. `add` adds the stripe at an offset to their sums.
    #[inline(always)]
    fn means(self, add: impl Fn(usize, &mut [f32], &mut [f32]) + Sync) -> [Vec<f32>; 2] {
        let pieces = threads::map((0..self.len).step_by(self.piece), |first| {
            let (mut one, mut other) = (vec![0.0; self.width], vec![0.0; self.width]);
            vectorised!({
                for start in (first..self.len.min(first + self.piece)).step_by(self.width) {
                    let len = self.width.min(self.len - start);
                    add(start, &mut one[..len], &mut other[..len]);
                }
            });
            [one, other]
        });
        [0, 1].map(|term| {
            let mut sums = vec![0.0; self.channels];
            for pixel in pieces.iter().flat_map(|piece| piece[term].chunks(self.channels)) {
                sums.iter_mut().zip(pixel).for_each(|(sum, value)| *sum += f64::from(*value));
            }
            sums.into_iter().map(|sum| sum as f32 / self.pixels()).collect()
        })
    }

    /// Returns the batch's mean and biased variance, summed about the first pixel to limit cancellation.
    fn moments(self, x: &[f32]) -> [Vec<f32>; 2] {
        let pivot = self.spread(|channel| x[channel]);
        let [offset, square] = self.means(
            #[inline(always)]
            |start, sums, squares| {
                for (((sum, square), x), pivot) in sums.iter_mut().zip(squares).zip(&x[start..]).zip(&pivot) {
                    *sum += x - pivot;
                    *square += (x - pivot) * (x - pivot);
                }
            },
        );
        let variance = |(offset, square): (&f32, f32)| (square - offset * offset).abs();
        [
            offset.iter().zip(x).map(|(offset, pivot)| pivot + offset).collect(),
            offset.iter().zip(square).map(variance).collect(),
        ]
    }
}

pub(crate) fn batch_norm(x: Tensor<4>, norm: Norm, epilogue: Epilogue) -> (Tensor<4>, Moments) {
    let (shape, share) = (x.dims(), norm.stored_share);
    let (activates, shortcut) = match epilogue {
        Epilogue::Nothing => (false, None),
        Epilogue::Relu => (true, None),
        Epilogue::AddRelu(shortcut) => (true, Some(flat(shortcut.clone()))),
    };
    let added = shortcut.clone().map(Values::of);
    let tensors = [flat(x), norm.scale, norm.shift, shortcut.unwrap_or_else(|| to_tensor(vec![0.0]))];
    let ([x, scale, shift, _], needs_grad) =
        (tensors.clone().map(Values::of), tensors.each_ref().map(Tensor::is_tracked));
    let stripes = Stripes::new(shape[3], x.len());

    let running = [norm.running.mean, norm.running.variance].map(|running| Values::of(running).to_vec());
    let batch = if share < 1.0 { stripes.moments(&x) } else { running.clone() };
    let [mean, variance] = [0, 1].map(|moment| {
        running[moment]
            .iter()
            .zip(&batch[moment])
            .map(|(running, batch)| share * running + (1.0 - share) * batch)
            .collect::<Vec<_>>()
    });
    let inv_std: Vec<f32> =
        variance.iter().map(|variance| 1.0 / (variance + BATCH_NORM_EPSILON as f32).sqrt()).collect();
    let gain = stripes.spread(|channel| scale[channel] * inv_std[channel]);
    let offset = stripes.spread(|channel| shift[channel] - mean[channel] * gain[channel]);

    let floor = if activates { 0.0 } else { f32::NEG_INFINITY };
    let (output, mask) = threads::fill_and_map(x.len(), stripes.piece, |first, piece| {
        let mut mask = vec![0u8; if needs_grad.contains(&true) { piece.len() } else { 0 }];
        vectorised!({
            if let Some(added) = &added {
                piece.copy_from_slice(&added[first..][..piece.len()]);
            }
            for (out, x) in piece.chunks_mut(stripes.width).zip(x[first..].chunks(stripes.width)) {
                for (((out, x), gain), offset) in out.iter_mut().zip(x).zip(&gain).zip(&offset) {
                    // Unlike `max`, this lets a NaN through to the check of the loss.
                    let value = *out + (x * gain + offset);
                    *out = if value < floor { floor } else { value };
                }
            }
            for (mask, out) in mask.iter_mut().zip(&*piece) {
                *mask = u8::from(*out > floor);
            }
        });
        mask
    });

    let moments = Moments { mean: to_tensor(mean.clone()), variance: to_tensor(variance) };
    let [batch_mean, _] = batch;
    let saved = Saved { stripes, x, mask, gain, mean, batch_mean, inv_std, batch_share: 1.0 - share };
    (record(tensors, output, shape, move |gradient| saved.backward(gradient, needs_grad)), moments)
}

struct Saved {
    stripes: Stripes,
    x: Values,
    /// The ReLU mask of each piece, with 1 where a value passed.
    mask: Vec<Vec<u8>>,
    /// The scale over the standard deviation, repeated along a stripe.
    gain: Vec<f32>,
    mean: Vec<f32>,
    batch_mean: Vec<f32>,
    /// The reciprocal of each channel's standard deviation.
    inv_std: Vec<f32>,
    batch_share: f32,
}

#[inline(always)]
fn gate(gradient: &f32, mask: &u8) -> f32 {
    gradient * f32::from(*mask)
}

impl Saved {
    fn backward(self, gradient: Values, needs_grad: [bool; 4]) -> [Option<Values>; 4] {
        let Self { stripes, x, mask, gain, mean, batch_mean, inv_std, batch_share } = self;
        let (x, Stripes { piece, width, .. }) = (&*x, stripes);
        let centre = stripes.spread(|channel| mean[channel]);
        let [level, slope] = stripes.means(
            #[inline(always)]
            |start, levels, slopes| {
                let gated = gradient[start..].iter().zip(&mask[start / piece][start % piece..]);
                for ((((level, slope), (gradient, mask)), x), centre) in
                    levels.iter_mut().zip(slopes).zip(gated).zip(&x[start..]).zip(&centre)
                {
                    *level += gate(gradient, mask);
                    *slope += gate(gradient, mask) * (x - centre);
                }
            },
        );

        // x also reaches the output through the batch's mean and variance, which is linear in x.
        let tilt = stripes
            .spread(|channel| -batch_share * gain[channel] * inv_std[channel].powi(2) * slope[channel]);
        let base = stripes.spread(|channel| {
            -batch_share * gain[channel] * level[channel] - tilt[channel] * batch_mean[channel]
        });
        let to_x = |first: usize, piece: &mut [f32]| {
            vectorised!({
                for (stripe, start) in piece.chunks_mut(width).zip((first..).step_by(width)) {
                    let gated = stripe.iter_mut().zip(&mask[first / stripes.piece][start - first..]);
                    for (((((gradient, mask), x), gain), tilt), base) in
                        gated.zip(&x[start..]).zip(&gain).zip(&tilt).zip(&base)
                    {
                        *gradient = gain * gate(gradient, mask) + (tilt * x + base);
                    }
                }
            })
        };
        let to_shortcut = |first: usize, piece: &mut [f32]| {
            vectorised!({
                for (gradient, mask) in piece.iter_mut().zip(&mask[first / stripes.piece]) {
                    *gradient = gate(gradient, mask);
                }
            })
        };
        let grad_shortcut = needs_grad[3].then(|| gradient.clone());
        let grad_x = needs_grad[0].then(move || gradient.update(piece, to_x));
        let grad_scale: Vec<f32> =
            slope.iter().zip(&inv_std).map(|(slope, inv_std)| slope * inv_std * stripes.pixels()).collect();
        let grad_shift: Vec<f32> = level.iter().map(|level| level * stripes.pixels()).collect();
        let grad_shortcut = grad_shortcut.map(|gradient| gradient.update(piece, to_shortcut));
        [grad_x, Some(grad_scale.into()), Some(grad_shift.into()), grad_shortcut]
    }
}
