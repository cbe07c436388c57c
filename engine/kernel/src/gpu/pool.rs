//! The 3×3 max pool at stride 2, and the mean over an image.

use burn::tensor::{DType, Tensor};
use cubecl::prelude::*;

use super::extension::{UNITS, Values, launch, record, tracked, vector_size};

/// The sizes of the larger tensor, with channels counted in vectors.
#[derive(CubeType, CubeLaunch)]
struct Images {
    batch: usize,
    height: usize,
    width: usize,
    channels: usize,
}

fn sizes(x: &Values) -> (usize, impl Fn() -> ImagesLaunch + Send + use<>) {
    let [batch, height, width, channels] = x.dims();
    let size = vector_size(channels);
    (size, move || ImagesLaunch::new(batch, height, width, channels / size))
}

/// Writes each window's maximum, and a byte that says which tap had it.
#[cube(launch_unchecked)]
fn take_maxima<E: Numeric, N: Size>(
    x: &[Vector<E, N>],
    output: &mut [Vector<E, N>],
    winners: &mut [u32],
    images: &Images,
    #[define(E)] _type: ElemType,
) {
    let (out_height, out_width) = (images.height.div_ceil(2), images.width.div_ceil(2));
    let (channel, pixel) = (ABSOLUTE_POS % images.channels, ABSOLUTE_POS / images.channels);
    let image = pixel / (out_height * out_width);
    if image >= images.batch {
        terminate!();
    }
    let (mut best, mut taps) = (Vector::<f32, N>::new(-3e38f32), 0u32);
    #[unroll]
    for tap in 0..9usize {
        let y = 2 * (pixel / out_width % out_height) + comptime![tap / 3] - 1;
        let column = 2 * (pixel % out_width) + comptime![tap % 3] - 1;
        if y < images.height && column < images.width {
            let place = ((image * images.height + y) * images.width + column) * images.channels + channel;
            let value = Vector::<f32, N>::cast_from(x[place]);
            #[unroll]
            for lane in 0..N::value() {
                if value.extract(lane) > best.extract(lane) || value.extract(lane).is_nan() {
                    best.insert(lane, value.extract(lane));
                    taps = taps & comptime![!(0xffu32 << (8 * lane))] | comptime![(tap as u32) << (8 * lane)];
                }
            }
        }
    }
    output[ABSOLUTE_POS] = Vector::cast_from(best);
    winners[ABSOLUTE_POS] = taps;
}

/// Gathers each pixel's gradient from the windows, up to four, that it won.
#[cube(launch_unchecked)]
fn through_maxima<E: Numeric, N: Size>(
    gradient: &[Vector<E, N>],
    winners: &[u32],
    through: &mut [Vector<E, N>],
    images: &Images,
    #[define(E)] _type: ElemType,
) {
    let (out_height, out_width) = (images.height.div_ceil(2), images.width.div_ceil(2));
    let (channel, pixel) = (ABSOLUTE_POS % images.channels, ABSOLUTE_POS / images.channels);
    let image = pixel / (images.height * images.width);
    if image >= images.batch {
        terminate!();
    }
    let (y, x, mut sum) =
        (pixel / images.width % images.height, pixel % images.width, Vector::<f32, N>::new(0.0f32));
    for out_y in y / 2..(y.div_ceil(2) + 1).min(out_height) {
        for out_x in x / 2..(x.div_ceil(2) + 1).min(out_width) {
            let tap = (3 * (y + 1 - 2 * out_y) + x + 1 - 2 * out_x) as u32;
            let place = ((image * out_height + out_y) * out_width + out_x) * images.channels + channel;
            let (mut value, taps) = (Vector::<f32, N>::cast_from(gradient[place]), winners[place]);
            #[unroll]
            for lane in 0..N::value() {
                let has_won = (taps >> comptime![8 * lane as u32]) & 0xff == tap;
                value.insert(lane, select(has_won, value.extract(lane), 0.0f32));
            }
            sum += value;
        }
    }
    through[ABSOLUTE_POS] = Vector::cast_from(sum);
}

pub(crate) fn max_pool(x: Tensor<4>) -> Tensor<4> {
    let input = Values::of(&x);
    let (shape @ [batch, height, width, channels], (size, images)) = (input.dims(), sizes(&input));
    let output = input.empty([batch, height.div_ceil(2), width.div_ceil(2), channels], input.dtype());
    let winners = input.empty([output.len() / size], DType::U32);
    launch!(
        take_maxima,
        input,
        winners.len().div_ceil(UNITS),
        UNITS,
        size,
        input.arg(),
        output.arg(),
        winners.arg(),
        images(),
        input.element()
    );
    record([tracked(&x)], output, move |gradient, _| {
        let through = gradient.empty(shape, gradient.dtype());
        launch!(
            through_maxima,
            through,
            through.len().div_ceil(size * UNITS),
            UNITS,
            size,
            gradient.arg(),
            winners.arg(),
            through.arg(),
            images(),
            through.element()
        );
        [Some(through)]
    })
}

#[cube(launch_unchecked)]
fn take_means<E: Numeric, N: Size>(
    x: &[Vector<E, N>],
    means: &mut [Vector<f32, N>],
    images: &Images,
    #[define(E)] _type: ElemType,
) {
    let (image, pixels) = (ABSOLUTE_POS / images.channels, images.height * images.width);
    if image >= images.batch {
        terminate!();
    }
    let mut sum = Vector::<f32, N>::new(0.0f32);
    for pixel in 0..pixels {
        sum +=
            Vector::cast_from(x[(image * pixels + pixel) * images.channels + ABSOLUTE_POS % images.channels]);
    }
    means[ABSOLUTE_POS] = sum / Vector::new(pixels as f32);
}

#[cube(launch_unchecked)]
fn through_means<E: Numeric, N: Size>(
    gradient: &[Vector<f32, N>],
    through: &mut [Vector<E, N>],
    images: &Images,
    #[define(E)] _type: ElemType,
) {
    let pixels = images.height * images.width;
    let image = ABSOLUTE_POS / (pixels * images.channels);
    if image < images.batch {
        let share =
            gradient[image * images.channels + ABSOLUTE_POS % images.channels] / Vector::new(pixels as f32);
        through[ABSOLUTE_POS] = Vector::cast_from(share);
    }
}

pub(crate) fn mean_pool(x: Tensor<4>) -> Tensor<2> {
    let input = Values::of(&x);
    let (shape @ [batch, _, _, channels], (size, images), dtype) =
        (input.dims(), sizes(&input), input.dtype());
    let means = input.floats([batch, channels]);
    launch!(
        take_means,
        input,
        means.len().div_ceil(size * 64),
        64,
        size,
        input.arg(),
        means.arg(),
        images(),
        input.element()
    );
    record([tracked(&x)], means, move |gradient, _| {
        let through = gradient.empty(shape, dtype);
        launch!(
            through_means,
            through,
            through.len().div_ceil(size * UNITS),
            UNITS,
            size,
            gradient.arg(),
            through.arg(),
            images(),
            through.element()
        );
        [Some(through)]
    })
}
