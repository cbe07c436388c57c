//! Encodes what a model reads as an image file.

use anyhow::Result;
use driftwise_protocol::Image;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};

pub fn png(image: &Image) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    encode(image, PngEncoder::new(&mut bytes)).map(|()| bytes)
}

/// Returns a small file to look at, and its media type.
pub fn preview(image: &Image) -> Result<(Vec<u8>, &'static str)> {
    if image.width <= driftwise_data::shift::LARGEST_SMALL_SIDE {
        return Ok((png(image)?, "image/png"));
    }
    let mut bytes = Vec::new();
    encode(image, JpegEncoder::new_with_quality(&mut bytes, 85)).map(|()| (bytes, "image/jpeg"))
}

fn encode(image: &Image, encoder: impl ImageEncoder) -> Result<()> {
    use ExtendedColorType::{L8, La8, Rgb8, Rgba8};
    let colours = [L8, La8, Rgb8, Rgba8][image.channels - 1];
    let (width, height) = (image.width as u32, image.height as u32);
    Ok(encoder.write_image(&image.pixels, width, height, colours)?)
}
