//! Files as users of format 1 have them. Never remake one: add one for each new format.
//!
//! Snapshots, benchmarks, the service's folder and the browser's state are opened beside their other tests.

use std::{env, fs};

use driftwise_engine::train::{Recipe, Trainer};
use driftwise_engine::{Compute, Dataset};
use pollster::block_on;
use serde_json::Value;

use crate::support::*;

/// `DRIFTWISE_NEW_FIXTURES=1` writes a sample that is not there yet.
fn kept(name: &str, now: &[u8]) -> Vec<u8> {
    let path = fixture(name);
    if env::var_os("DRIFTWISE_NEW_FIXTURES").is_some() && !fs::exists(&path).unwrap() {
        fs::write(&path, now).unwrap();
    }
    fs::read(path).unwrap()
}

#[test]
fn a_result_repeats_its_run() {
    let stored: Value = serde_json::from_slice(&fs::read(fixture("format-1-result.json")).unwrap()).unwrap();
    let again = run_json("--config {fixtures}/format-1-result.json");
    for key in ["samples", "error", "asked"] {
        assert_eq!(again[key], stored[key], "{key}");
    }
    // A program that reads the stored keys must still find them.
    assert!(stored.as_object().unwrap().keys().all(|key| again.get(key).is_some()));
}

#[test]
fn a_suite_makes_the_same_runs() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(driftwise("bench {fixtures}/format-1-suite.toml --device cpu --out").arg(folder.path()));
    let files = fs::read_dir(folder.path().join("runs")).unwrap().map(|file| file.unwrap().path());
    let records = files.filter(|path| path.extension().unwrap() == "json");
    // Source, Norm, and Tent at two rates, on two seeds.
    assert_eq!(records.count(), 8);
}

#[test]
fn a_training_state_goes_on_to_the_same_weights() {
    let (model, data) = model_and_data("tiny-resnet", &Compute::cpu());
    let recipe = Recipe {
        epochs: 1,
        batch: 4,
        lr: 0.01,
        warm_up: 0.0,
        weight_decay: 0.0,
        dropout: 0.0,
        clip: None,
        seed: 0,
    };
    let [mut straight, mut stored] =
        [(); 2].map(|()| Trainer::new(&model, data.slice(0..12).unwrap(), recipe).unwrap());
    block_on(straight.step()).unwrap();
    stored.resume(&kept("format-1-training.state", &block_on(straight.save()).unwrap())).unwrap();
    assert_eq!(stored.progress(), (1, 3));
    let [straight, stored] = [straight, stored].map(|mut trainer| {
        block_on(trainer.step()).unwrap();
        values(&block_on(trainer.checkpoint()).unwrap())
    });
    assert!(largest_difference(&straight, &stored) < 1e-3);
}

#[test]
fn a_visitors_packed_data_has_the_same_samples() {
    let data = model_and_data("tiny-resnet", &Compute::cpu()).1.slice(0..2).unwrap();
    let stored = Dataset::unpack(&kept("format-1-packed.data", &data.pack().unwrap())).unwrap();
    assert_eq!((stored.count(), stored.classes()), (2, data.classes()));
    assert_eq!(stored.sample(1).unwrap(), data.sample(1).unwrap());
}
