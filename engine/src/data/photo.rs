//! A user's JPEG or PNG, brought to the size and colours that a model reads.

use std::io::Cursor;

use driftwise_protocol::Image;
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Rgba, RgbaImage};

use crate::{Error, Result};

/// Turns the photo upright, crops it to the shape of `like` and scales it. Transparent parts take
/// the colour of the corner of `like`, which is the background that the model knows.
pub fn decode_photo(bytes: &[u8], like: &Image) -> Result<Image> {
    let upright = || -> ImageResult<DynamicImage> {
        let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
        image::Limits::default().reserve(decoder.total_bytes())?;
        let orientation = decoder.orientation()?;
        let mut photo = DynamicImage::from_decoder(decoder)?;
        photo.apply_orientation(orientation);
        Ok(photo)
    };
    let photo = upright().map_err(|error| Error::Data(format!("not a readable JPEG or PNG ({error})")))?;
    let (width, height) = (like.width as u32, like.height as u32);
    let [red, green, blue] = like.rgb().next().unwrap_or_default();
    let mut canvas = RgbaImage::from_pixel(width, height, Rgba([red, green, blue, u8::MAX]));
    image::imageops::overlay(&mut canvas, &photo.resize_to_fill(width, height, FilterType::Triangle), 0, 0);
    let canvas = DynamicImage::from(canvas);
    let pixels =
        if like.channels == 1 { canvas.into_luma8().into_raw() } else { canvas.into_rgb8().into_raw() };
    Ok(Image { pixels, ..*like })
}
