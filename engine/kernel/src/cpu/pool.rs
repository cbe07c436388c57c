//! The 3×3 max pool at stride 2, and the mean over an image.

use burn::tensor::Tensor;

use super::element::{Element, by_element};
use super::extension::{Values, record, tracked};
use super::simd::vectorised;
use super::threads;

pub(crate) fn mean_pool(x: Tensor<4>) -> Tensor<2> {
    let (shape, dtype, tensors) = (x.dims(), x.dtype(), [tracked(&x)]);
    let narrowed =
        move |gradient: Values, _: &mut _| [Some(by_element!(dtype, T => gradient.converted::<f32, T>()))];
    crate::reference::mean_pool(record(tensors, Values::of(x).widened(), shape, narrowed))
}

pub(crate) fn max_pool(x: Tensor<4>) -> Tensor<4> {
    by_element!(x.dtype(), T => take_maxima::<T>(x))
}

fn take_maxima<T: Element>(x: Tensor<4>) -> Tensor<4> {
    let [batch, height, width, channels] = x.dims();
    let shape @ [_, out_height, out_width, _] = [batch, height.div_ceil(2), width.div_ceil(2), channels];
    let (size, out_size) = (height * width * channels, out_height * out_width * channels);
    // This yields each tap of an output pixel, with its offset in the image.
    let window = move |pixel: usize| {
        (0..9u8).filter_map(move |tap| {
            let y =
                (2 * (pixel / out_width) + usize::from(tap / 3)).checked_sub(1).filter(|y| *y < height)?;
            let x = (2 * (pixel % out_width) + usize::from(tap % 3)).checked_sub(1).filter(|x| *x < width)?;
            Some((tap, (y * width + x) * channels))
        })
    };
    let (tensors, x) = ([tracked(&x)], Values::of(x));
    let (output, winners) = threads::fill_and_map(batch * out_size, out_size, |start, out: &mut [T]| {
        let (image, mut winners) = (&x.slice::<T>()[start / out_size * size..], vec![0u8; out_size]);
        out.fill(T::narrow(f32::NEG_INFINITY));
        vectorised!({
            for (pixel, (out, winners)) in
                out.chunks_mut(channels).zip(winners.chunks_mut(channels)).enumerate()
            {
                for (tap, place) in window(pixel) {
                    for ((out, winner), x) in out.iter_mut().zip(&mut *winners).zip(&image[place..]) {
                        let wins = (x.widen() > out.widen()) | x.widen().is_nan();
                        (*out, *winner) = (if wins { *x } else { *out }, if wins { tap } else { *winner });
                    }
                }
            }
        });
        winners
    });
    record(tensors, output, shape, move |gradient, _| {
        let through = threads::fill(batch * size, size, |start, out: &mut [T]| {
            let pixels = gradient.slice::<T>()[start / size * out_size..]
                .chunks(channels)
                .zip(winners[start / size].chunks(channels));
            vectorised!({
                for (pixel, (gradient, winners)) in pixels.enumerate() {
                    for (tap, place) in window(pixel) {
                        for ((out, gradient), winner) in out[place..].iter_mut().zip(gradient).zip(winners) {
                            *out = T::narrow(out.widen() + gradient.widen() * f32::from(*winner == tap));
                        }
                    }
                }
            })
        });
        [Some(through.into())]
    })
}
