//! The corruptions of tone, resolution and encoding.

use std::ops::Range;

use driftwise_protocol::Image;
use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use rand::RngExt;

use super::Severity;
use crate::picture::{Hsv, Picture, WHITE};
use crate::random::Generator;
use crate::{Error, Result};

pub(super) fn contrast(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let factor = picture.constant(severity, [0.75, 0.5, 0.4, 0.3, 0.15], [0.4, 0.3, 0.2, 0.1, 0.05]);
    let plane = |channel| {
        picture.values.iter().skip(channel).step_by(picture.channels).map(|value| f64::from(*value))
    };
    let pixels = (picture.width * picture.height) as f64;
    let means: Vec<f32> =
        (0..picture.channels).map(|channel| (plane(channel).sum::<f64>() / pixels) as f32).collect();
    Ok(picture.redraw(|y, x, channel| (picture.at(y, x, channel) - means[channel]) * factor + means[channel]))
}

pub(super) fn brightness(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let gain = WHITE * picture.constant(severity, [0.05, 0.1, 0.15, 0.2, 0.3], [0.1, 0.2, 0.3, 0.4, 0.5]);
    Ok(picture.map_hsv(|hsv| Hsv { value: (hsv.value + gain).min(WHITE), ..hsv }))
}

pub(super) fn saturate(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let (factor, gain): (f32, f32) = picture.constant(
        severity,
        [(0.3, 0.0), (0.1, 0.0), (1.5, 0.0), (2.0, 0.1), (2.5, 0.2)],
        [(0.3, 0.0), (0.1, 0.0), (2.0, 0.0), (5.0, 0.1), (20.0, 0.2)],
    );
    Ok(picture.map_hsv(|hsv| Hsv { saturation: (hsv.saturation * factor + gain).min(1.0), ..hsv }))
}

pub(super) fn invert(picture: Picture, severity: Severity, random: &mut Generator) -> Result<Picture> {
    Ok(if random.random_bool(severity.share()) { picture.map(|value| WHITE - value) } else { picture })
}

pub(super) fn pixelate(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let percent = picture.constant(severity, [95, 90, 85, 75, 65], [60, 50, 40, 30, 25]);
    let shrunk = |side: usize| (side * percent / 100).max(1);
    let small = box_resize(&picture, shrunk(picture.height), shrunk(picture.width));
    Ok(box_resize(&small, picture.height, picture.width))
}

/// Resizes as Pillow's box filter did for the published files: across, then down, rounding after each.
fn box_resize(picture: &Picture, height: usize, width: usize) -> Picture {
    let covered = |place: usize, from: usize, to: usize| {
        let scale = from as f64 / to as f64;
        let (centre, reach) = ((place as f64 + 0.5) * scale, scale.max(1.0) / 2.0);
        (centre - reach + 0.5) as usize..((centre + reach + 0.5) as usize).min(from)
    };
    let mean = |places: Range<usize>, value: &dyn Fn(usize) -> f32| {
        (places.clone().map(value).sum::<f32>() / places.len() as f32).round()
    };
    let across = Picture::draw(picture.height, width, picture.channels, |y, x, channel| {
        mean(covered(x, picture.width, width), &|x| picture.at(y, x, channel))
    });
    Picture::draw(height, width, picture.channels, |y, x, channel| {
        mean(covered(y, picture.height, height), &|y| across.at(y, x, channel))
    })
}

pub(super) fn jpeg(picture: Picture, severity: Severity, _: &mut Generator) -> Result<Picture> {
    let quality = picture.constant(severity, [80, 65, 58, 50, 40], [25, 18, 15, 10, 7]);
    let mut image = Image::from(picture);
    image.pixels = through_jpeg(&image, quality).map_err(|error| {
        Error::Data(format!("a {}×{} image can't be made a JPEG: {error}", image.width, image.height))
    })?;
    Ok(Picture::from(&image))
}

fn through_jpeg(image: &Image, quality: u8) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let grey = image.channels == 1;
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, quality);
    encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
    // libjpeg averages the chroma, while this encoder's default takes one pixel of each four.
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    let colour = if grey { ColorType::Luma } else { ColorType::Rgb };
    encoder.encode(&image.pixels, image.width.try_into()?, image.height.try_into()?, colour)?;
    let decoded = image::load_from_memory(&file)?;
    Ok(if grey { decoded.into_luma8().into_raw() } else { decoded.into_rgb8().into_raw() })
}
