//! AugMix (Hendrycks et al. 2020) at its severity 1, which makes the views of `augment` and MEMO.

use driftwise_data::picture::{Edge, Picture, WHITE};
use driftwise_data::random::{Generator, uniform};
use driftwise_data::shift::LARGEST_SMALL_SIDE;

const CHAINS: usize = 3;
const LONGEST_CHAIN: usize = 3;

/// An operation takes a picture of whole values, and a level from 0.01 to 0.1 of either sign.
type Operation = fn(&Picture, f32) -> Picture;
const OPERATIONS: [Operation; 9] = [
    |picture, _| by_histogram(picture, stretched),
    |picture, _| by_histogram(picture, equalised),
    |picture, _| picture.clone().map(|value| f32::from(value as u8 & 0xf0)),
    rotated,
    solarised,
    |picture, level| affine(picture, |y, x| (y, x + 0.3 * level * y)),
    |picture, level| affine(picture, |y, x| (y + 0.3 * level * x, x)),
    |picture, level| affine(picture, |y, x| (y, x + (level * picture.width as f32 / 3.0).trunc())),
    |picture, level| affine(picture, |y, x| (y + (level * picture.height as f32 / 3.0).trunc(), x)),
];

/// Returns the picture, and then so many views of it.
pub(crate) fn with_views(picture: Picture, count: usize, random: &mut Generator) -> Vec<Picture> {
    let views: Vec<_> = (0..count).map(|_| view(&picture, random)).collect();
    [vec![picture], views].concat()
}

fn below(random: &mut Generator, count: usize) -> usize {
    (uniform(random, 0.0, count as f32) as usize).min(count - 1)
}

fn view(picture: &Picture, random: &mut Generator) -> Picture {
    let crop = if picture.width > LARGEST_SMALL_SIDE { resized_crop } else { padded_crop };
    let mut plain = crop(picture, random);
    if below(random, 2) == 0 {
        plain = plain.redraw(|y, x, channel| plain.at(y, plain.width - 1 - x, channel));
    }
    // Exponential draws, over their sum, are a flat Dirichlet's.
    let weights = [(); CHAINS].map(|()| -(1.0 - uniform(random, 0.0, 1.0)).ln() + f32::MIN_POSITIVE);
    let (total, kept) = (weights.iter().sum::<f32>(), uniform(random, 0.0, 1.0));
    let mut mixed = plain.clone().map(|value| kept * value);
    for weight in weights {
        let mut chained = plain.clone();
        for _ in 0..=below(random, LONGEST_CHAIN) {
            let (operation, level) =
                (OPERATIONS[below(random, OPERATIONS.len())], uniform(random, 0.01, 0.1));
            chained = operation(&chained, if below(random, 2) == 0 { -level } else { level });
        }
        let share = (1.0 - kept) * weight / total;
        mixed.values.iter_mut().zip(chained.values).for_each(|(sum, value)| *sum += share * value);
    }
    mixed
}

/// Crops the picture to its own size, after a black border of an eighth of its side.
fn padded_crop(picture: &Picture, random: &mut Generator) -> Picture {
    let border = picture.width.div_ceil(8);
    let [down, right] = [(); 2].map(|()| below(random, 2 * border + 1) as f32 - border as f32);
    affine(picture, |y, x| (y + down, x + right))
}

/// Enlarges a part that has 8% of the area or more, and sides within 4:3. After ten that do not fit, it takes all.
fn resized_crop(picture: &Picture, random: &mut Generator) -> Picture {
    let (height, width) = (picture.height as f32, picture.width as f32);
    let draw = |_| {
        let area = height * width * uniform(random, 0.08, 1.0);
        let ratio = (4.0f32 / 3.0).powf(uniform(random, -1.0, 1.0));
        [area / ratio, area * ratio].map(|square| square.sqrt().round())
    };
    let [high, wide] =
        (0..10).map(draw).find(|[high, wide]| *high <= height && *wide <= width).unwrap_or([height, width]);
    let [top, left] = [height - high, width - wide].map(|room| below(random, room as usize + 1) as f32);
    affine(picture, |y, x| (top + y * high / height, left + x * wide / width))
}

/// Reads each pixel's centre from where `from` puts it, as Pillow does: bilinear, truncated, and black outside.
fn affine(picture: &Picture, from: impl Fn(f32, f32) -> (f32, f32)) -> Picture {
    picture.redraw(|y, x, channel| {
        let (y, x) = from(y as f32 + 0.5, x as f32 + 0.5);
        let is_inside = (0.0..picture.height as f32).contains(&y) && (0.0..picture.width as f32).contains(&x);
        if is_inside { picture.between(y - 0.5, x - 0.5, channel, Edge::Repeat).floor() } else { 0.0 }
    })
}

fn rotated(picture: &Picture, level: f32) -> Picture {
    let (sin, cos) = (30.0 * level).trunc().to_radians().sin_cos();
    let (middle_y, middle_x) = (picture.height as f32 / 2.0, picture.width as f32 / 2.0);
    affine(picture, |y, x| {
        let (y, x) = (y - middle_y, x - middle_x);
        (middle_y + y * cos + x * sin, middle_x + x * cos - y * sin)
    })
}

fn solarised(picture: &Picture, level: f32) -> Picture {
    let threshold = 256.0 - (256.0 * level.abs()).floor();
    picture.clone().map(|value| if value < threshold { value } else { WHITE - value })
}

/// How often a channel has each value, or what each value becomes.
type ByValue = [usize; 256];

/// Maps each channel by the table that its histogram gives. With no table, the channel stays.
fn by_histogram(picture: &Picture, table: fn(&ByValue) -> Option<ByValue>) -> Picture {
    let mut changed = picture.clone();
    for channel in 0..picture.channels {
        let (mut counts, values) = ([0; 256], &mut changed.values[channel..]);
        values.iter().step_by(picture.channels).for_each(|value| counts[usize::from(*value as u8)] += 1);
        let Some(table) = table(&counts) else { continue };
        for value in values.iter_mut().step_by(picture.channels) {
            *value = table[usize::from(*value as u8)].min(255) as f32;
        }
    }
    changed
}

fn stretched(counts: &ByValue) -> Option<ByValue> {
    let (low, high) =
        (counts.iter().position(|count| *count > 0)?, counts.iter().rposition(|count| *count > 0)?);
    (high > low).then(|| std::array::from_fn(|value| value.saturating_sub(low) * 255 / (high - low)))
}

fn equalised(counts: &ByValue) -> Option<ByValue> {
    let brightest = counts.iter().rfind(|count| **count > 0)?;
    let step = Some((counts.iter().sum::<usize>() - brightest) / 255).filter(|step| *step > 0)?;
    let mut darker = step / 2;
    Some(counts.map(|count| {
        darker += count;
        (darker - count) / step
    }))
}

#[cfg(test)]
mod tests {
    use driftwise_data::random::{Purpose, generator};

    use super::*;

    /// The references cover small images only.
    #[test]
    fn a_large_images_crops_lie_inside_it_and_span_the_published_areas() {
        let places = Picture::draw(200, 200, 2, |y, x, channel| 1.0 + [y, x][channel] as f32);
        let area = |draw| {
            let crop = resized_crop(&places, &mut generator(0, Purpose::Augment, draw));
            assert!(crop.values.iter().all(|value| *value >= 1.0));
            let [high, wide] = [0, 1].map(|channel| crop.at(199, 199, channel) - crop.at(0, 0, channel));
            assert!((0.72..1.39).contains(&(high / wide)), "{high} by {wide}");
            high * wide / (199.0 * 199.0)
        };
        let mut areas: Vec<f32> = (0..100).map(area).collect();
        areas.sort_by(f32::total_cmp);
        assert!((0.075..0.12).contains(&areas[0]) && areas[99] > 0.8, "{areas:?}");
    }
}
