//! Fog: a fractal haze laid over the image.

use rand::RngExt;

use super::Severity;
use super::picture::{Picture, WHITE};
use crate::Result;
use crate::random::Generator;

pub(super) fn fog(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let (strength, decay) = picture.constant(
        severity,
        [(0.2, 3.0), (0.5, 3.0), (0.75, 2.5), (1.0, 2.0), (1.5, 1.75)],
        [(1.5, 2.0), (2.0, 2.0), (2.5, 1.7), (2.5, 1.5), (3.0, 1.4)],
    );
    let haze = plasma(picture.width.max(picture.height).next_power_of_two().max(2), decay, random);
    let (depth, brightest) = (strength * WHITE, picture.values.iter().copied().fold(0.0, f32::max));
    Ok(picture.redraw(|y, x, channel| {
        (picture.at(y, x, channel) + depth * haze.at(y, x, 0)) * brightest / (brightest + depth)
    }))
}

/// A wrap-around diamond-square map, scaled to run from 0 to 1. `side` is a power of two.
fn plasma(side: usize, decay: f32, random: &mut Generator) -> Picture {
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
    let (low, high) = map
        .values
        .iter()
        .fold((f32::MAX, f32::MIN), |(low, high), value| (low.min(*value), high.max(*value)));
    map.map(|value| (value - low) / (high - low))
}
