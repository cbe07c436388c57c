//! The engine against PyTorch. `tests/reference` has the cases and the script that made the outputs.

use std::fs;

use driftwise_engine::{Compute, Session};
use driftwise_protocol::{Command, Detail, Event, Input, ItemReport};
use pollster::block_on;
use serde_json::{Value, json};

use crate::support::*;

/// Also gives STAF's working: each step's loss and rate of restoration, and its first item's neighbours in the memory.
fn play_explained(session: &mut Session) -> (Vec<ItemReport>, [(&'static str, Vec<f32>); 4]) {
    session.explain();
    let (mut items, [mut losses, mut rates, mut cosines, mut remembered]) =
        <(Vec<_>, [Vec<f32>; 4])>::default();
    while session.remaining() > 0 {
        for event in send(session, Command::STEP) {
            match event {
                Event::Updated(update) => losses.extend(update.loss),
                Event::Predicted(report) => {
                    items.extend(report.items);
                    rates.extend(report.staf.as_ref().map(|trace| trace.restore_rate));
                    for neighbour in report.staf.into_iter().flat_map(|trace| trace.neighbours) {
                        cosines.push(neighbour.cosine);
                        remembered.extend(neighbour.probabilities);
                    }
                }
                _ => {}
            }
        }
    }
    (items, [("loss", losses), ("restore_rate", rates), ("cosines", cosines), ("remembered", remembered)])
}

fn asked_by_decision(item: &ItemReport) -> Vec<bool> {
    match &item.detail {
        Some(Detail::Tags { asked, .. }) => asked.clone(),
        Some(Detail::Answer { .. }) => vec![item.asked; 2],
        None => vec![item.asked],
    }
}

fn check_cases_of(model_name: &str) {
    let (model, data) = model_and_data(model_name, &Compute::cpu());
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
        let (items, working) = play_explained(&mut session);
        for (key, found) in working.iter().filter(|_| case["method"] == "staf") {
            let expected = &expected.tensors[&format!("working.{key}")].values;
            let size = expected.iter().copied().fold(0.0, f32::max);
            assert!(
                largest_difference(found, expected) < 2e-3 * size,
                "{name}: {key} is {found:?}, not {expected:?}"
            );
        }
        let gap = largest_difference(&probabilities(&items), &expected.tensors["probabilities"].values);
        // Pillow interpolates in float64, so a few of a view's pixels are truncated to the next value.
        let tolerance =
            if case["settings"]["views"].is_u64() && case["method"] != "staf" { 1e-2 } else { 1e-3 };
        assert!(gap < tolerance, "{name}: scored probabilities differ by {gap}");
        let rows = expected.tensors["probabilities"].values.chunks(model.classes().len());
        let is_top =
            |(item, row): &(&ItemReport, &[f32])| row.iter().all(|other| *other <= row[item.guess.class]);
        let agreed = items.iter().zip(rows).filter(is_top).count();
        assert!(items[0].detail.is_some() || agreed == items.len(), "{name}: {agreed} predictions agree");
        let asked: Vec<f32> = items.iter().flat_map(asked_by_decision).map(f32::from).collect();
        assert_eq!(asked, expected.tensors["asked"].values, "{name}");

        // The weights move so little that only the movement itself is a real test.
        expected.rename(|name| name.strip_prefix("moved.").map(str::to_owned));
        let adapted = block_on(session.adapted_weights()).unwrap();
        assert!(adapted.tensors.keys().eq(expected.tensors.keys()), "{name}: other weights adapt");
        let expected = values(&expected);
        let movement = values(&adapted).into_iter().zip(source).map(|(now, source)| now - source);
        let mut errors: Vec<f32> =
            movement.zip(&expected).map(|(found, moved)| (found - moved).abs()).collect();
        // Adam turns a gradient that is within rounding of zero into a whole step of either sign.
        if case["settings"]["optimizer"].is_null() {
            errors.sort_by(f32::total_cmp);
            errors.truncate(errors.len() * 99 / 100);
        }
        let miss = length(errors.into_iter()) / length(expected.iter().copied()).max(f32::MIN_POSITIVE);
        assert!(miss < 0.01, "{name}: the weights' movement is off by a share of {miss}");
    }
}

#[test]
fn the_starter_resnet_adapts_as_in_pytorch() {
    check_cases_of("starter-resnet");
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_the_cifar_resnets_adapt_as_in_pytorch() {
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
    check_cases_of("tiny-colour");
    check_cases_of("tiny-distilbert");
}

/// PyTorch steps the whole embedding matrix, and we only the rows that have been used.
#[test]
fn taggers_and_readers_adapt_as_in_pytorch() {
    for model in ["xlm-tagging", "bert-tagging", "roberta-tagging", "bert-answering", "xlm-answering"] {
        check_cases_of(model);
    }
}
