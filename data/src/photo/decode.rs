//! Decodes an image file to upright pixels that use their full range.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use crate::limits::{LONGEST_SIDE, MOST_PIXELS};
use crate::{Error, Result, bail, foreign};

/// Returns the width and the height that a file's header states, if it can be read.
pub fn photo_size(bytes: &[u8]) -> Option<(u32, u32)> {
    #[cfg(feature = "files")]
    if let Some(size) = super::palette::size(bytes) {
        return Some(size);
    }
    reader(bytes).ok()?.into_dimensions().ok()
}

/// Decodes an image and applies its orientation. `bits` is the true depth of a 16-bit image, if known.
pub(super) fn upright(bytes: &[u8], bits: Option<u8>) -> Result<DynamicImage> {
    let photo = pixels(bytes)?;
    let is_outside = |value: &f32| !(-0.01..1.01).contains(value);
    if photo.as_flat_samples_f32().is_some_and(|own| own.samples.iter().any(is_outside)) {
        bail!("its values are floats outside 0 to 1; scale them, or save it in 8 bits");
    }
    let Some(brightest) = brightest(&photo) else { return Ok(photo) };
    let white = (1u32 << bits.map_or_else(|| depth_for(brightest), Ok)?) - 1;
    if u32::from(brightest) > white {
        bail!("it has values up to {brightest}, above {white}; raise --bit-depth");
    }
    if white == u32::from(u16::MAX) {
        return Ok(photo);
    }
    let (has_colour, mut photo) = (photo.color().has_color(), photo.into_rgba16());
    for value in photo.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]) {
        *value = (u32::from(*value) * u32::from(u16::MAX) / white) as u16;
    }
    let photo = DynamicImage::from(photo);
    Ok(if has_colour { photo } else { photo.into_luma_alpha16().into() })
}

/// Refuses a dark 16-bit image, since cameras and scanners often store only 10 to 14 bits in 16.
pub(super) fn depth_for(brightest: u16) -> Result<u8> {
    match u16::BITS - brightest.leading_zeros() {
        used @ 1..=14 => Err(Error::Data(format!(
            "the 16-bit values reach only {brightest} of 65535; give --bit-depth {} if the camera has so many bits, \
             or --bit-depth 16 if the scene is that dark",
            used.next_multiple_of(2).max(8)
        ))),
        _ => Ok(16),
    }
}

/// Returns the largest value of a valid 16-bit image, and `None` for any other file.
pub(crate) fn brightest_of_16_bits(bytes: &[u8]) -> Option<u16> {
    let colour = reader(bytes).ok()?.into_decoder().ok()?.color_type();
    (colour.bytes_per_pixel() == 2 * colour.channel_count()).then(|| brightest(&pixels(bytes).ok()?))?
}

fn brightest(photo: &DynamicImage) -> Option<u16> {
    let channels = usize::from(photo.color().channel_count());
    let colours = channels - usize::from(photo.has_alpha());
    photo.as_flat_samples_u16()?.samples.chunks(channels).flat_map(|pixel| &pixel[..colours]).max().copied()
}

fn unreadable(why: impl ToString) -> Error {
    Error::Data(format!("not a readable image ({}); replace or remove it", why.to_string().trim()))
}

fn check_size((width, height): (u32, u32)) -> Result<()> {
    if u64::from(width) * u64::from(height) > MOST_PIXELS || width.max(height) > LONGEST_SIDE {
        bail!(
            "the image is {width}×{height}, and the limits are {} million pixels and {LONGEST_SIDE} a side; shrink it",
            MOST_PIXELS / 1_000_000
        );
    }
    if width == 0 || height == 0 { Err(unreadable("it has no pixels")) } else { Ok(()) }
}

fn reader(bytes: &[u8]) -> Result<ImageReader<Cursor<&[u8]>>> {
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(unreadable)?;
    let mut limits = image::Limits::default();
    // This allows the largest image with four channels of 16 bits.
    limits.max_alloc = Some(8 * MOST_PIXELS);
    reader.limits(limits);
    let is_readable =
        reader.format().is_some_and(|format| format != ImageFormat::Avif && format.reading_enabled());
    match foreign::kind_of(bytes).filter(|_| !is_readable) {
        Some(kind) => Err(kind.refusal("an image that can be read")),
        None => Ok(reader),
    }
}

fn pixels(bytes: &[u8]) -> Result<DynamicImage> {
    #[cfg(feature = "files")]
    if let Some(size) = super::palette::size(bytes) {
        check_size(size)?;
        return super::palette::decode(bytes).map_err(unreadable);
    }
    let mut decoder = reader(bytes)?.into_decoder().map_err(unreadable)?;
    check_size(decoder.dimensions())?;
    if is_cut_jpeg(bytes) {
        return Err(unreadable("it is cut short"));
    }
    let orientation = decoder.orientation().map_err(unreadable)?;
    let mut photo = DynamicImage::from_decoder(decoder).map_err(unreadable)?;
    photo.apply_orientation(orientation);
    Ok(photo)
}

/// Detects a truncated JPEG, which the decoder would silently fill in, by its missing end marker. The
/// segments before the first scan are skipped, as a thumbnail has its own end marker.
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
