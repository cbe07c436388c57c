use anyhow::Result;
use driftwise_protocol::Image;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};

pub fn png(image: &Image) -> Result<Vec<u8>> {
    use ExtendedColorType::{L8, La8, Rgb8, Rgba8};
    let mut bytes = Vec::new();
    let colours = [L8, La8, Rgb8, Rgba8][image.channels - 1];
    let (width, height) = (image.width as u32, image.height as u32);
    PngEncoder::new(&mut bytes).write_image(&image.pixels, width, height, colours)?;
    Ok(bytes)
}
