//! BatchNorm with its shortcut and ReLU, in two passes each way.

use burn::tensor::Tensor;

use super::element::{Element, by_element};
use super::extension::{Values, record, to_tensor, tracked};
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
    fn moments<T: Element>(self, x: &[T]) -> [Vec<f32>; 2] {
        let pivot = self.spread(|channel| x[channel].widen());
        let [offset, square] = self.means(
            #[inline(always)]
            |start, sums, squares| {
                for (((sum, square), x), pivot) in sums.iter_mut().zip(squares).zip(&x[start..]).zip(&pivot) {
                    let offset = x.widen() - pivot;
                    *sum += offset;
                    *square += offset * offset;
                }
            },
        );
        let variance = |(offset, square): (&f32, f32)| (square - offset * offset).abs();
        [
            offset.iter().zip(x).map(|(offset, pivot)| pivot.widen() + offset).collect(),
            offset.iter().zip(square).map(variance).collect(),
        ]
    }
}

pub(crate) fn batch_norm(x: Tensor<4>, norm: Norm, epilogue: Epilogue) -> (Tensor<4>, Moments) {
    by_element!(x.dtype(), T => normalise::<T>(x, norm, epilogue))
}

fn normalise<T: Element>(x: Tensor<4>, norm: Norm, epilogue: Epilogue) -> (Tensor<4>, Moments) {
    let (shape, share) = (x.dims(), norm.stored_share);
    let (floor, shortcut) = match epilogue {
        Epilogue::Nothing => (f32::NEG_INFINITY, None),
        Epilogue::Relu => (0.0, None),
        Epilogue::AddRelu(shortcut) => (0.0, Some(shortcut)),
    };
    let tensors = [tracked(&x), tracked(&norm.scale), tracked(&norm.shift), shortcut.and_then(tracked)];
    let needs_grad = tensors.each_ref().map(Option::is_some);
    let (values, added) = (Values::of(x), shortcut.cloned().map(Values::of));
    let (x, [scale, shift]) = (values.slice::<T>(), [norm.scale, norm.shift].map(Values::of));
    let stripes = Stripes::new(shape[3], x.len());

    let running = [norm.running.mean, norm.running.variance].map(|running| Values::of(running).to_vec());
    let batch = if share < 1.0 { stripes.moments(x) } else { running.clone() };
    let [mean, variance] = [0, 1].map(|moment| {
        running[moment]
            .iter()
            .zip(&batch[moment])
            .map(|(running, batch)| share * running + (1.0 - share) * batch)
            .collect::<Vec<_>>()
    });
    let inv_std: Vec<f32> =
        variance.iter().map(|variance| 1.0 / (variance + BATCH_NORM_EPSILON).sqrt()).collect();
    let gain = stripes.spread(|channel| scale[channel] * inv_std[channel]);
    let offset = stripes.spread(|channel| shift[channel] - mean[channel] * gain[channel]);

    // Unlike `max`, this lets a NaN through to the check of the loss.
    let activate = move |value: f32| T::narrow(if value < floor { floor } else { value });
    let has_mask = added.is_some() && needs_grad.contains(&true);
    let (output, mask) = threads::fill_and_map(x.len(), stripes.piece, |first, piece: &mut [T]| {
        let mut mask = vec![0u8; if has_mask { piece.len() } else { 0 }];
        vectorised!({
            #[expect(clippy::redundant_locals, reason = "a copy stays in registers across the loop's stores")]
            let activate = activate;
            for (out, start) in piece.chunks_mut(stripes.width).zip((first..).step_by(stripes.width)) {
                let terms = out.iter_mut().zip(&x[start..]).zip(&gain).zip(&offset);
                if let Some(added) = &added {
                    for ((((out, x), gain), offset), added) in terms.zip(&added.slice::<T>()[start..]) {
                        *out = activate(added.widen() + (x.widen() * gain + offset));
                    }
                } else {
                    for (((out, x), gain), offset) in terms {
                        *out = activate(x.widen() * gain + offset);
                    }
                }
            }
            for (mask, out) in mask.iter_mut().zip(&*piece) {
                *mask = u8::from(out.widen() > 0.0);
            }
        });
        mask
    });

    let moments = Moments { mean: to_tensor(mean.clone()), variance: to_tensor(variance) };
    let ([batch_mean, _], mask, batch_share) = (batch, has_mask.then_some(mask), 1.0 - share);
    let saved =
        Saved { stripes, x: values, mask, floor, gain, offset, mean, batch_mean, inv_std, batch_share };
    (record(tensors, output, shape, move |gradient, _| saved.backward::<T>(gradient, needs_grad[0])), moments)
}

struct Saved {
    stripes: Stripes,
    x: Values,
    /// The ReLU mask of each piece, with 1 where a value passed. With no shortcut, x gives it again.
    mask: Option<Vec<Vec<u8>>>,
    floor: f32,
    /// The scale over the standard deviation, and what is added then, each repeated along a stripe.
    gain: Vec<f32>,
    offset: Vec<f32>,
    mean: Vec<f32>,
    batch_mean: Vec<f32>,
    /// The reciprocal of each channel's standard deviation.
    inv_std: Vec<f32>,
    batch_share: f32,
}

/// A branch here would keep its loop from being vectorised.
#[inline(always)]
fn gate<T: Element>(gradient: T, has_passed: bool) -> f32 {
    f32::from_bits(gradient.widen().to_bits() & u32::from(has_passed).wrapping_neg())
}

impl Saved {
    fn backward<T: Element>(self, mut gradient: Values, needs_grad_x: bool) -> [Option<Values>; 4] {
        let Self { stripes, x, mask, floor, gain, offset, mean, batch_mean, inv_std, batch_share } = self;
        let (x, Stripes { piece, width, .. }) = (x.slice::<T>(), stripes);
        if let Some(mask) = &mask {
            gradient = gradient.update(piece, |first, own: &mut [T]| {
                vectorised!({
                    for (gradient, mask) in own.iter_mut().zip(&mask[first / piece]) {
                        *gradient = if *mask == 0 { T::zeroed() } else { *gradient };
                    }
                })
            });
        }
        let (grad_shortcut, floor) =
            if mask.is_some() { (Some(gradient.clone()), f32::NEG_INFINITY) } else { (None, floor) };

        let (centre, gradients) = (stripes.spread(|channel| mean[channel]), gradient.slice::<T>());
        let [level, slope] = stripes.means(
            #[inline(always)]
            |start, levels, slopes| {
                #[expect(
                    clippy::redundant_locals,
                    reason = "a copy stays in a register across the loop's stores"
                )]
                let floor = floor;
                let terms = gradients[start..].iter().zip(&x[start..]).zip(&gain).zip(&offset).zip(&centre);
                for ((level, slope), ((((gradient, x), gain), offset), centre)) in
                    levels.iter_mut().zip(slopes).zip(terms)
                {
                    let gated = gate(*gradient, x.widen() * gain + offset > floor);
                    *level += gated;
                    *slope += gated * (x.widen() - centre);
                }
            },
        );

        // x also reaches the output through the batch's mean and variance, which is linear in x.
        let tilt = stripes
            .spread(|channel| -batch_share * gain[channel] * inv_std[channel].powi(2) * slope[channel]);
        let base = stripes.spread(|channel| {
            -batch_share * gain[channel] * level[channel] - tilt[channel] * batch_mean[channel]
        });
        let to_x = |first: usize, piece: &mut [T]| {
            vectorised!({
                #[expect(clippy::redundant_locals, reason = "as above")]
                let floor = floor;
                for (stripe, start) in piece.chunks_mut(width).zip((first..).step_by(width)) {
                    let terms =
                        stripe.iter_mut().zip(&x[start..]).zip(&gain).zip(&offset).zip(&tilt).zip(&base);
                    for (((((gradient, x), gain), offset), tilt), base) in terms {
                        let x = x.widen();
                        *gradient =
                            T::narrow(gain * gate(*gradient, x * gain + offset > floor) + (tilt * x + base));
                    }
                }
            })
        };
        let grad_x = needs_grad_x.then(move || gradient.update(piece, to_x));
        let grad_scale: Vec<f32> =
            slope.iter().zip(&inv_std).map(|(slope, inv_std)| slope * inv_std * stripes.pixels()).collect();
        let grad_shift: Vec<f32> = level.iter().map(|level| level * stripes.pixels()).collect();
        [grad_x, Some(grad_scale.into()), Some(grad_shift.into()), grad_shortcut]
    }
}
