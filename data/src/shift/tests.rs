//! Statistics and hand-worked cases. `tests/rust/corruptions.rs` compares with SciPy, OpenCV and Pillow.

use driftwise_protocol::{Image, Input, Modality};

use super::{SHIFTS, Shift};

fn image(width: usize, height: usize, channels: usize, pixel: impl Fn(usize) -> u8) -> Input {
    let pixels = (0..width * height * channels).map(pixel).collect();
    Input::Image(Image { width, height, channels, pixels })
}

fn pixels(spec: &str, input: &Input, position: usize) -> Vec<u8> {
    let shift = Shift::parse(spec, Modality::Image, &Default::default()).unwrap().remove(0).unwrap();
    let Input::Image(image) = shift.apply(input, 7, position).unwrap() else { unreachable!() };
    image.pixels
}

/// Returns the values, from 0 to 1, that a flat image at 0.4 takes over many draws.
fn from_grey(spec: &str) -> Vec<f64> {
    let grey = image(32, 32, 3, |_| 102);
    (0..30).flat_map(|position| pixels(spec, &grey, position)).map(|pixel| f64::from(pixel) / 255.0).collect()
}

#[test]
fn noises_have_the_published_spread() {
    for (spec, expected) in
        [("gaussian_noise:1", 0.04), ("gaussian_noise:5", 0.10), ("shot_noise:5", (0.4f64 / 50.0).sqrt())]
    {
        let values = from_grey(spec);
        let spread =
            (values.iter().map(|value| (value - 0.4).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
        assert!((spread - expected).abs() < 0.002, "{spec}: {spread}");
    }
    let values = from_grey("impulse_noise:5");
    for extreme in [0.0, 1.0] {
        let share = values.iter().filter(|value| **value == extreme).count() as f64 / values.len() as f64;
        assert!((share - 0.035).abs() < 0.003, "{share}");
    }
}

#[test]
fn fog_spans_from_a_dimmed_image_to_its_brightest_value() {
    // With no haze, 102 · 102 / (102 + 1.5 · 255) = 21.5. With all of it, 102.
    let foggy = pixels("fog:5", &image(32, 32, 1, |_| 102), 0);
    assert_eq!(foggy.iter().min(), Some(&21));
    assert!(matches!(foggy.iter().max(), Some(101 | 102)));
    let roughness: u32 = foggy.windows(2).map(|pair| u32::from(pair[0].abs_diff(pair[1]))).sum();
    assert!(roughness / 1023 < 8, "the haze is not smooth");
}

#[test]
fn rotations_and_negatives_match_cases_worked_by_hand() {
    let square = image(2, 2, 1, |i| [10, 20, 30, 40][i]);
    assert_eq!(pixels("rotate:5", &square, 0), [30, 10, 40, 20]);
    assert_eq!(pixels("flip:5", &square, 0), [30, 40, 10, 20]);
    assert_eq!(pixels("invert:5", &square, 0), [245, 235, 225, 215]);
    let flipped = (0..1000).filter(|position| pixels("flip:2", &square, *position)[0] == 30).count();
    assert!((350..450).contains(&flipped), "{flipped}");
}

#[test]
fn every_corruption_keeps_any_size_and_repeats_under_its_seed() {
    for entry in SHIFTS.iter().filter(|entry| entry.modality() == Modality::Image) {
        for (width, height, channels) in
            [(1, 1, 1), (28, 28, 1), (5, 9, 3), (70, 3, 3), (2, 2, 2), (9, 80, 4)]
        {
            let input = image(width, height, channels, |i| (i * 37) as u8);
            let shifted = pixels(entry.name, &input, 3);
            assert_eq!(shifted.len(), width * height * channels, "{}", entry.name);
            assert_eq!(shifted, pixels(entry.name, &input, 3), "{}", entry.name);
        }
    }
}

#[test]
fn transparency_stays_where_it_is_unless_the_pixels_move() {
    let pixel = |i: usize| (i * 37 % 251) as u8;
    let (opaque, clear) = (image(9, 9, 3, |i| pixel(i + i / 3)), image(9, 9, 4, pixel));
    for entry in SHIFTS.iter().filter(|entry| entry.modality() == Modality::Image) {
        let (colours, alpha): (Vec<_>, Vec<_>) =
            pixels(entry.name, &clear, 0).chunks(4).map(|pixel| (pixel[..3].to_vec(), pixel[3])).unzip();
        assert_eq!(colours.concat(), pixels(entry.name, &opaque, 0), "{}", entry.name);
        let stayed = alpha.into_iter().eq((0..81).map(|i| pixel(4 * i + 3)));
        assert_eq!(stayed, !["elastic_transform", "rotate", "flip"].contains(&entry.name), "{}", entry.name);
    }
}
