//! BatchNorm with its shortcut and ReLU, in two passes each way.

use burn::tensor::Tensor;

use super::extension::{Values, flat, record};
use super::simd::vectorised;
use super::threads;
use crate::kernel::{BATCH_NORM_EPSILON, Moments, Norm, Then};

/// Loops run over stripes of whole pixels, at least this long, so that few channels vectorise as well as many.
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

    /// A value for each channel, repeated along a stripe.
    fn spread(self, value: impl Fn(usize) -> f32) -> Vec<f32> {
        (0..self.channels).map(value).collect::<Vec<_>>().repeat(self.width / self.channels)
    }

    /// For each channel, the means of two terms. `add` adds those of the stripe at a start to its sums.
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

    /// The batch's mean and biased variance. Sums are taken about the first pixel, so that little cancels.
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

pub(in crate::kernel) fn batch_norm(x: Tensor<4>, norm: Norm, then: Then) -> (Tensor<4>, Moments) {
    let (shape, share) = (x.dims(), norm.stored_share);
    let (activates, shortcut) = match then {
        Then::Nothing => (false, None),
        Then::Relu => (true, None),
        Then::AddRelu(shortcut) => (true, Some(flat(shortcut.clone()))),
    };
    let added = shortcut.clone().map(Values::of);
    let tensors =
        [flat(x), norm.scale, norm.shift, shortcut.unwrap_or_else(|| Values::from(vec![0.0]).into_tensor())];
    let ([x, scale, shift, _], wanted) =
        (tensors.clone().map(Values::of), tensors.each_ref().map(Tensor::is_tracked));
    let stripes = Stripes::new(shape[3], x.len());

    let stored = [norm.stored.mean, norm.stored.variance].map(|stored| Values::of(stored).to_vec());
    let batch = if share < 1.0 { stripes.moments(&x) } else { stored.clone() };
    let [mean, variance] = [0, 1].map(|moment| {
        stored[moment]
            .iter()
            .zip(&batch[moment])
            .map(|(stored, batch)| share * stored + (1.0 - share) * batch)
            .collect::<Vec<_>>()
    });
    let precision: Vec<f32> =
        variance.iter().map(|variance| 1.0 / (variance + BATCH_NORM_EPSILON as f32).sqrt()).collect();
    let gain = stripes.spread(|channel| scale[channel] * precision[channel]);
    let offset = stripes.spread(|channel| shift[channel] - mean[channel] * gain[channel]);

    let floor = if activates { 0.0 } else { f32::NEG_INFINITY };
    let (output, open) = threads::fill_and_map(x.len(), stripes.piece, |first, piece| {
        let mut open = vec![0u8; if wanted.contains(&true) { piece.len() } else { 0 }];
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
            for (open, out) in open.iter_mut().zip(&*piece) {
                *open = u8::from(*out > floor);
            }
        });
        open
    });

    let moments = Moments {
        mean: Values::from(mean.clone()).into_tensor(),
        variance: Values::from(variance).into_tensor(),
    };
    let [batch_mean, _] = batch;
    let kept = Kept { stripes, x, open, gain, mean, batch_mean, precision, batch_share: 1.0 - share };
    (record(tensors, output, shape, move |gradient| kept.backward(gradient, wanted)), moments)
}

struct Kept {
    stripes: Stripes,
    x: Values,
    /// For each piece, 1 where the ReLU let a value through.
    open: Vec<Vec<u8>>,
    /// Spread along a stripe.
    gain: Vec<f32>,
    mean: Vec<f32>,
    batch_mean: Vec<f32>,
    /// 1 / deviation
    precision: Vec<f32>,
    batch_share: f32,
}

#[inline(always)]
fn gate(gradient: &f32, open: &u8) -> f32 {
    gradient * f32::from(*open)
}

impl Kept {
    fn backward(self, gradient: Values, wanted: [bool; 4]) -> [Option<Values>; 4] {
        let Self { stripes, x, open, gain, mean, batch_mean, precision, batch_share } = self;
        let (x, Stripes { piece, width, .. }) = (&*x, stripes);
        let centre = stripes.spread(|channel| mean[channel]);
        let [level, slope] = stripes.means(
            #[inline(always)]
            |start, levels, slopes| {
                let gated = gradient[start..].iter().zip(&open[start / piece][start % piece..]);
                for ((((level, slope), (gradient, open)), x), centre) in
                    levels.iter_mut().zip(slopes).zip(gated).zip(&x[start..]).zip(&centre)
                {
                    *level += gate(gradient, open);
                    *slope += gate(gradient, open) * (x - centre);
                }
            },
        );

        // x also reaches the output through the batch's mean and variance, which is linear in x.
        let tilt = stripes
            .spread(|channel| -batch_share * gain[channel] * precision[channel].powi(2) * slope[channel]);
        let base = stripes.spread(|channel| {
            -batch_share * gain[channel] * level[channel] - tilt[channel] * batch_mean[channel]
        });
        let to_x = |first: usize, piece: &mut [f32]| {
            vectorised!({
                for (stripe, start) in piece.chunks_mut(width).zip((first..).step_by(width)) {
                    let gated = stripe.iter_mut().zip(&open[first / stripes.piece][start - first..]);
                    for (((((gradient, open), x), gain), tilt), base) in
                        gated.zip(&x[start..]).zip(&gain).zip(&tilt).zip(&base)
                    {
                        *gradient = gain * gate(gradient, open) + (tilt * x + base);
                    }
                }
            })
        };
        let to_shortcut = |first: usize, piece: &mut [f32]| {
            vectorised!({
                for (gradient, open) in piece.iter_mut().zip(&open[first / stripes.piece]) {
                    *gradient = gate(gradient, open);
                }
            })
        };
        let of_shortcut = wanted[3].then(|| gradient.clone());
        let of_x = wanted[0].then(move || gradient.update(piece, to_x));
        let of_scale: Vec<f32> = slope
            .iter()
            .zip(&precision)
            .map(|(slope, precision)| slope * precision * stripes.pixels())
            .collect();
        let of_shift: Vec<f32> = level.iter().map(|level| level * stripes.pixels()).collect();
        [
            of_x,
            Some(of_scale.into()),
            Some(of_shift.into()),
            of_shortcut.map(|gradient| gradient.update(piece, to_shortcut)),
        ]
    }
}
