//! Models as users save them, in; and adapted weights, out.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const SST2: &str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";

fn copy_of(name: &str, to: &Path) {
    for entry in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        write(to.join(entry.file_name()), &fs::read(entry.path()).unwrap());
    }
}

fn write_photos(folder: &Path, classes: [&str; 2]) {
    for number in 0..8 {
        let wave = |x: u32, y: u32| {
            [0, 1, 2]
                .map(|channel| (128.0 + 100.0 * ((x * (number + 1) + y * channel) as f32 / 40.0).sin()) as u8)
        };
        write(
            folder.join(format!("photos/{}/{number}.png", classes[number as usize / 4])),
            &png(64, 48, wave),
        );
    }
}

#[test]
fn vits_shards_and_lora_give_their_own_libraries_probabilities() {
    let expected: Value = serde_json::from_slice(&fs::read(fixture("saved/expected.json")).unwrap()).unwrap();
    let texts = tempfile::Builder::new().suffix(".txt").tempfile().unwrap();
    fs::write(&texts, serde_json::from_value::<Vec<String>>(expected["texts"].clone()).unwrap().join("\n"))
        .unwrap();
    let texts = texts.path().to_str().unwrap();
    // Pillow rounds between the two passes of a resize.
    for (name, data, most) in [
        ("vit", "saved/photo.png", 2e-3),
        ("timm-vit", "saved/photo.png", 2e-3),
        ("shards", texts, 1e-5),
        ("lora", texts, 1e-5),
    ] {
        let found =
            probabilities_of(&format!("--method source --model saved/{name} --data {data}"), fixture(""));
        let gap = largest_difference(&found, &numbers(&expected["probabilities"][name]));
        assert!(gap < most, "{name}: {gap}");
    }
}

#[test]
fn every_image_method_runs_on_a_vit_but_norm_which_says_why_not() {
    let work = tempfile::tempdir().unwrap();
    write_photos(work.path(), ["Cat", "fox"]);
    for method in driftwise_engine::catalog().methods {
        let mut run = driftwise(
            "run --json --device cpu --data photos --batch 4 --rounds 3 --model {fixtures}/saved/vit --method",
        );
        run.arg(&method.name).current_dir(&work);
        match method.name.as_str() {
            "norm" => assert!(refusal_of(&mut run).contains("needs a BatchNorm model")),
            "ln" => {}
            name => assert_eq!(json_of(&mut run)["cost"]["skipped_steps"], 0, "{name}"),
        }
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (model, file, change, expected) in [
        (
            "saved/vit",
            "config.json",
            json!({ "model_type": "swin" }),
            "\"swin\"; the types supported are distilbert",
        ),
        ("saved/vit", "config.json", json!({ "problem_type": "multi_label_classification" }), "multi_label"),
        ("saved/vit", "config.json", json!({ "num_attention_heads": 0 }), "0 heads"),
        (
            "saved/shards",
            "config.json",
            json!({ "problem_type": "multi_label_classification" }),
            "multi_label",
        ),
        (
            "saved/timm-vit",
            "config.json",
            json!({ "architecture": "vit_base_patch16_clip_224" }),
            "`vit_base_patch16_clip_224`",
        ),
        ("saved/lora", "adapter_config.json", json!({ "use_dora": true }), "use_dora"),
        ("saved/lora", "adapter_config.json", json!({ "peft_type": "IA3" }), "IA3"),
        (
            "saved/shards",
            "model.safetensors.index.json",
            json!({ "weight_map": { "a": "../other" } }),
            "beside it",
        ),
        (
            "saved/shards",
            "model.safetensors.index.json",
            json!({ "weight_map": { "a": "lost.safetensors" } }),
            "no lost.safetensors",
        ),
    ] {
        let work = tempfile::tempdir().unwrap();
        copy_of(model, work.path());
        let mut config: Value = serde_json::from_slice(&fs::read(work.path().join(file)).unwrap()).unwrap();
        config.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        fs::write(work.path().join(file), config.to_string()).unwrap();
        let message = refusal_of(driftwise("run --data {fixtures}/saved/photo.png --model").arg(work.path()));
        assert!(message.contains(expected), "{message}");
    }
}

/// Adapts, exports, and gives what the adapted model, the export and the original predict next on the same data.
fn adapt_and_export(folder: &Path, out: &Path, model: &str, data: &str, method: &str) -> [Vec<f32>; 3] {
    let (snapshot, out) = (out.with_extension("snapshot").display().to_string(), out.display());
    probabilities_of(&format!("--model {model} {data} {method} --save {snapshot}"), folder);
    stdout_of(driftwise(&format!("export {snapshot} --out {out}")).current_dir(folder));
    [
        format!("--resume {snapshot} --batch 64"),
        format!("--method source --model {out}"),
        format!("--method source --model {model}"),
    ]
    .map(|flags| probabilities_of(&format!("{flags} {data}"), folder))
}

#[test]
fn an_export_predicts_as_the_adapted_model_does() {
    let work = tempfile::tempdir().unwrap();
    write_photos(work.path(), ["0", "1"]);
    let (photos, comments) =
        (format!("--data {}/photos", work.path().display()), "--data starter-comments --limit 24");
    let cases = [
        ("starter-resnet", "--data starter-images --limit 64 --shift fog:5", "--method tent"),
        ("networks/timm", &photos, "--method norm"),
        ("networks/transformers", &photos, "--method tent"),
        ("saved/timm-vit", &photos, "--method tent --set lr=0.05 --set params=all"),
        ("saved/lora", comments, "--method tent --set lr=0.01 --set params=adapter"),
        ("saved/shards", comments, "--method tent --set lr=0.01 --set params=all"),
    ];
    for (place, (model, data, method)) in cases.into_iter().enumerate() {
        let out = work.path().join(format!("out{place}"));
        let [adapted, exported, original] =
            adapt_and_export(Path::new(&fixture("")), &out, model, data, method);
        let (gap, change) =
            (largest_difference(&adapted, &exported), largest_difference(&adapted, &original));
        assert!(gap < 1e-4 && change > 1e-2, "{model}: {gap}, {change}");
    }
    assert!(
        refusal_of(driftwise("export out0.snapshot --out .").current_dir(&work)).contains("new or empty")
    );
    assert!(
        refusal_of(
            driftwise("export out0.snapshot --out new --model {fixtures}/saved/vit").current_dir(&work)
        )
        .contains("starter-resnet")
    );
}

#[test]
fn an_export_has_the_correction_in_its_head() {
    let work = tempfile::tempdir().unwrap();
    let cases = [
        ("starter-resnet", "--data starter-images --shift fog:5", "calibrate"),
        ("saved/lora", "--data starter-comments", "calibrate"),
        ("saved/lora", "--data starter-comments", "thrift --set respell=false --set balance=never"),
    ];
    for (place, (model, data, method)) in cases.into_iter().enumerate() {
        let (out, data) = (work.path().join(format!("out{place}")), format!("{data} --limit 64"));
        let [adapted, exported, original] = adapt_and_export(
            Path::new(&fixture("")),
            &out,
            model,
            &data,
            &format!("--method {method} --set budget=0.5"),
        );
        let (gap, change) =
            (largest_difference(&adapted, &exported), largest_difference(&adapted, &original));
        assert!(gap < 1e-3 && change > 1e-2, "{model}: {gap}, {change}");
    }
}

#[test]
fn thrifts_export_has_its_statistics_and_says_what_it_lacks() {
    let (work, data) = (tempfile::tempdir().unwrap(), "--data starter-images --shift fog:5 --limit 400");
    let frozen = json_of(driftwise(&format!("run --json --device cpu {data} --save run")).current_dir(&work))
        ["source"]["error"]
        .clone();
    let said = driftwise("export run --out out").current_dir(&work).output().unwrap().stderr;
    assert!(String::from_utf8(said).unwrap().contains("several views"));
    let exported = json_of(
        driftwise(&format!("run --json --device cpu {data} --method source --model out")).current_dir(&work),
    );
    assert!(exported["error"].as_f64().unwrap() < frozen.as_f64().unwrap() - 0.1, "{exported}");
}

/// The export, loaded strictly by its own library, must follow the adapted model and not the original.
fn check_reload(work: &Path, model: &str, (data, inputs): (&str, Vec<String>), method: &str, most: f32) {
    let out = work.join(model.replace(['/', '.'], "-"));
    let [adapted, _, original] = adapt_and_export(work, &out, model, data, method);
    fs::write(work.join("inputs.json"), json!(inputs).to_string()).unwrap();
    let mut predict = python();
    predict
        .args(["-m", "reference.saved", "predict"])
        .arg(&out)
        .arg(work.join("inputs.json"))
        .current_dir(in_repository("tests"));
    let reloaded = numbers(&json_of(&mut predict));
    let (gap, change) = (largest_difference(&adapted, &reloaded), largest_difference(&adapted, &original));
    tell(&format!("{model}: the reload is {gap} from the adapted model, which moved by {change}"));
    assert!(gap < most && change > 5.0 * most);
}

#[test]
#[ignore = "needs PyTorch and the hub"]
fn a_spreadsheet_goes_through_run_and_export_and_back_into_transformers() {
    let (work, file) = (tempfile::tempdir().unwrap(), in_repository("docs/reviews.csv"));
    let rows = csv::ReaderBuilder::new().delimiter(b';').from_path(&file).unwrap().into_records();
    let texts = rows.skip(2).map(|row| row.unwrap()[1].to_owned()).collect();
    check_reload(
        work.path(),
        SST2,
        (&format!("--data {}", file.display()), texts),
        "--method tent --set lr=3e-3",
        1e-4,
    );
}

#[test]
#[ignore = "needs PyTorch and the hub"]
fn slow_with_data_photographs_go_through_run_and_export_and_back_into_timm_and_transformers() {
    let shared = shared_data();
    // Pillow decodes and resizes otherwise than we do, by a level of grey here and there. A PNG of
    // the size that is cropped from needs neither, and so tests the weights alone.
    for (model, method, side, most) in [
        ("timm/resnet18.a1_in1k", "--method tent", Some(235), 1e-4),
        ("timm/resnet18.a1_in1k", "--method tent", None, 0.1),
        ("google/vit-base-patch16-224", "--method tent --batch 4 --set lr=0.1", Some(224), 1e-4),
    ] {
        let (work, mut paths) = (tempfile::tempdir().unwrap(), Vec::new());
        let all = walkdir::WalkDir::new(shared.join("imagenet-nips2017/val")).sort_by_file_name();
        let files = all.into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
        for (photo, number) in files.step_by(40).zip(10..26) {
            let mut path = work.path().join(format!("photos/{number}.jpg"));
            write(path.clone(), &fs::read(&photo).unwrap());
            if let Some(side) = side {
                fs::remove_file(&path).unwrap();
                path.set_extension("png");
                image::open(&photo).unwrap().thumbnail_exact(side, side).save(&path).unwrap();
            }
            paths.push(path.display().to_string());
        }
        check_reload(work.path(), model, ("--data photos", paths), method, most);
    }
}
