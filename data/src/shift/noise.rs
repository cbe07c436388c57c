//! The noise corruptions, which draw independently for each channel of each pixel.

use rand::RngExt;
use rand_distr::{Poisson, StandardNormal};

use super::Severity;
use crate::Result;
use crate::picture::{Picture, WHITE};
use crate::random::Generator;

pub(super) fn gaussian(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let sigma = picture.constant(severity, [0.04, 0.06, 0.08, 0.09, 0.10], [0.08, 0.12, 0.18, 0.26, 0.38]);
    Ok(picture.map(|value| value + sigma * WHITE * random.sample::<f32, _>(StandardNormal)))
}

pub(super) fn shot(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let photons = picture.constant(severity, [500.0, 250.0, 100.0, 75.0, 50.0], [60.0, 25.0, 12.0, 5.0, 3.0]);
    // Black has a rate of 0, which `Poisson` refuses. It stays black.
    Ok(picture.map(|value| {
        Poisson::new(value / WHITE * photons).map_or(0.0, |count| random.sample(count) * WHITE / photons)
    }))
}

pub(super) fn impulse(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let chance = picture.constant(severity, [0.01, 0.02, 0.03, 0.05, 0.07], [0.03, 0.06, 0.09, 0.17, 0.27]);
    Ok(picture.map(|value| {
        if random.random_bool(chance) { WHITE * f32::from(random.random_bool(0.5)) } else { value }
    }))
}

pub(super) fn speckle(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let sigma = picture.constant(severity, [0.06, 0.1, 0.12, 0.16, 0.2], [0.15, 0.2, 0.35, 0.45, 0.6]);
    Ok(picture.map(|value| value + value * sigma * random.sample::<f32, _>(StandardNormal)))
}

/// Returns a one-channel layer of independent normal values, the size of the picture.
pub(super) fn normal_layer(picture: &Picture, mean: f32, deviation: f32, random: &mut Generator) -> Picture {
    picture.layer(|_, _| mean + deviation * random.sample::<f32, _>(StandardNormal))
}
