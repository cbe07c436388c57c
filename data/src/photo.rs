//! A user's image file: as it is, or brought to the size and colours that a model reads.

use std::io::Cursor;

use driftwise_protocol::Image;
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Rgba, RgbaImage};
use serde::{Deserialize, Serialize};

use crate::limits::{LONGEST_SIDE, MOST_PIXELS};
use crate::shift::LARGEST_SMALL_SIDE;
use crate::{Error, Result};

/// A longer strip is cut before it is scaled, since only its middle is kept anyway.
const WIDEST_ASPECT: u32 = 8;

/// How a model's publisher brings a photograph to its size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resizing {
    /// The short side is scaled to this, and then the central square is cut out.
    pub short_side: usize,
    /// Whether the long side is scaled to the same.
    pub squashes: bool,
    /// Bicubic, or else bilinear.
    pub is_cubic: bool,
}

/// How a model wants its photographs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Framing {
    pub side: usize,
    pub channels: usize,
    resizing: Resizing,
    /// Whether an image that already has the model's size is left as it is.
    keeps_fitting: bool,
}

impl Framing {
    /// Large photographs lose a margin, as in ImageNet's 224 of 256.
    pub fn new(side: usize, channels: usize) -> Self {
        let short_side = if side > LARGEST_SMALL_SIDE { side * 256 / 224 } else { side };
        let resizing = Resizing { short_side, squashes: false, is_cubic: false };
        Self { side, channels, resizing, keeps_fitting: true }
    }

    /// Exactly as the publisher does it.
    pub(crate) fn with(self, resizing: Resizing) -> Self {
        Self { resizing, keeps_fitting: false, ..self }
    }

    /// For a benchmark's images, which were cropped before they were corrupted.
    pub(crate) fn for_cropped(self) -> Self {
        Self { keeps_fitting: true, ..self }
    }

    /// Transparency is dropped, as Pillow drops it.
    pub fn fit(self, bytes: &[u8]) -> Result<Image> {
        let (side, resize) = (self.side as u32, self.resizing.short_side as u32);
        let mut photo = upright(bytes)?;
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
        Ok(into_image(photo, self.channels))
    }
}

/// The width and the height that a file's header states, if it can be read.
pub fn photo_size(bytes: &[u8]) -> Option<(u32, u32)> {
    ImageReader::new(Cursor::new(bytes)).with_guessed_format().ok()?.into_dimensions().ok()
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

/// At its own size, with its own channels, in 8 bits.
pub fn decode_image(bytes: &[u8]) -> Result<Image> {
    let photo = upright(bytes)?;
    let channels = photo.color().channel_count().into();
    Ok(into_image(photo, channels))
}

/// Crops the photo to the shape of `like` and scales it. Transparent parts take the colour of the
/// corner of `like`, which is the background that the model knows.
pub fn decode_photo(bytes: &[u8], like: &Image) -> Result<Image> {
    let (width, height) = (like.width as u32, like.height as u32);
    let [red, green, blue] = like.rgb().next().unwrap_or_default();
    let mut canvas = RgbaImage::from_pixel(width, height, Rgba([red, green, blue, u8::MAX]));
    image::imageops::overlay(
        &mut canvas,
        &middle_of_strip(upright(bytes)?).resize_to_fill(width, height, FilterType::Triangle),
        0,
        0,
    );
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

fn upright(bytes: &[u8]) -> Result<DynamicImage> {
    let unreadable =
        |why: &str| Error::Data(format!("not a readable image ({}); replace or remove it", why.trim()));
    let failed = |error: ImageError| unreadable(&error.to_string());
    let mut reader = ImageReader::new(Cursor::new(bytes));
    reader.limits(decoder_limits());
    let reader = reader.with_guessed_format().map_err(ImageError::from);
    let mut decoder = reader.and_then(ImageReader::into_decoder).map_err(failed)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS || width.max(height) > LONGEST_SIDE {
        return Err(Error::Data(format!(
            "the image is {width}×{height}, and the limits are {} million pixels and {LONGEST_SIDE} a side; shrink it",
            MOST_PIXELS / 1_000_000
        )));
    }
    if width == 0 || height == 0 {
        return Err(unreadable("it has no pixels"));
    }
    if is_cut_jpeg(bytes) {
        return Err(unreadable("it is cut short"));
    }
    let orientation = decoder.orientation().map_err(failed)?;
    let mut photo = DynamicImage::from_decoder(decoder).map_err(failed)?;
    photo.apply_orientation(orientation);
    Ok(photo)
}

/// Room for the largest image, in four channels of 16 bits.
fn decoder_limits() -> image::Limits {
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(8 * MOST_PIXELS);
    limits
}

/// The decoder fills in the rest of a cut JPEG without a word. A whole one has an end mark after
/// its first scan. The segments before that are skipped, as a thumbnail has its own.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    let Some(mut rest) = bytes.strip_prefix(&[0xff, 0xd8]) else { return false };
    while let [0xff, marker, high, low, ..] = *rest
        && marker != 0xda
    {
        let skip = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(skip..).unwrap_or_default();
    }
    !rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}
