//! Decodes a user's image file, either unchanged or preprocessed for a model.

mod decode;
#[cfg(feature = "files")]
mod palette;

use driftwise_protocol::Image;
use image::imageops::FilterType;
use image::{DynamicImage, ImageBuffer, Rgba, RgbaImage};
use serde::{Deserialize, Serialize};

pub(crate) use decode::brightest_of_16_bits;
pub use decode::photo_size;

use crate::shift::LARGEST_SMALL_SIDE;
use crate::{Error, Result};
use decode::{depth_for, upright};

/// The number of a dataset's images that are sampled to infer their bit depth.
pub(crate) const DEPTH_SAMPLE: usize = 32;
/// The widest aspect ratio. A longer image is cropped before resizing, as only its centre is kept anyway.
const WIDEST_ASPECT: u32 = 8;

/// The resize and centre crop that a model's publisher specifies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resizing {
    /// The length that the short side is resized to before the centre crop.
    pub short_side: usize,
    /// Whether the long side is resized to the same length.
    pub squashes: bool,
    /// Whether the interpolation is bicubic rather than bilinear.
    pub is_cubic: bool,
}

/// The steps that turn an image file into a model's input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImagePreprocessing {
    pub side: usize,
    pub channels: usize,
    resizing: Resizing,
    /// Whether an image that already has the model's size is left as it is.
    keeps_fitting: bool,
    /// The true bit depth of 16-bit images, if it is known.
    bits: Option<u8>,
}

impl ImagePreprocessing {
    /// Creates the default preprocessing. For a large side it crops a margin, as ImageNet's 224 of 256.
    pub fn new(side: usize, channels: usize) -> Self {
        let short_side = if side > LARGEST_SMALL_SIDE { side * 256 / 224 } else { side };
        let resizing = Resizing { short_side, squashes: false, is_cubic: false };
        Self { side, channels, resizing, keeps_fitting: true, bits: None }
    }

    /// Uses the publisher's resizing, even on images that already have the model's size.
    pub fn with(self, resizing: Resizing) -> Self {
        Self { resizing, keeps_fitting: false, ..self }
    }

    /// Leaves images of the model's size alone, as a benchmark's were cropped before they were corrupted.
    pub fn for_cropped(self) -> Self {
        Self { keeps_fitting: true, ..self }
    }

    pub fn with_bits(self, bits: Option<u8>) -> Self {
        Self { bits, ..self }
    }

    /// Infers the bit depth from the largest value among the 16-bit images, unless it is known.
    pub(crate) fn for_brightest(self, brightest: Option<u16>) -> Result<Self> {
        let bits = self.bits.map(Ok).or_else(|| brightest.filter(|value| *value > 0).map(depth_for));
        Ok(self.with_bits(bits.transpose()?))
    }

    /// Decodes and preprocesses an image file. Transparent parts become white, as a viewer shows them.
    pub fn fit(self, bytes: &[u8]) -> Result<Image> {
        Ok(self.fit_decoded(upright(bytes, self.bits)?))
    }

    /// Preprocesses pixels, as it would the same image in a file.
    pub fn fit_pixels(self, image: Image) -> Result<Image> {
        Ok(self.fit_decoded(decoded(image)?))
    }

    fn fit_decoded(self, photo: DynamicImage) -> Image {
        let (side, resize) = (self.side as u32, self.resizing.short_side as u32);
        let mut photo = on_white(photo);
        photo = if self.channels == 1 { photo.into_luma8().into() } else { photo.into_rgb8().into() };
        if (photo.width(), photo.height()) != (side, side) || !self.keeps_fitting {
            let mut size = (resize, resize);
            if !self.resizing.squashes {
                let short = photo.width().min(photo.height());
                photo = middle_of_strip(photo);
                let scaled = |length: u32| (u64::from(length) * u64::from(resize) / u64::from(short)) as u32;
                size = (scaled(photo.width()), scaled(photo.height()));
            }
            if size != (photo.width(), photo.height()) {
                let filter =
                    if self.resizing.is_cubic { FilterType::CatmullRom } else { FilterType::Triangle };
                photo = photo.resize_exact(size.0, size.1, filter);
            }
            photo = centre(&photo, side, side);
        }
        into_image(photo, self.channels)
    }
}

/// Composites onto white. Transparent pixels often hide black, so dropping alpha would lose a black drawing.
fn on_white(photo: DynamicImage) -> DynamicImage {
    if !photo.has_alpha() {
        return photo;
    }
    let mut photo = photo.into_rgba8();
    for Rgba([colours @ .., alpha]) in photo.pixels_mut() {
        let ink = |colour: u8| (u32::from(!colour) * u32::from(*alpha) + 127) / 255;
        *colours = colours.map(|colour| !(ink(colour) as u8));
    }
    photo.into()
}

fn middle_of_strip(photo: DynamicImage) -> DynamicImage {
    let (width, height) = (photo.width(), photo.height());
    let longest = WIDEST_ASPECT * width.min(height);
    if width.max(height) > longest { centre(&photo, width.min(longest), height.min(longest)) } else { photo }
}

fn centre(photo: &DynamicImage, width: u32, height: u32) -> DynamicImage {
    let margin = |spare: u32| (f64::from(spare) / 2.0).round_ties_even() as u32;
    photo.crop_imm(margin(photo.width() - width), margin(photo.height() - height), width, height)
}

/// Decodes an image to 8 bits, keeping its size and channels.
pub fn decode_image(bytes: &[u8], bits: Option<u8>) -> Result<Image> {
    let photo = upright(bytes, bits)?;
    let channels = photo.color().channel_count().into();
    Ok(into_image(photo, channels))
}

/// Crops and resizes an image to the shape of `like`. Transparent parts take the colour of a small
/// `like`'s corner, which is the background that the model knows. A photograph's corner says nothing, so it gets white.
pub fn decode_photo(bytes: &[u8], like: &Image) -> Result<Image> {
    let (width, height) = (like.width as u32, like.height as u32);
    let [red, green, blue] =
        like.rgb().next().filter(|_| like.width <= LARGEST_SMALL_SIDE).unwrap_or([u8::MAX; 3]);
    let mut canvas = RgbaImage::from_pixel(width, height, Rgba([red, green, blue, u8::MAX]));
    let photo = middle_of_strip(upright(bytes, None)?).resize_to_fill(width, height, FilterType::Triangle);
    image::imageops::overlay(&mut canvas, &photo, 0, 0);
    Ok(into_image(canvas.into(), like.channels))
}

fn into_image(photo: DynamicImage, channels: usize) -> Image {
    let (width, height) = (photo.width() as usize, photo.height() as usize);
    let pixels = match channels {
        1 => photo.into_luma8().into_raw(),
        2 => photo.into_luma_alpha8().into_raw(),
        3 => photo.into_rgb8().into_raw(),
        _ => photo.into_rgba8().into_raw(),
    };
    Image { width, height, channels, pixels }
}

/// Lays an image that has transparency on white, as the reader of files does.
pub fn opaque(image: Image) -> Result<Image> {
    let channels = if image.channels < 3 { 1 } else { 3 };
    Ok(into_image(on_white(decoded(image)?), channels))
}

fn decoded(Image { width, height, channels, pixels }: Image) -> Result<DynamicImage> {
    let (across, down) = (width as u32, height as u32);
    let photo = match channels {
        1 => ImageBuffer::from_raw(across, down, pixels).map(DynamicImage::ImageLuma8),
        2 => ImageBuffer::from_raw(across, down, pixels).map(DynamicImage::ImageLumaA8),
        3 => ImageBuffer::from_raw(across, down, pixels).map(DynamicImage::ImageRgb8),
        4 => ImageBuffer::from_raw(across, down, pixels).map(DynamicImage::ImageRgba8),
        _ => None,
    };
    let misfit =
        || Error::Data(format!("these are no pixels of a {width}×{height} image of 1 to 4 channels"));
    photo.filter(|_| width * height > 0).ok_or_else(misfit)
}

#[cfg(test)]
mod tests;
