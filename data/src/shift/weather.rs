//! The fog and snow corruptions.

use rand::RngExt;

use super::Severity;
use super::blur::{streak, zoomed};
use super::noise::normal_layer;
use crate::Result;
use crate::picture::{Picture, WHITE};
use crate::random::Generator;

pub(super) fn snow(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let (mean, deviation, zoom, cut, radius, sigma, kept) = picture.constant(
        severity,
        [
            (0.1, 0.2, 100, 0.6, 8, 3.0, 0.95),
            (0.1, 0.2, 100, 0.5, 10, 4.0, 0.9),
            (0.15, 0.3, 175, 0.55, 10, 4.0, 0.9),
            (0.25, 0.3, 225, 0.6, 12, 6.0, 0.85),
            (0.3, 0.3, 125, 0.65, 14, 12.0, 0.8),
        ],
        [
            (0.1, 0.3, 300, 0.5, 10, 4.0, 0.8),
            (0.2, 0.3, 200, 0.5, 12, 4.0, 0.7),
            (0.55, 0.3, 400, 0.9, 12, 8.0, 0.7),
            (0.55, 0.3, 450, 0.85, 12, 8.0, 0.65),
            (0.55, 0.3, 250, 0.85, 12, 12.0, 0.55),
        ],
    );
    let flakes = zoomed(&normal_layer(&picture, mean, deviation, random), zoom);
    let flakes = flakes.map(|value| if value < cut { 0.0 } else { value * WHITE }).truncated();
    let flakes = streak(&flakes, radius, sigma, random.random_range(-135.0..-45.0));
    Ok(picture.redraw(|y, x, channel| {
        let own = picture.at(y, x, channel);
        let whitened = own.max(1.5 * picture.grey(y, x) + 0.5 * WHITE);
        let falling = flakes.at(y, x, 0) + flakes.at(picture.height - 1 - y, picture.width - 1 - x, 0);
        kept * own + (1.0 - kept) * whitened + falling
    }))
}

pub(super) fn fog(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let (strength, decay) = picture.constant(
        severity,
        [(0.2, 3.0), (0.5, 3.0), (0.75, 2.5), (1.0, 2.0), (1.5, 1.75)],
        [(1.5, 2.0), (2.0, 2.0), (2.5, 1.7), (2.5, 1.5), (3.0, 1.4)],
    );
    let haze = plasma(&picture, decay, random);
    let (depth, brightest) = (strength * WHITE, picture.brightest());
    Ok(picture.redraw(|y, x, channel| {
        (picture.at(y, x, channel) + depth * haze.at(y, x, 0)) * brightest / (brightest + depth)
    }))
}

/// Generates a wrap-around diamond-square fractal from 0 to 1, whose top left covers the picture.
pub(super) fn plasma(picture: &Picture, decay: f32, random: &mut Generator) -> Picture {
    let side = picture.width.max(picture.height).next_power_of_two().max(2);
    let mut map = Picture::draw(side, side, 1, |_, _, _| 0.0);
    let mut wobble = 100.0f32;
    let mut step = side;
    while step >= 2 {
        // A step of `back` wraps around to minus a half step.
        let (half, back) = (step / 2, side - step / 2);
        let diagonal = [(half, half), (half, back), (back, half), (back, back)];
        let straight = [(half, 0), (back, 0), (0, half), (0, back)];
        for (top, left, neighbours) in [(half, half, diagonal), (0, half, straight), (half, 0, straight)] {
            for y in (top..side).step_by(step) {
                for x in (left..side).step_by(step) {
                    let around: f32 =
                        neighbours.iter().map(|(dy, dx)| map.at((y + dy) % side, (x + dx) % side, 0)).sum();
                    map.values[y * side + x] =
                        around / 4.0 + wobble * wobble * random.random_range(-1.0..1.0);
                }
            }
        }
        step = half;
        wobble /= decay;
    }
    let (low, high) = (map.values.iter().copied().fold(f32::MAX, f32::min), map.brightest());
    map.map(|value| (value - low) / (high - low))
}
