//! CoTTA's augmentation, which ROID shares, and DeYO's patch shuffle.

use driftwise_data::picture::{Edge, Hsv, Picture, WHITE};
use driftwise_data::random::{Generator, normal, permutation, uniform};

const BLUR_REACH: usize = 2;
const NOISE: f32 = 0.005;
const GRID: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strength {
    /// CoTTA's: the edge repeated, a blur, and noise.
    Full,
    /// ROID's: the edge mirrored, and neither of those.
    Light,
}

/// Each change of colour, with the range that its amount is drawn from.
type Jitter = (fn(Picture, f32) -> Picture, f32, f32);
const JITTERS: [Jitter; 5] = [
    (brightness, 0.6, 1.4),
    (contrast, 0.7, 1.3),
    (saturation, 0.5, 1.5),
    (hue, -0.06, 0.06),
    (gamma, 0.7, 1.3),
];

/// One draw of the parameters serves the whole batch.
pub(crate) fn augment(pictures: &[Picture], strength: Strength, random: &mut Generator) -> Vec<Picture> {
    let order = permutation(random, JITTERS.len());
    let amounts = JITTERS.map(|(_, low, high)| uniform(random, low, high));
    let motion = Motion::draw(random);
    let (sigma, mirrors) = (uniform(random, 0.001, 0.5), uniform(random, 0.0, 1.0) < 0.5);
    let one = |picture: &Picture| {
        let coloured =
            order.iter().fold(picture.clone(), |picture, i| JITTERS[*i].0(picture, amounts[*i]).clipped());
        let moved = match strength {
            Strength::Full => motion.apply(&coloured, Edge::Repeat).gaussian(sigma, BLUR_REACH, Edge::Repeat),
            Strength::Light => motion.apply(&coloured, Edge::Mirror),
        };
        let cropped = picture.redraw(|y, x, channel| {
            let x = if mirrors { picture.width - 1 - x } else { x };
            moved.at(y + BLUR_REACH, x + BLUR_REACH, channel)
        });
        if strength == Strength::Full {
            cropped.map(|value| value + NOISE * WHITE * normal(random)).clipped()
        } else {
            cropped
        }
    };
    pictures.iter().map(one).collect()
}

fn brightness(picture: Picture, factor: f32) -> Picture {
    picture.map(|value| value * factor)
}

fn contrast(picture: Picture, factor: f32) -> Picture {
    let greys = picture.layer(|y, x| picture.grey(y, x)).values;
    let mean = (greys.iter().copied().map(f64::from).sum::<f64>() / greys.len() as f64) as f32;
    picture.map(|value| mean + factor * (value - mean))
}

fn saturation(picture: Picture, factor: f32) -> Picture {
    picture.redraw(|y, x, channel| factor * picture.at(y, x, channel) + (1.0 - factor) * picture.grey(y, x))
}

fn hue(picture: Picture, turns: f32) -> Picture {
    picture.map_hsv(|hsv| Hsv { hue: hsv.hue + turns, ..hsv })
}

fn gamma(picture: Picture, power: f32) -> Picture {
    picture.map(|value| WHITE * (value / WHITE).powf(power))
}

struct Motion {
    angle: f32,
    /// Down and right, as shares of the side.
    shift: [f32; 2],
    scale: f32,
}

impl Motion {
    fn draw(random: &mut Generator) -> Self {
        let angle = uniform(random, -15.0, 15.0).to_radians();
        // A sixteenth of the image once it is padded to twice its side.
        let shift = [(); 2].map(|()| uniform(random, -0.125, 0.125));
        Self { angle, shift, scale: uniform(random, 0.9, 1.1) }
    }

    /// The result has a margin for the blur to read.
    fn apply(&self, picture: &Picture, edge: Edge) -> Picture {
        let (sin, cos) = self.angle.sin_cos();
        let (height, width) = (picture.height as f32, picture.width as f32);
        let (middle_y, middle_x) = ((height - 1.0) / 2.0, (width - 1.0) / 2.0);
        let centre_y = BLUR_REACH as f32 + middle_y + (self.shift[0] * height).round();
        let centre_x = BLUR_REACH as f32 + middle_x + (self.shift[1] * width).round();
        Picture::draw(
            picture.height + 2 * BLUR_REACH,
            picture.width + 2 * BLUR_REACH,
            picture.channels,
            |y, x, channel| {
                let (dy, dx) = ((y as f32 - centre_y) / self.scale, (x as f32 - centre_x) / self.scale);
                picture.between(middle_y + dy * cos - dx * sin, middle_x + dx * cos + dy * sin, channel, edge)
            },
        )
    }
}

/// Shuffles a 4×4 grid of patches. Rows and columns that the grid leaves over stay in place.
pub(crate) fn shuffle_patches(picture: &Picture, random: &mut Generator) -> Picture {
    let (order, height, width) =
        (permutation(random, GRID * GRID), picture.height / GRID, picture.width / GRID);
    picture.redraw(|y, x, channel| {
        if y >= GRID * height || x >= GRID * width {
            return picture.at(y, x, channel);
        }
        let patch = order[y / height * GRID + x / width];
        picture.at(patch / GRID * height + y % height, patch % GRID * width + x % width, channel)
    })
}
