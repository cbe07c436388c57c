//! What the baselines are for, and the presets that their authors gave them.

use serde_json::{Value, json};

use crate::support::*;

fn errors(words: &str) -> [f64; 2] {
    let result = run_json(&format!("--data starter-images {words}"));
    [&result, &result["source"]].map(|scores| scores["error"].as_f64().unwrap())
}

#[test]
fn rotta_cmf_and_eatta_beat_source_clearly_under_noise() {
    for method in ["rotta", "cmf", "eatta"] {
        let [own, source] = errors(&format!("--method {method} --shift gaussian_noise:5 --batch 64"));
        assert!(own < source - 0.05, "{method}: {own} and {source}");
    }
}

#[test]
fn where_classes_come_in_runs_lame_helps_and_batch_statistics_harm() {
    let [lame, norm] =
        ["lame", "norm"].map(|method| errors(&format!("--method {method} --order dirichlet --batch 64")));
    assert!(lame[0] < lame[1] - 0.02 && norm[0] > norm[1] + 0.2, "{lame:?}, {norm:?}");
    assert!(refusal_of(&mut driftwise("run --order dirichlet:0")).contains("as in dirichlet:0.1"));
}

#[test]
fn views_of_an_image_do_not_depend_on_its_batch() {
    for method in ["augment", "memo"] {
        let [one, other] = [1, 4].map(|batch| {
            let run = json!({ "method": method, "settings": { "views": 2 }, "batch": batch, "limit": 8 });
            probabilities(&play_to_end(&mut session("tiny-resnet", &driftwise_engine::Compute::cpu(), run)))
        });
        assert_eq!(one, other, "{method}");
    }
}

#[test]
fn on_a_vit_sar_and_deyo_take_a_rate_in_proportion_to_the_batch() {
    let on_vit = "--data {fixtures}/layouts/images --model {fixtures}/saved/vit --limit 4";
    for (words, lr) in [("sar", 1e-3), ("deyo --batch 16", 2.5e-4), ("sar --preset vit --batch 32", 5e-4)] {
        let settings = &run_json(&format!("{on_vit} --method {words}"))["config"]["settings"];
        let found: [&Value; 3] = ["lr", "optimizer", "params"].map(|key| &settings[key]);
        assert_eq!(found, [&json!(lr), &json!("sgd"), &json!("early_norm")], "{words}");
    }
}

#[test]
fn early_norm_leaves_out_a_transformers_last_quarter() {
    let run = json!({ "method": "sar", "settings": { "params": "early_norm" } });
    let session = session("toxicity", &driftwise_engine::Compute::cpu(), run);
    let adapted = pollster::block_on(session.adapted_weights()).unwrap().tensors;
    // Of six layers, five adapt. Each has two norms, and the embeddings have one.
    assert_eq!(adapted.len(), 2 * (1 + 2 * 5));
    assert!(adapted.keys().all(|name| !name.contains("layer.5")));
}

#[test]
fn every_method_has_one_bibtex_entry() {
    let entries = stdout_of(&mut driftwise("list --bibtex"));
    let mut named: Vec<&str> = entries
        .lines()
        .filter_map(|line| line.strip_prefix("% "))
        .flat_map(|line| line.split(", "))
        .collect();
    let mut methods: Vec<String> =
        driftwise_engine::catalog().methods.into_iter().map(|info| info.name).collect();
    named.sort_unstable();
    methods.sort_unstable();
    assert!(named.iter().all(|name| methods.iter().any(|own| own == name)) && named.len() >= 27);
    assert!(
        entries.contains("% tent\n@inproceedings{wang2021tent,\n  author = {Dequan Wang and Evan Shelhamer")
    );
    assert_eq!(entries.matches('{').count(), entries.matches('}').count());
}
