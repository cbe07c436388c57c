//! Every corruption at every severity, small and large, against SciPy, OpenCV and Pillow.

use std::fs;

use driftwise_data::decode_image;
use driftwise_data::shift::{CorruptionAssets, Frost, Shift};
use driftwise_protocol::{Image, Modality};

use crate::support::*;

/// These are `tests/reference/corruptions.py`'s.
const DRAWS: usize = 200;
const STRIDE: usize = 11;

/// Each case of one kind, as its name, its shift, its clean image and the reference's numbers.
fn cases(kind: &str, frost: &Frost) -> Vec<(String, Shift, Image, Vec<f32>)> {
    let tensors = reference("corruptions").tensors;
    let case = |name: &String| {
        let (side, spec) = name.strip_prefix(kind)?.trim().split_once(' ')?;
        let pixels = tensors[&format!("clean {side}")].values.iter().map(|value| *value as u8).collect();
        let clean =
            Image { width: side.parse().unwrap(), height: side.parse().unwrap(), channels: 3, pixels };
        Some((
            name.clone(),
            Shift::parse(
                spec,
                Modality::Image,
                &CorruptionAssets { frost: frost.clone(), ..CorruptionAssets::default() },
            )
            .unwrap()
            .pop()??,
            clean,
            tensors[name].values.clone(),
        ))
    };
    tensors.keys().filter_map(case).collect()
}

fn floats(image: &Image) -> Vec<f32> {
    image.pixels.iter().copied().map(f32::from).collect()
}

#[test]
fn fixed_corruptions_give_the_same_pixels() {
    let cases = cases("pixels", &Frost::default());
    assert_eq!(cases.len(), 8 * 5 * 2);
    for (name, shift, clean, expected) in cases {
        let sample = |image: &Image| floats(image).into_iter().step_by(STRIDE).collect::<Vec<_>>();
        let found = sample(&shift.corrupt(&clean, 0, 0).unwrap());
        if shift.name() == "jpeg_compression" {
            // Encoders round and subsample in their own ways, so the damage is alike but not equal.
            let from = |other: &[f32]| length(other.iter().zip(&expected).map(|(a, b)| a - b));
            assert!(
                from(&found) < 0.6 * from(&sample(&clean)),
                "{name}: {} against {}",
                from(&found),
                from(&sample(&clean))
            );
        } else {
            assert!(
                largest_difference(&found, &expected) <= 1.0,
                "{name}: {}",
                largest_difference(&found, &expected)
            );
        }
    }
}

/// Each channel's mean, the mean change, the root mean square change, and the roughness down and across.
fn statistics(result: &Image, clean: &Image) -> [f32; 7] {
    let mean = |values: Vec<f32>| values.iter().sum::<f32>() / values.len() as f32;
    let (values, row) = (floats(result), 3 * result.width);
    let channel = |channel| mean(values.iter().copied().skip(channel).step_by(3).collect());
    let change =
        |power| mean(values.iter().zip(floats(clean)).map(|(a, b)| (a - b).abs().powi(power)).collect());
    let steps =
        |line: &[f32], gap| line.iter().zip(&line[gap..]).map(|(a, b)| (a - b).abs()).collect::<Vec<_>>();
    let across = values.chunks(row).flat_map(|line| steps(line, 3)).collect();
    [channel(0), channel(1), channel(2), change(1), change(2).sqrt(), mean(steps(&values, row)), mean(across)]
}

#[test]
fn random_corruptions_have_the_same_statistics() {
    check_statistics(&[]);
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_frost_has_the_same_statistics() {
    let files = ["frost1.png", "frost2.png", "frost3.png", "frost4.jpg", "frost5.jpg"];
    check_statistics(
        &files.map(|file| {
            decode_image(&fs::read(shared_data().join("frost").join(file)).unwrap(), None).unwrap()
        }),
    );
}

/// Of frost with its photographs, and of all the others without them.
fn check_statistics(photographs: &[Image]) {
    let mut cases = cases("statistics", &Frost::new(photographs));
    cases.retain(|(_, shift, ..)| (shift.name() == "frost") != photographs.is_empty());
    assert_eq!(cases.len(), if photographs.is_empty() { 10 } else { 1 } * 5 * 2);
    let mut misses = Vec::new();
    for (name, shift, clean, expected) in cases {
        let runs: Vec<_> = (0..DRAWS)
            .map(|position| statistics(&shift.corrupt(&clean, 0, position).unwrap(), &clean))
            .collect();
        for place in 0..7 {
            let found = runs.iter().map(|run| run[place]).sum::<f32>() / DRAWS as f32;
            // Four standard errors of the difference, and a little for ways of rounding.
            let (mean, allowed) =
                (expected[place], 4.0 * expected[7 + place] * (2.0 / DRAWS as f32).sqrt() + 0.3);
            if (found - mean).abs() > allowed {
                misses.push(format!("{name}, statistic {place}: {found} is not within {allowed} of {mean}"));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}
