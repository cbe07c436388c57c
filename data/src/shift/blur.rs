//! The blur corruptions.

use rand::RngExt;

use super::Severity;
use crate::Result;
use crate::picture::{Edge, Picture, Tap};
use crate::random::Generator;

pub(super) fn gaussian(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    Ok(picture.blur(picture.constant(severity, [0.4, 0.6, 0.7, 0.8, 1.0], [1.0, 2.0, 3.0, 4.0, 6.0])))
}

pub(super) fn defocus(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let (radius, sigma): (f32, f32) = picture.constant(
        severity,
        [(0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1.0, 0.2), (1.5, 0.1)],
        [(3.0, 0.1), (4.0, 0.5), (6.0, 0.5), (8.0, 0.5), (10.0, 0.5)],
    );
    let reach = radius.max(8.0) as usize;
    let disc = Picture::draw(2 * reach + 1, 2 * reach + 1, 1, |y, x, _| {
        f32::from((y.abs_diff(reach).pow(2) + x.abs_diff(reach).pow(2)) as f32 <= radius * radius)
    });
    let area: f32 = disc.values.iter().sum();
    let disc =
        disc.map(|inside| inside / area).gaussian(sigma, if radius > 8.0 { 2 } else { 1 }, Edge::Mirror);
    Ok(picture.correlate(&disc.taps(), Edge::Mirror))
}

/// Replaces each pixel with one nearby. The published code reads like a swap, but acts as a copy.
pub(super) fn glass(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let (sigma, reach, passes): (f32, usize, usize) = picture.constant(
        severity,
        [(0.05, 1, 1), (0.25, 1, 1), (0.4, 1, 1), (0.25, 1, 2), (0.4, 1, 2)],
        [(0.7, 1, 2), (0.9, 2, 1), (1.0, 2, 3), (1.1, 3, 2), (1.5, 4, 2)],
    );
    let mut picture = picture.blur(sigma).truncated();
    let Picture { height, width, channels, .. } = picture;
    let backwards = |side: usize| (reach + 1..=side.saturating_sub(reach)).rev();
    let mut near = |place: usize| place - reach + random.random_range(0..2 * reach as u32) as usize;
    for _ in 0..passes {
        for y in backwards(height) {
            for x in backwards(width) {
                let from = (near(y) * width + near(x)) * channels;
                picture.values.copy_within(from..from + channels, (y * width + x) * channels);
            }
        }
    }
    Ok(picture.blur(sigma))
}

pub(super) fn motion(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let (radius, sigma) = picture.constant(
        severity,
        [(6, 1.0), (6, 1.5), (6, 2.0), (8, 2.0), (9, 2.5)],
        [(10, 3.0), (15, 5.0), (15, 8.0), (15, 12.0), (20, 15.0)],
    );
    Ok(streak(&picture, radius, sigma, random.random_range(-45.0..45.0)))
}

/// Blurs along one direction with a half-Gaussian kernel.
pub(super) fn streak(picture: &Picture, radius: usize, sigma: f32, degrees: f32) -> Picture {
    let (sin, cos) = degrees.to_radians().sin_cos();
    let steps = (0..=2 * radius).map(|step| step as f32);
    let density = |step: f32| (-0.5 * (step / sigma).powi(2)).exp();
    let total: f32 = steps.clone().map(density).sum();
    let taps: Vec<Tap> = steps
        .map(|step| ((step * sin).round() as isize, (step * cos).round() as isize, density(step) / total))
        .collect();
    picture.correlate(&taps, Edge::Repeat)
}

pub(super) fn zoom(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let (last, step) = picture.constant(
        severity,
        [(106, 1), (111, 1), (115, 1), (120, 1), (125, 1)],
        [(111, 1), (115, 1), (120, 2), (124, 2), (130, 3)],
    );
    let (mut sum, mut count) = (picture.clone(), 1.0);
    for percent in (100..=last).step_by(step) {
        sum.values.iter_mut().zip(zoomed(&picture, percent).values).for_each(|(sum, value)| *sum += value);
        count += 1.0;
    }
    Ok(sum.map(|sum| sum / count))
}

/// Enlarges the centre with aligned corners, and crops it back to the picture's size.
pub(super) fn zoomed(picture: &Picture, percent: usize) -> Picture {
    let places = |side: usize| -> Vec<f32> {
        let crop = (side * 100).div_ceil(percent);
        let enlarged = ((crop * percent) as f64 / 100.0).round_ties_even() as usize;
        let (start, trim) = ((side - crop) / 2, (enlarged - side) / 2);
        let pitch = (crop - 1) as f32 / (enlarged - 1).max(1) as f32;
        (0..side).map(|place| start as f32 + (place + trim) as f32 * pitch).collect()
    };
    let (rows, columns) = (places(picture.height), places(picture.width));
    picture.warp(Edge::Repeat, |y, x| (rows[y], columns[x]))
}
