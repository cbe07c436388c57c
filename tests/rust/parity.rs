//! The engine against PyTorch. `tests/reference` has the cases and the script that made the outputs.

use std::path::PathBuf;
use std::{env, fs};

use driftwise_engine::model::Checkpoint;
use driftwise_engine::shift::Shift;
use driftwise_engine::{Compute, Session};
use driftwise_protocol::{Image, Input, Modality};
use pollster::block_on;
use serde_json::{Value, json};

use crate::support::*;

fn reference(name: &str) -> Checkpoint {
    let folder = env::var_os("DRIFTWISE_REFERENCE")
        .map_or_else(|| in_repository("tests/reference/outputs"), PathBuf::from);
    checkpoint(folder.join(format!("{name}.safetensors")))
}

fn check_cases_of(model_name: &str) {
    let Some((model, data)) = model_and_data(model_name, &Compute::cpu()) else { return };
    let cases: Vec<Value> =
        serde_json::from_slice(&fs::read(in_repository("tests/reference/cases.json")).unwrap()).unwrap();
    let cases: Vec<&Value> = cases.iter().filter(|case| case["model"] == model_name).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let (name, batch) = (case["name"].as_str().unwrap(), case["batch"].as_u64().unwrap() as usize);
        let mut expected = reference(name);
        let inputs: Vec<Input> = (0..batch).map(|row| data.sample(row).unwrap().input).collect();
        let logits = block_on(model.logits(&inputs)).unwrap().concat();
        let gap = largest_difference(&logits, &expected.tensors["logits"].values);
        assert!(gap < 1e-3, "{name}: logits differ by {gap}");
        if case["method"] == "source" {
            continue;
        }

        let run = json!({
            "method": case["method"], "settings": case["settings"],
            "batch": batch, "limit": 3 * batch, "order": "file", "source": false,
        });
        let mut session = Session::new(model.clone(), data.clone(), config(run)).unwrap();
        let source = weights(&session);
        let items = play_to_end(&mut session);
        let gap = largest_difference(&probabilities(&items), &expected.tensors["probabilities"].values);
        assert!(gap < 1e-3, "{name}: scored probabilities differ by {gap}");
        let asked: Vec<f32> = items.iter().map(|item| f32::from(item.asked)).collect();
        assert_eq!(asked, expected.tensors["asked"].values, "{name}");

        // The weights move so little that only the movement itself is a real test.
        expected.rename(|name| name.strip_prefix("moved.").map(str::to_owned));
        let adapted = block_on(session.adapted_weights()).unwrap();
        assert!(adapted.tensors.keys().eq(expected.tensors.keys()), "{name}: other weights adapt");
        let expected = values(&expected);
        let errors = values(&adapted)
            .into_iter()
            .zip(source)
            .zip(&expected)
            .map(|((now, source), moved)| now - source - moved);
        let miss = length(errors) / length(expected.iter().copied());
        assert!(miss < 0.01, "{name}: the weights' movement is off by a share of {miss}");
    }
}

fn length(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|value| value * value).sum::<f32>().sqrt()
}

#[test]
fn the_starter_resnet_adapts_as_in_pytorch() {
    check_cases_of("starter-resnet");
}

#[test]
fn the_cifar_resnets_adapt_as_in_pytorch() {
    check_cases_of("cifar10-resnet20");
    check_cases_of("cifar100-resnet56");
}

#[test]
fn distilbert_adapts_as_in_pytorch() {
    check_cases_of("toxicity");
}

#[test]
fn all_weights_of_tiny_models_adapt_as_in_pytorch() {
    check_cases_of("tiny-resnet");
    check_cases_of("tiny-distilbert");
}

#[test]
fn corruptions_match_numpy_and_pillow() {
    let mut expected = reference("shifts").tensors;
    let clean = expected.remove("clean").unwrap().values;
    let input = Input::Image(Image {
        width: 32,
        height: 32,
        channels: 3,
        pixels: clean.iter().map(|value| *value as u8).collect(),
    });
    for (spec, expected) in expected {
        let shift = Shift::parse(&spec, Modality::Image).unwrap()[0].unwrap();
        let Input::Image(image) = shift.apply(&input, 0, 0).unwrap() else { unreachable!() };
        let found: Vec<f32> = image.pixels.into_iter().map(f32::from).collect();
        if spec.starts_with("jpeg") {
            // Encoders round and subsample in their own ways, so the damage is alike but not equal.
            let from = |other: &[f32]| length(other.iter().zip(&expected.values).map(|(a, b)| a - b));
            assert!(from(&found) < 0.4 * from(&clean), "{spec}: {} against {}", from(&found), from(&clean));
        } else {
            assert!(largest_difference(&found, &expected.values) <= 1.0, "{spec}");
        }
    }
}
