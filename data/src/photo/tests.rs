use std::io::Cursor;

use image::{ImageBuffer, ImageFormat, Luma, LumaA};

use super::*;

fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

#[test]
fn a_black_drawing_on_a_transparent_ground_is_black_on_white() {
    let drawing = ImageBuffer::from_fn(2, 2, |x, y| LumaA([0u8, [255, 0, 51, 0][(2 * y + x) as usize]]));
    assert_eq!(ImagePreprocessing::new(2, 1).fit(&png(drawing)).unwrap().pixels, [0, 255, 204, 255]);
}

#[test]
fn twelve_bits_in_sixteen_are_refused_with_their_range_and_read_with_the_flag() {
    let file = png(ImageBuffer::from_fn(2, 2, |x, y| Luma([[0u16, 1028, 2056, 4095][(2 * y + x) as usize]])));
    let read =
        |bits| ImagePreprocessing::new(2, 1).with_bits(bits).fit(&file).map_err(|error| error.to_string());
    assert!(read(None).unwrap_err().contains("only 4095 of 65535; give --bit-depth 12"));
    assert_eq!(read(Some(12)).unwrap().pixels, [0, 64, 128, 255]);
    assert_eq!(read(Some(16)).unwrap().pixels, [0, 4, 8, 16]);
    assert!(read(Some(10)).unwrap_err().contains("raise --bit-depth"));
    // A bright image in the same dataset shows that this one is merely dark.
    let among_bright = ImagePreprocessing::new(2, 1).for_brightest(Some(60_000)).unwrap();
    assert_eq!(among_bright.fit(&file).unwrap().pixels[3], 16);
}

#[test]
#[cfg(feature = "files")]
fn a_palette_gives_its_colours() {
    let [red, green, dark] = [[255, 0, 0], [0, 128, 0], [10, 20, 30]];
    let tiff = decode_image(include_bytes!("../../../tests/fixtures/layouts/palette.tif"), None).unwrap();
    assert_eq!(tiff.pixels, [red, green, dark, dark, green, red].concat());
    let png = ImagePreprocessing::new(2, 3)
        .fit(include_bytes!("../../../tests/fixtures/layouts/palette.png"))
        .unwrap();
    assert_eq!(png.pixels, [red, [255; 3], dark, [255; 3]].concat());
}

#[test]
fn a_format_that_is_not_read_is_named() {
    for (brand, name) in [("avif", "AVIF"), ("heic", "HEIC")] {
        let file = format!("\0\0\0\x18ftyp{brand}\0\0\0\0mif1{brand}\0\0\0\0");
        let message = ImagePreprocessing::new(2, 3).fit(file.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains("convert it"), "{message}");
    }
}
