//! Draws a contact sheet: a row for each corruption, with each image's original and then its severities.

use std::path::Path;

use anyhow::{Context, Result};
use driftwise_protocol::Image;
use font8x8::legacy::BASIC_LEGACY;
use image::imageops::{self, FilterType};
use image::{DynamicImage, Rgba, RgbaImage};

use super::{Ladder, Originals};
use crate::failure::refuse;
use crate::files::{Kind, Outputs};
use crate::output::png::png;

const TILE: u32 = 128;
const GAP: u32 = 4;
const LETTER: u32 = 8;
/// The width of the space for a corruption's name, left of its row.
const MARGIN: u32 = 19 * LETTER;
const CAPTION: u32 = LETTER + 2 * GAP;
const USUAL_COLUMNS: usize = 12;
const MOST_COLUMNS: usize = 200;
const PAPER: Rgba<u8> = Rgba([245, 245, 245, 255]);
const INK: Rgba<u8> = Rgba([30, 30, 30, 255]);

fn columns_per_image(ladders: &[Ladder]) -> usize {
    1 + ladders.iter().map(Vec::len).max().unwrap_or(0)
}

pub fn images_that_fit(ladders: &[Ladder]) -> usize {
    USUAL_COLUMNS / columns_per_image(ladders)
}

pub fn write(originals: &Originals, ladders: &[Ladder], out: &Path, outputs: &mut Outputs) -> Result<()> {
    let group = columns_per_image(ladders);
    if group * originals.len() > MOST_COLUMNS {
        refuse!("this sheet holds at most {} images; lower --limit", MOST_COLUMNS / group);
    }
    let output = outputs.file("--out", out, Kind::Copy)?;
    let corner =
        |row: usize, column: usize| (MARGIN + column as u32 * (TILE + GAP), row as u32 * (TILE + CAPTION));
    let (width, height) = corner(ladders.len(), group * originals.len());
    let mut sheet = RgbaImage::from_pixel(width, height + GAP, PAPER);
    for (row, ladder) in ladders.iter().enumerate() {
        draw_text(&mut sheet, GAP, corner(row, 0).1 + CAPTION + TILE / 2, ladder[0].name());
    }
    for place in 0..originals.len() {
        let original = originals.image(place)?;
        for (row, ladder) in ladders.iter().enumerate() {
            paste(&mut sheet, corner(row, place * group), &original, "clean")?;
            for (shift, column) in ladder.iter().zip(place * group + 1..) {
                let corrupted = originals.corrupt(place, &original, shift)?;
                paste(&mut sheet, corner(row, column), &corrupted, &format!("severity {}", shift.level()))?;
            }
        }
    }
    let (width, height) = (sheet.width() as usize, sheet.height() as usize);
    let pixels = DynamicImage::from(sheet).into_rgb8().into_raw();
    output.write(&png(&Image { width, height, channels: 3, pixels })?)
}

fn paste(sheet: &mut RgbaImage, (left, top): (u32, u32), image: &Image, caption: &str) -> Result<()> {
    let alpha = |pixel: &[u8]| if pixel.len().is_multiple_of(2) { pixel[pixel.len() - 1] } else { u8::MAX };
    let alphas = image.pixels.chunks(image.channels).map(alpha);
    let pixels =
        image.rgb().zip(alphas).flat_map(|([red, green, blue], alpha)| [red, green, blue, alpha]).collect();
    let tile = RgbaImage::from_raw(image.width as u32, image.height as u32, pixels)
        .context("an image lacks pixels")?;
    // Enlarged pixels stay sharp, so that the sheet adds no blur of its own.
    let filter =
        if tile.width().max(tile.height()) <= TILE { FilterType::Nearest } else { FilterType::Triangle };
    let tile = DynamicImage::from(tile).resize(TILE, TILE, filter);
    imageops::overlay(sheet, &tile, left.into(), (top + CAPTION).into());
    draw_text(sheet, left, top + GAP + 1, caption);
    Ok(())
}

fn draw_text(sheet: &mut RgbaImage, left: u32, top: u32, text: &str) {
    for (byte, place) in text.bytes().zip(0..) {
        for (bits, y) in BASIC_LEGACY[usize::from(byte & 0x7f)].into_iter().zip(top..) {
            for x in (0..LETTER).filter(|x| bits >> x & 1 == 1) {
                sheet.put_pixel(left + place * LETTER + x, y, INK);
            }
        }
    }
}
