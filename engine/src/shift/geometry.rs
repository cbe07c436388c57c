//! Shifts that move pixels. They make a model mix classes up, which batch statistics can't mend.

use rand::RngExt;

use super::Severity;
use super::picture::Picture;
use crate::Result;
use crate::random::Generator;

/// Clockwise, up to a quarter turn. Bilinear, with the edge repeated into the corners.
pub(super) fn rotate(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let (sin, cos) = (severity.share() as f32 * std::f32::consts::FRAC_PI_2).sin_cos();
    let (bottom, right) = ((picture.height - 1) as f32, (picture.width - 1) as f32);
    Ok(picture.redraw(|y, x, channel| {
        let (dy, dx) = (y as f32 - bottom / 2.0, x as f32 - right / 2.0);
        let from_y = (bottom / 2.0 + dy * cos - dx * sin).clamp(0.0, bottom);
        let from_x = (right / 2.0 + dx * cos + dy * sin).clamp(0.0, right);
        let row = |y: f32| between(from_x, |x| picture.at(y as usize, x as usize, channel));
        between(from_y, row).round()
    }))
}

fn between(place: f32, value: impl Fn(f32) -> f32) -> f32 {
    value(place.floor()) * (1.0 - place.fract()) + value(place.ceil()) * place.fract()
}

/// Top to bottom. Models are trained on left-to-right mirror images, so those would be no shift.
pub(super) fn flip(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    if !random.random_bool(severity.share()) {
        return Ok(picture);
    }
    Ok(picture.redraw(|y, x, channel| picture.at(picture.height - 1 - y, x, channel)))
}
