//! The figures in `docs/results.md`, on the real models and data. Each test prints what it measured.

use std::fs;

use driftwise_data::Table;
use driftwise_engine::model::{Checkpoint, Storage};
use driftwise_engine::{Compute, Model, Session};
use serde_json::{Value, json};

use crate::support::*;

fn measure(words: &str) -> Value {
    let result = run_json(words);
    let by_domain = |scores: &Value| {
        scores["domains"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|domain| format!("{:.4}", error(domain)))
            .collect::<Vec<_>>()
    };
    let (own, source) = (by_domain(&result), by_domain(&result["source"]));
    tell(&format!(
        "{words}: errors {own:?}, asked {}, {}; Source: {source:?}, {}",
        result["asked"], result["metrics"], result["source"]["metrics"]
    ));
    result
}

fn error(scores: &Value) -> f64 {
    scores["error"].as_f64().unwrap()
}

#[test]
fn the_starter_resnet_scores_at_least_88_percent() {
    assert!(error(&measure("--data starter-images --method source --no-source")) <= 0.12);
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_staf_runs_on_noisy_civilcomments() {
    let result = run_json("--data civilcomments --method staf --shift keyboard:2 --limit 8");
    assert_eq!((&result["samples"], &result["config"]["split"]), (&json!(8), &json!("test")));
    assert!(
        result["metrics"]["worst_group_accuracy"].as_f64().unwrap()
            <= result["metrics"]["accuracy"].as_f64().unwrap()
    );
}

#[test]
#[ignore = "10,000 images"]
fn slow_with_data_resnet20_scores_its_published_accuracy() {
    assert!((error(&measure("--data cifar10 --method source --no-source")) - 0.083).abs() < 0.0005);
}

#[test]
#[ignore = "36,000 images forward and back"]
fn slow_with_data_on_corrupted_cifar10_uitta_beats_tent_and_tent_beats_source_by_20_points() {
    let stream = "--data cifar10 --shift gaussian_noise:5,fog:5,contrast:5 --scenario continual --limit 2000";
    let (tent, uitta) = (
        measure(&format!("{stream} --method tent")),
        measure(&format!("{stream} --method uitta --no-source")),
    );
    assert!(error(&uitta) < error(&tent) && error(&tent) <= error(&tent["source"]) - 0.2);
}

#[test]
#[ignore = "6,933 comments"]
fn slow_with_data_the_toxicity_model_has_an_auc_of_at_least_0_93() {
    assert!(
        measure("--data civilcomments --split val --method source --no-source --batch 16")["metrics"]["auc"]
            .as_f64()
            .unwrap()
            >= 0.93
    );
}

#[test]
#[ignore = "500 comments, twice"]
fn slow_with_data_the_pages_8_bit_distilbert_agrees_with_float32_on_99_percent_of_comments() {
    let shared = shared_data();
    let [exact, packed] = [Storage::Float32, Storage::Int8].map(|precision| {
        let mut files = text_files("toxicity");
        files.weights =
            Checkpoint::from_safetensors(&files.weights.to_safetensors(precision).unwrap()).unwrap();
        let model = Model::encoder(files, &Compute::cpu()).unwrap();
        let mut table =
            Table::parse(&fs::read(shared.join("civilcomments/all_data_with_identities.csv")).unwrap())
                .unwrap();
        table.keep_split("val").unwrap();
        let data = table.into_dataset(model.classes(), None).unwrap();
        play_to_end(
            &mut Session::new(model, data, config(json!({ "method": "source", "limit": 500 }))).unwrap(),
        )
    });
    let agreed = exact.iter().zip(&packed).filter(|(a, b)| a.guess.class == b.guess.class).count();
    let gap = largest_difference(&probabilities(&exact), &probabilities(&packed));
    tell(&format!("{agreed} of 500 agree, and probabilities differ by at most {gap}"));
    assert!(agreed >= 495 && gap > 0.0);
}
