//! The spatter corruption: drops of water at the lower severities, and mud at the higher.

use super::Severity;
use super::noise::normal_layer;
use crate::Result;
use crate::picture::{Edge, Picture, Tap, WHITE};
use crate::random::Generator;

const WATER: [f32; 3] = [175.0, 238.0, 238.0];
const MUD: [f32; 3] = [63.0, 42.0, 20.0];
/// The cap on the distance from a drop's rim.
const FARTHEST: f32 = 20.0;

pub(super) fn spatter(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    let (mean, deviation, sigma, cut, strength) = picture.constant(
        severity,
        [
            (0.62, 0.1, 0.7, 0.7, 0.5),
            (0.65, 0.1, 0.8, 0.7, 0.5),
            (0.65, 0.3, 1.0, 0.69, 0.5),
            (0.65, 0.1, 0.7, 0.69, 0.6),
            (0.65, 0.1, 0.5, 0.68, 0.6),
        ],
        [
            (0.65, 0.3, 4.0, 0.69, 0.6),
            (0.65, 0.3, 3.0, 0.68, 0.6),
            (0.65, 0.3, 2.0, 0.68, 0.5),
            (0.65, 0.3, 1.0, 0.65, 1.5),
            (0.67, 0.4, 1.0, 0.65, 1.5),
        ],
    );
    let liquid = normal_layer(&picture, mean, deviation, random).blur(sigma);
    if severity.level() >= 4 {
        let mud = liquid.map(|depth| f32::from(depth > cut)).blur(strength);
        return Ok(picture.redraw(|y, x, channel| {
            let cover = Some(mud.at(y, x, 0)).filter(|cover| *cover >= 0.8).unwrap_or(0.0);
            picture.at(y, x, channel) * (1.0 - cover) + picture.tint(|channel| MUD[channel], channel) * cover
        }));
    }
    let drops = shine(&liquid.map(|depth| if depth < cut { 0.0 } else { depth * WHITE }).truncated());
    let gain = strength / drops.brightest().max(1.0);
    Ok(picture.redraw(|y, x, channel| {
        picture.at(y, x, channel) + gain * drops.at(y, x, 0) * picture.tint(|channel| WATER[channel], channel)
    }))
}

/// Lights each drop from one side, by embossing the distance from its rim.
fn shine(drops: &Picture) -> Picture {
    let mean = three_by_three([1.0; 9]);
    let smooth = |layer: Picture| layer.correlate(&mean, Edge::Mirror).map(|sum| sum / 9.0);
    let relief = equalised(smooth(distances(&rims(drops))).truncated());
    let emboss = three_by_three([-2.0, -1.0, 0.0, -1.0, 1.0, 1.0, 0.0, 1.0, 2.0]);
    let light = smooth(relief.correlate(&emboss, Edge::Mirror).clipped());
    drops.layer(|y, x| drops.at(y, x, 0) * light.at(y, x, 0))
}

fn three_by_three(weights: [f32; 9]) -> Vec<Tap> {
    Picture { width: 3, height: 3, channels: 1, values: weights.into() }.taps()
}

/// Finds Canny edges. A rim is a jump of over 160 levels, so all edges are strong and need no hysteresis.
fn rims(drops: &Picture) -> Picture {
    let sobel = |weights| drops.correlate(&three_by_three(weights), Edge::Repeat);
    let across = sobel([-1.0, 0.0, 1.0, -2.0, 0.0, 2.0, -1.0, 0.0, 1.0]);
    let down = sobel([-1.0, -2.0, -1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 1.0]);
    let slope = drops.layer(|y, x| across.at(y, x, 0).abs() + down.at(y, x, 0).abs());
    drops.layer(|y, x| {
        let eighth = std::f32::consts::FRAC_PI_4;
        let direction = (down.at(y, x, 0).atan2(across.at(y, x, 0)) / eighth).round().rem_euclid(4.0);
        let (dy, dx) = (direction * eighth).sin_cos();
        let (dy, dx) = (dy.round() as isize, dx.round() as isize);
        let beside =
            |side: isize| slope.beyond(y as isize + side * dy, x as isize + side * dx, 0, Edge::Mirror);
        let own = slope.at(y, x, 0);
        f32::from(own > 150.0 && own > beside(-1) && own >= beside(1))
    })
}

/// Computes the 5×5 chamfer distance to the nearest marked pixel, in one sweep down and one up.
fn distances(marks: &Picture) -> Picture {
    const BEHIND: [Tap; 8] = [
        (0, -1, 1.0),
        (-1, 0, 1.0),
        (-1, -1, 1.4),
        (-1, 1, 1.4),
        (-1, -2, 2.1969),
        (-1, 2, 2.1969),
        (-2, -1, 2.1969),
        (-2, 1, 2.1969),
    ];
    let mut far = marks.clone().map(|mark| FARTHEST * (1.0 - mark));
    let count = far.values.len();
    for (place, sign) in (0..count).map(|place| (place, 1)).chain((0..count).rev().map(|place| (place, -1))) {
        let (y, x) = ((place / far.width) as isize, (place % far.width) as isize);
        let through = |(dy, dx, step): Tap| far.beyond(y + sign * dy, x + sign * dx, 0, Edge::Repeat) + step;
        far.values[place] = BEHIND.map(through).into_iter().fold(far.values[place], f32::min);
    }
    far
}

/// Equalises the histogram to whole values from 0 to 255.
fn equalised(layer: Picture) -> Picture {
    let mut sorted = layer.values.clone();
    sorted.sort_by(f32::total_cmp);
    let at_most = |value: f32| sorted.partition_point(|other| *other <= value) as f32;
    let (lowest, all) = (at_most(sorted[0]), sorted.len() as f32);
    layer.map(|value| (WHITE * (at_most(value) - lowest) / (all - lowest).max(1.0)).round())
}
