//! Blurs, by convolution.

use super::Severity;
use super::picture::Picture;
use crate::Result;
use crate::random::Generator;

pub(super) fn defocus(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let (radius, sigma): (f32, f32) = picture.constant(
        severity,
        [(0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1.0, 0.2), (1.5, 0.1)],
        [(3.0, 0.1), (4.0, 0.5), (6.0, 0.5), (8.0, 0.5), (10.0, 0.5)],
    );
    let disc = kernel(radius.max(8.0) as usize, |square| f32::from(square <= radius * radius));
    let soften = kernel(if radius > 8.0 { 2 } else { 1 }, |square| (-square / (2.0 * sigma * sigma)).exp());
    Ok(convolve(&picture, &convolve(&disc, &soften)))
}

/// A square kernel that sums to 1, from a function of the squared distance to its centre.
fn kernel(reach: usize, weight: impl Fn(f32) -> f32) -> Picture {
    let side = 2 * reach + 1;
    let kernel = Picture::draw(side, side, 1, |y, x, _| {
        weight((y.abs_diff(reach).pow(2) + x.abs_diff(reach).pow(2)) as f32)
    });
    let total: f32 = kernel.values.iter().sum();
    kernel.map(|weight| weight / total)
}

fn convolve(picture: &Picture, kernel: &Picture) -> Picture {
    let offset = |place: usize| place as isize - (kernel.width / 2) as isize;
    let taps: Vec<(isize, isize, f32)> = (kernel.values.iter().enumerate())
        .filter(|(_, weight)| **weight > 1e-12)
        .map(|(i, weight)| (offset(i / kernel.width), offset(i % kernel.width), *weight))
        .collect();
    picture.redraw(|y, x, channel| {
        let tap = |&(dy, dx, weight): &(isize, isize, f32)| {
            weight
                * picture.at(
                    mirror(y as isize + dy, picture.height),
                    mirror(x as isize + dx, picture.width),
                    channel,
                )
        };
        taps.iter().map(tap).sum()
    })
}

/// Reflects a place into `0..len` without repeating the edge.
fn mirror(place: isize, len: usize) -> usize {
    let period = (2 * (len - 1)).max(1);
    let place = place.rem_euclid(period as isize) as usize;
    place.min(period - place)
}
