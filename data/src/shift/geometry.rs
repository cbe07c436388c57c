//! The geometric shifts. Rotations and flips confuse classes, which batch statistics can't correct.

use rand::RngExt;

use super::Severity;
use crate::Result;
use crate::picture::{Edge, Picture};
use crate::random::Generator;

/// Rotates clockwise by up to 90°, with bilinear sampling and the edge repeated into the corners.
pub(super) fn rotate(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let (sin, cos) = (severity.share() as f32 * std::f32::consts::FRAC_PI_2).sin_cos();
    let (middle_y, middle_x) = ((picture.height - 1) as f32 / 2.0, (picture.width - 1) as f32 / 2.0);
    let rotated = picture.warp(Edge::Repeat, |y, x| {
        let (dy, dx) = (y as f32 - middle_y, x as f32 - middle_x);
        (middle_y + dy * cos - dx * sin, middle_x + dx * cos + dy * sin)
    });
    Ok(rotated.map(f32::round))
}

/// Flips vertically. Models are trained on horizontal flips, so those would not be a shift.
pub(super) fn flip(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    if !random.random_bool(severity.share()) {
        return Ok(picture);
    }
    Ok(picture.redraw(|y, x, channel| picture.at(picture.height - 1 - y, x, channel)))
}

/// Applies a random affine map, then a smooth random displacement of each pixel.
pub(super) fn elastic(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let (strength, sigma, jitter): (f32, f32, f32) = picture.constant(
        severity,
        [(0.0, 0.0, 2.56), (1.6, 6.4, 2.24), (2.56, 1.92, 1.92), (3.2, 1.28, 1.6), (3.2, 0.96, 0.96)],
        [
            (488.0, 170.8, 24.4),
            (488.0, 19.52, 48.8),
            (12.2, 2.44, 4.88),
            (17.08, 2.44, 4.88),
            (29.28, 2.44, 4.88),
        ],
    );
    let picture = skew(picture, jitter, random);
    let [down, across] = [(); 2].map(|()| {
        let noise = picture.layer(|_, _| random.random_range(-strength..=strength));
        noise.gaussian(sigma, (3.0 * sigma + 0.5) as usize, Edge::Symmetric)
    });
    Ok(picture.warp(Edge::Symmetric, |y, x| (y as f32 + down.at(y, x, 0), x as f32 + across.at(y, x, 0))))
}

/// Applies the affine map that moves three corners of a central square by up to `jitter`.
fn skew(picture: Picture, jitter: f32, random: &mut Generator) -> Picture {
    let reach = (picture.height.min(picture.width) / 3) as f32;
    let (top, right) = ((picture.height / 2) as f32 - reach, (picture.width / 2) as f32 + reach);
    let side = 2.0 * reach;
    let [below, corner, left] = [[top + side, right], [top, right], [top, right - side]]
        .map(|point| point.map(|place| place + random.random_range(-jitter..jitter)));
    let from_corner = |point: [f32; 2]| [point[0] - corner[0], point[1] - corner[1]];
    let cross = |a: [f32; 2], b: [f32; 2]| a[0] * b[1] - a[1] * b[0];
    let (below, left) = (from_corner(below), from_corner(left));
    let area = cross(below, left);
    if side == 0.0 || area.abs() < 1e-3 {
        return picture;
    }
    picture.warp(Edge::Mirror, |y, x| {
        let point = from_corner([y as f32, x as f32]);
        (top + side * cross(point, left) / area, right - side * cross(below, point) / area)
    })
}
