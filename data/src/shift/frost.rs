//! The frost corruption, which overlays a crop of a photograph of frosted glass or a generated texture.

use std::f32::consts::{FRAC_PI_3, TAU};
use std::rc::Rc;

use driftwise_protocol::Image;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Severity;
use super::weather::plasma;
use crate::picture::{Edge, Picture, WHITE};
use crate::random::Generator;

/// The background of the generated texture, close to the photographs' mean colour.
const ICE: [f32; 3] = [135.0, 160.0, 175.0];

/// The photographs that `frost` crops. The default has none.
#[derive(Clone, Default)]
pub struct Frost(Rc<[Picture]>);

impl Frost {
    pub fn new(photographs: &[Image]) -> Self {
        let in_colour = |image: &Image| {
            Picture::from(&Image { channels: 3, pixels: image.rgb().flatten().collect(), ..*image })
        };
        Self(photographs.iter().map(in_colour).collect())
    }

    pub(super) fn note(&self) -> Option<&'static str> {
        self.0.is_empty().then_some(
            "`frost` used a generated texture; `driftwise fetch frost` gets the published photographs.",
        )
    }

    pub(super) fn apply(&self, picture: &Picture, severity: Severity, random: &mut Generator) -> Picture {
        let (kept, cover) = picture.constant(
            severity,
            [(1.0, 0.2), (1.0, 0.3), (0.9, 0.4), (0.85, 0.4), (0.75, 0.45)],
            [(1.0, 0.4), (0.8, 0.6), (0.7, 0.7), (0.65, 0.7), (0.6, 0.75)],
        );
        let ice = match self.0.choose(random) {
            Some(photograph) => crop(photograph, picture, random),
            None => crystals(picture, random),
        };
        picture.redraw(|y, x, channel| {
            kept * picture.at(y, x, channel) + cover * picture.tint(|channel| ice.at(y, x, channel), channel)
        })
    }
}

/// Takes a random crop. The photograph is scaled by 0.2 for a small picture, and enlarged if too small.
fn crop(photograph: &Picture, picture: &Picture, random: &mut Generator) -> Picture {
    let sides = [(photograph.height, picture.height), (photograph.width, picture.width)];
    let usual = if picture.is_small() { 0.2 } else { 1.0 };
    let scale = sides.iter().map(|(have, need)| *need as f32 / *have as f32).fold(usual, f32::max);
    let [top, left] = sides.map(|(have, need)| {
        let spare = ((have as f32 * scale).round() as usize).saturating_sub(need);
        random.random_range(0..spare.max(1) as u32) as usize
    });
    let place = |scaled: usize| (scaled as f32 + 0.5) / scale - 0.5;
    Picture::draw(picture.height, picture.width, 3, |y, x, channel| {
        photograph.between(place(top + y), place(left + x), channel, Edge::Repeat)
    })
}

/// Generates ice crystals on a cloudy pane. Each is a stem with barbs at 60°.
fn crystals(picture: &Picture, random: &mut Generator) -> Picture {
    let (height, width) = (picture.height as f32, picture.width as f32);
    let longest = if picture.is_small() { 14.0 } else { 60.0 };
    let mut rime = picture.layer(|_, _| 0.0);
    let mut scratch = |(y, x): (f32, f32), angle: f32, length: f32, depth: f32| {
        for step in 0..length as usize {
            let (y, x) = (y + step as f32 * angle.sin(), x + step as f32 * angle.cos());
            if (0.0..height).contains(&y) && (0.0..width).contains(&x) {
                rime.values[y as usize * picture.width + x as usize] += depth;
            }
        }
    };
    for _ in 0..(3.0 * height * width / (longest * longest)).ceil() as usize {
        let (y, x) = (random.random_range(0.0..height), random.random_range(0.0..width));
        let (angle, length) = (random.random_range(0.0..TAU), random.random_range(0.4..1.0) * longest);
        scratch((y, x), angle, length, 0.9);
        for along in (2..length as usize).step_by(3).map(|along| along as f32) {
            for side in [-FRAC_PI_3, FRAC_PI_3] {
                let barb = (length - along) * random.random_range(0.15..0.45);
                scratch((y + along * angle.sin(), x + along * angle.cos()), angle + side, barb, 0.6);
            }
        }
    }
    let (rime, cloud) = (rime.blur(0.5), plasma(picture, 1.5, random));
    Picture::draw(picture.height, picture.width, 3, |y, x, channel| {
        let pane = ICE[channel] * (0.6 + 0.7 * cloud.at(y, x, 0));
        pane + (WHITE - pane) * rime.at(y, x, 0).min(1.0)
    })
}
