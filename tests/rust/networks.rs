//! Each image architecture, in its publisher's file format and naming, against PyTorch.

use std::fs;
use std::path::Path;

use driftwise_engine::model::Array;
use driftwise_engine::{Compute, Model};
use serde_json::{Map, Value};

use crate::support::*;

/// The models are opened as a user opens them. Probabilities give the logits back, less their mean.
fn check_networks(folder: &Path, count: usize) {
    let expected: Map<String, Value> =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert_eq!(expected.len(), count);
    let work = tempfile::tempdir().unwrap();
    for (name, expected) in expected {
        let side = expected["side"].as_u64().unwrap() as u32;
        let wave = |place: u64| ((place * place / 7 + place * 13) % 256) as u8;
        let image =
            png(side, side, |x, y| [0, 1, 2].map(|channel| wave(u64::from(3 * (y * side + x)) + channel)));
        write(work.path().join("waves.png"), &image);
        let run = "run --device cpu --data waves.png --method source --predictions out.jsonl --probabilities --model";
        stdout_of(driftwise(run).arg(folder.join(&name)).current_dir(&work));
        let numbers = |list: &Value| serde_json::from_value::<Vec<f32>>(list.clone()).unwrap();
        let centred = |logits: Vec<f32>| {
            logits
                .iter()
                .map(|logit| logit - logits.iter().sum::<f32>() / logits.len() as f32)
                .collect::<Vec<_>>()
        };
        let found =
            numbers(&json_lines(&work.path().join("out.jsonl"))[0]["probabilities"]).into_iter().map(f32::ln);
        let gap = largest_difference(&centred(found.collect()), &centred(numbers(&expected["logits"])));
        assert!(gap < 1e-3, "{name}: logits differ by {gap}");
    }
}

#[test]
fn narrow_networks_give_pytorchs_logits() {
    check_networks(Path::new(&fixture("networks")), 5);
}

#[test]
#[ignore = "makes 13 large networks"]
fn networks_of_the_published_sizes_give_pytorchs_logits() {
    check_networks(&reference_folder().join("networks"), 13);
}

#[test]
fn any_missing_or_unexpected_tensor_is_named() {
    for file in [
        "networks/timm/model.safetensors",
        "networks/transformers/model.safetensors",
        "tiny-resnet.safetensors",
    ] {
        let whole = checkpoint(fixture(file));
        let refusal = |checkpoint| Model::image(checkpoint, &Compute::cpu()).err().unwrap().to_string();
        for name in whole.tensors.keys() {
            let mut without = whole.clone();
            without.tensors.remove(name);
            assert!(refusal(without).contains(&format!("`{name}` is missing")), "{name}");
        }
        let mut with_more = whole.clone();
        with_more.tensors.insert("layer1.0.se.weight".into(), Array { shape: vec![1], values: vec![0.0] });
        assert!(refusal(with_more).contains("unexpected tensor `layer1.0.se.weight`"));
    }
}

#[test]
fn a_configuration_that_the_tensors_would_hide_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (model, usual, changed, expected) in [
        ("timm", "resnet18", "resnetaa50", "`resnetaa50` is not supported"),
        ("timm", "0.4", "\"0,4\"", "[\"0,4\",0.5,0.6], which can't be used"),
        ("transformers", "relu", "gelu", "hidden_act \"gelu\""),
    ] {
        let file = |name: &str| fs::read(fixture(&format!("networks/{model}/{name}"))).unwrap();
        write(folder.path().join("model.safetensors"), &file("model.safetensors"));
        write(
            folder.path().join("config.json"),
            String::from_utf8(file("config.json")).unwrap().replace(usual, changed).as_bytes(),
        );
        let message = refusal_of(driftwise("run --model").arg(folder.path()));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
#[ignore = "1,000 photographs, twice"]
fn slow_with_data_the_hubs_resnets_score_what_pytorch_does_on_the_photographs() {
    let shared = shared_data();
    let (expected, work) = (reference("photographs").tensors, tempfile::tempdir().unwrap());
    for model in ["timm/resnet18.a1_in1k", "microsoft/resnet-50"] {
        let run = format!(
            "run --device cpu --model {model} --method source --no-source --order file --batch 8 --predictions out.jsonl --data"
        );
        stdout_of(driftwise(&run).arg(shared.join("imagenet-nips2017")).current_dir(&work));
        let lines = json_lines(&work.path().join("out.jsonl"));
        let [labels, ours] = ["label", "prediction"]
            .map(|key| lines.iter().map(|line| line[key].as_f64().unwrap() as f32).collect::<Vec<_>>());
        assert_eq!(labels, expected["labels"].values);
        let same = |a: &[f32], b: &[f32]| a.iter().zip(b).filter(|(a, b)| a == b).count();
        let theirs = &expected[model].values;
        let (right, right_there, agreed) = (same(&ours, &labels), same(theirs, &labels), same(&ours, theirs));
        tell(&format!("{model}: {right} right, PyTorch {right_there}, {agreed} predictions equal"));
        // JPEG decoders round in their own ways.
        assert!(right.abs_diff(right_there) <= 3 && agreed >= 990);
    }
}
