//! Decodes palette TIFFs. The `tiff` crate refuses them, but reads their indices if they are marked as grey.

use std::error::Error;
use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::{PhotometricInterpretation, Tag};

/// The directory entry that says "palette", and the one that says "grey", in each byte order.
const ENTRIES: [[&[u8]; 2]; 2] = [
    [&[6, 1, 3, 0, 1, 0, 0, 0, 3, 0], &[6, 1, 3, 0, 1, 0, 0, 0, 1, 0]],
    [&[1, 6, 0, 3, 0, 0, 0, 1, 0, 3], &[1, 6, 0, 3, 0, 0, 0, 1, 0, 1]],
];

/// Returns the size of a palette TIFF, and `None` for any other file.
pub(super) fn size(bytes: &[u8]) -> Option<(u32, u32)> {
    let mut decoder = Decoder::new(Cursor::new(bytes)).ok()?;
    let kind = decoder.get_tag_unsigned(Tag::PhotometricInterpretation).ok()?;
    (PhotometricInterpretation::from_u16(kind)? == PhotometricInterpretation::RGBPalette)
        .then(|| decoder.dimensions().ok())?
}

pub(super) fn decode(bytes: &[u8]) -> Result<DynamicImage, Box<dyn Error>> {
    let directory = Decoder::new(Cursor::new(bytes))?.ifd_pointer().map_or(0, |start| start.0);
    let [palette, grey] = ENTRIES[usize::from(bytes.starts_with(b"MM"))];
    let mut bytes = bytes.to_vec();
    let entries = bytes.get_mut(directory as usize + 2..).unwrap_or_default().chunks_mut(12);
    if let Some(entry) = entries.into_iter().find(|entry| entry.starts_with(palette)) {
        entry[..grey.len()].copy_from_slice(grey);
    }

    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let (width, height) = decoder.dimensions()?;
    let colours = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    let bits = match decoder.colortype()? {
        tiff::ColorType::Gray(bits @ (1 | 2 | 4 | 8)) if colours.len() == 3 << bits => usize::from(bits),
        _ => return Err("its palette is not one of 1, 2, 4 or 8 bits".into()),
    };
    let row = (width as usize * bits).div_ceil(8);
    let indices = match decoder.read_image()? {
        DecodingResult::U8(indices) if indices.len() >= row * height as usize => indices,
        _ => return Err("its pixels are not a palette's indices".into()),
    };
    let mut photo = DynamicImage::from(RgbImage::from_fn(width, height, |x, y| {
        let bit = x as usize * bits;
        let index =
            usize::from(indices[y as usize * row + bit / 8]) >> (8 - bits - bit % 8) & ((1 << bits) - 1);
        [0, 1, 2].map(|channel| (colours[(channel << bits) + index] >> 8) as u8).into()
    }));
    let orientation = decoder.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif);
    photo.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
    Ok(photo)
}
