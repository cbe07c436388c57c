//! The command line's contract.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

const TINY: &str = "--data starter-images --model {fixtures}/tiny-resnet.safetensors";

#[test]
fn the_result_agrees_with_the_predictions_file() {
    let folder = tempfile::tempdir().unwrap();
    let run = "run --json --shift fog:2,clean --batch 20 --limit 50 --set steps=1 --predictions out.jsonl";
    let result = json_of(driftwise(run).current_dir(&folder));
    let lines = json_lines(&folder.path().join("out.jsonl"));
    let share = |lines: &[Value], test: fn(&Value) -> bool| {
        lines.iter().filter(|line| test(line)).count() as f64 / lines.len() as f64
    };

    assert_eq!(
        (&result["format"], &result["task"], &result["samples"]),
        (&json!(1), &json!("image-classification"), &json!(100))
    );
    for ((domain, lines), name) in
        result["domains"].as_array().unwrap().iter().zip(lines.chunks(50)).zip(["fog:2", "clean"])
    {
        assert!(domain["name"] == name && lines.iter().all(|line| line["domain"] == name));
        assert_eq!(domain["metrics"]["accuracy"], share(lines, |line| line["label"] == line["prediction"]));
        assert_eq!(domain["asked"], share(lines, |line| line["asked"] == true));
    }
    assert!(
        (result["error"].as_f64().unwrap() - share(&lines, |line| line["label"] != line["prediction"])).abs()
            < 1e-9
    );
    assert!(lines.iter().all(|line| line["index"].is_u64() && (0.1..=1.0).contains(&line["confidence"].as_f64().unwrap())));
    assert!(result["seconds"].as_f64().unwrap() > 0.0 && result["device"].is_string());
    assert_eq!(
        result["source"]["error"],
        run_json("--method source --shift fog:2,clean --limit 50 --no-source")["error"]
    );
}

#[test]
fn a_results_config_repeats_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = run_json(&format!(
        "{TINY} --shift all:2 --limit 6 --batch 4 --seed 3 --user noisy:0.2 --set k=3 --set budget=0.5 --rounds 2"
    ));
    assert_eq!(
        (&first["config"]["settings"]["doubt"], &first["config"]["shifts"][9]),
        (&json!(0.15), &json!("fog:2"))
    );
    fs::write(folder.path().join("whole.json"), first.to_string()).unwrap();
    fs::write(folder.path().join("config.json"), first["config"].to_string()).unwrap();
    first["seconds"].take();
    for file in ["whole.json", "config.json"] {
        let mut again = json_of(driftwise(&format!("run --json --config {file}")).current_dir(&folder));
        again["seconds"].take();
        assert_eq!(again, first);
    }
    let other =
        json_of(driftwise("run --json --config whole.json --method norm --no-source").current_dir(&folder));
    assert_eq!(
        (&other["config"]["seed"], &other["config"]["method"], &other["source"]),
        (&json!(3), &json!("norm"), &Value::Null)
    );
}

#[test]
fn the_table_shows_each_domain_beside_source() {
    let words =
        "--data c.csv --model {fixtures}/tiny-distilbert --method staf --shift ocr:1,keyboard --limit 16";
    let folder = tempfile::tempdir().unwrap();
    let comments = fs::read_to_string(in_repository("native/starter/comments.csv")).unwrap();
    fs::write(folder.path().join("c.csv"), comments.replace(",not toxic", ",0").replace(",toxic", ",1"))
        .unwrap();
    let table = stdout_of(driftwise(&format!("run {words}")).current_dir(&folder));
    let result = json_of(driftwise(&format!("run --json {words}")).current_dir(&folder));

    let row = table.lines().find(|line| line.contains("keyboard:5")).unwrap();
    let percent = |scores: &Value| format!("{:.1}%", 100.0 * scores["domains"][1]["error"].as_f64().unwrap());
    assert_eq!(
        row.split_whitespace().take(5).collect::<Vec<_>>(),
        ["keyboard:5", "16", "0.0%", &percent(&result), &percent(&result["source"])]
    );
    assert!(
        ["Balanced acc.", "AUC", "Majority acc.", "generated"].iter().all(|words| table.contains(words)),
        "{table}"
    );
}

#[test]
fn unlabelled_text_has_predictions_and_no_error() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("texts.jsonl"), "{\"text\": \"hello\"}\n{\"text\": \"\"}\n").unwrap();
    let run = "run --json --data texts.jsonl --model {fixtures}/tiny-distilbert --order file --predictions out.jsonl";
    assert_eq!(json_of(driftwise(run).current_dir(&folder))["error"], Value::Null);
    let lines = json_lines(&folder.path().join("out.jsonl"));
    assert_eq!(
        (&lines[1]["index"], &lines[1]["label"], &lines[1]["domain"]),
        (&json!(1), &Value::Null, &json!("clean"))
    );
}

#[test]
fn a_person_answers_both_rounds_in_the_terminal() {
    let mut command =
        driftwise(&format!("run --json {TINY} --method uitta --user terminal --batch 2 --limit 6"));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"what\ny\nn\n2\ns\n").unwrap();
    let output = child.wait_with_output().unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    // Once the input has ended, the third batch is asked nothing.
    assert_eq!((&result["answers"]["person"], &result["asked"]), (&json!(2), &json!(4.0 / 6.0)));
    assert_eq!(String::from_utf8_lossy(&output.stderr).matches("Which is it?").count(), 1);
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_cifar_c_gives_the_stored_rows_of_a_severity() {
    let shared = shared_data();
    let folder = tempfile::tempdir().unwrap();
    let records = fs::read(shared.join("cifar10/cifar-10-batches-bin/test_batch.bin")).unwrap();
    let records: Vec<&[u8]> = records.chunks(3073).take(20).collect();
    // Severity 4 holds the real images. The others are black.
    let real: Vec<u8> =
        records.iter().flat_map(|record| (0..3072).map(|i| record[1 + i % 3 * 1024 + i / 3])).collect();
    let images = [vec![0; 3 * real.len()], real.clone(), vec![0; real.len()]].concat();
    let labels: Vec<u8> =
        records.iter().cycle().take(100).flat_map(|record| i64::from(record[0]).to_le_bytes()).collect();
    fs::write(folder.path().join("labels.npy"), npy("<i8", "100,", &labels)).unwrap();
    for name in ["snow", "glass_blur", "spatter"] {
        fs::write(folder.path().join(format!("{name}.npy")), npy("|u1", "100, 32, 32, 3", &images)).unwrap();
    }

    let result = json_of(
        driftwise("run --json --data . --method source --shift all:4,spatter:3").current_dir(&folder),
    );
    let clean = run_json("--data cifar10 --method source --order file --limit 20");
    assert_eq!(result["config"]["shifts"], json!(["glass_blur:4", "snow:4", "spatter:3"]));
    assert_eq!((&result["domains"][1]["error"], &result["repeated"]), (&clean["error"], &json!(2.0 / 3.0)));
    assert!(result["domains"][2]["error"].as_f64().unwrap() > 0.6);
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_the_publishers_pytorch_file_gives_the_same_predictions() {
    let shared = shared_data();
    let folder = tempfile::tempdir().unwrap();
    let [named, pickled] =
        ["cifar10-resnet20".into(), shared.join("models/cifar10-resnet20/resnet20-12fca82f.th")].map(
            |model| {
                stdout_of(
                    driftwise("run --data cifar10 --method source --limit 8 --predictions out.jsonl --model")
                        .arg(model)
                        .current_dir(&folder),
                );
                json_lines(&folder.path().join("out.jsonl"))
            },
        );
    assert_eq!((named.len(), &named), (8, &pickled));
}

#[test]
fn list_describes_what_run_accepts() {
    let list = json_of(&mut driftwise("list --json"));
    let names = |kind: &str| {
        list[kind].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(names("methods").len(), 27);
    for method in names("methods") {
        let few = if method == "eata" { "--set clean_samples=3" } else { "" };
        let (inputs, shift) = match method {
            "ln" => ("--data starter-comments --model {fixtures}/encoders/bert-classification", "ocr:2"),
            _ => (TINY, "fog:2"),
        };
        for stream in
            ["--order by-class", &format!("--batch 1 --scenario gradual --shift {shift} --rounds 2")]
        {
            let result = run_json(&format!("{inputs} --method {method} {few} --limit 4 {stream}"));
            assert_eq!(
                (&result["domains"][0]["samples"], &result["cost"]["skipped_steps"]),
                (&json!(4), &json!(0)),
                "{method}"
            );
        }
    }
    let text = stdout_of(&mut driftwise("list"));
    assert!(["shifts", "data", "models"].into_iter().flat_map(names).all(|name| text.contains(name)));
}

#[test]
fn presets_follow_the_model_and_the_user_and_give_way_to_flags() {
    let config = |words: &str| run_json(&format!("--limit 1 --no-source {words}"))["config"].take();
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("a.png"), &png(9, 9, |_, _| [9; 3]));
    let large = config(&format!(
        "--data {} --model {{fixtures}}/networks/timm --method cotta --set restore=0.5",
        folder.path().display()
    ));
    assert_eq!(
        (&large["batch"], &large["settings"]["lr"], &large["settings"]["restore"]),
        (&json!(64), &json!(0.01), &json!(0.5))
    );
    let hundred = config(&format!(
        "--data {} --model {{fixtures}}/networks/resnext.pt --method eta",
        folder.path().display()
    ));
    assert_eq!((&hundred["batch"], &hundred["settings"]["redundancy"]), (&json!(200), &json!(0.1)));
    let person = config(&format!("{TINY} --method uitta --user terminal"));
    assert_eq!((&person["batch"], &person["settings"]["warmup"]), (&json!(8), &json!(16)));
    let grey = config(TINY);
    assert_eq!((&grey["method"], &grey["settings"]["mirror"]), (&json!("thrift"), &json!(false)));
}

#[test]
fn top_k_by_entropy_adds_up_to_the_accuracy() {
    let run = "--data starter-images --method source --shift fog:3 --limit 100";
    let result = run_json(run);
    let bins = result["by_entropy"].as_array().unwrap();
    let hits = |key: &str| {
        bins.iter()
            .map(|bin| bin["samples"].as_f64().unwrap() * bin["metrics"][key].as_f64().unwrap())
            .sum::<f64>()
    };
    assert!((hits("top1") - 100.0 * result["metrics"]["accuracy"].as_f64().unwrap()).abs() < 1e-6);
    assert!(hits("top1") < hits("top3") && hits("top3") <= hits("top5"));
    let table = stdout_of(&mut driftwise(&format!("run {run} --by-entropy")));
    assert_eq!(
        table.lines().filter(|line| line.contains(" to ") && line.ends_with('%')).count(),
        bins.len(),
        "{table}"
    );
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_eata_takes_its_clean_samples_from_the_train_split() {
    let result = run_json("--data cifar10 --method eata --set clean_samples=4 --limit 4");
    assert_eq!(
        (&result["config"]["clean_data"], &result["cost"]["backward_passes"]),
        (&json!("cifar10"), &json!(2))
    );
}

#[test]
fn a_trained_resnet_has_learned_its_data() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(
        driftwise("train resnet --data starter-images --limit 160 --epochs 3 --batch 16 --out m.safetensors")
            .current_dir(&folder),
    );
    let run =
        "run --json --data starter-images --model m.safetensors --method source --order file --limit 160";
    assert!(json_of(driftwise(run).current_dir(&folder))["error"].as_f64().unwrap() < 0.6);
}

#[test]
fn a_trained_adapter_has_learned_its_data_and_the_class_rate_moves_only_its_bias() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("d.csv"),
        format!("text,label\n{}", "the cat,calm\nyou zzz,angry\n".repeat(8)),
    )
    .unwrap();
    let train = "train adapter --data d.csv --base {fixtures}/tiny-distilbert --classes calm,angry --max-tokens 20 --epochs 20 --lr 0.01";
    let [mut corrected, mut plain] =
        ["--out a.safetensors --class-rate 0.1", "--out a.safetensors"].map(|more| {
            stdout_of(driftwise(&format!("{train} {more}")).current_dir(&folder));
            checkpoint(folder.path().join("a.safetensors"))
        });
    let [plain_bias, bias] =
        [&mut plain, &mut corrected].map(|adapter| adapter.tensors.remove("classifier.bias").unwrap().values);
    assert_eq!(plain, corrected);
    assert!(largest_difference(&bias, &[plain_bias[0], plain_bias[1] - 9f32.ln()]) < 1e-5);
    assert_eq!(
        json_of(
            driftwise("run --json --data d.csv --model a.safetensors --method source").current_dir(&folder)
        )["error"],
        0.0
    );
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_the_corrupted_copies_that_are_whole() {
    use crate::bench::{Workspace, interrupt, wait_until};
    let workspace = Workspace::with("");
    let child =
        workspace.command("corrupt --data starter-images --out out").stderr(Stdio::null()).spawn().unwrap();
    wait_until("a copy", || !workspace.files("out", ".png").is_empty());
    interrupt(child);
    assert_eq!(
        fs::read_dir(workspace.path("out")).unwrap().flatten().filter(|own| own.path().is_dir()).count(),
        15
    );
    let [first, last] = ["gaussian_noise/1", "jpeg_compression/5"]
        .map(|name| workspace.files(&format!("out/{name}"), ".png"));
    assert!(!first.is_empty() && first.keys().eq(last.keys()));
}

#[test]
fn a_closed_pipe_is_silent() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("own.toml"), b"data = 'starter-images'\nlimit = 4\nmethod = 'norm'");
    stdout_of(driftwise("bench own.toml --device cpu --out out").current_dir(&folder));
    for words in [
        "list",
        "completions bash",
        "doctor --device cpu",
        "fetch starter-images",
        "run --device cpu --limit 4",
        "compare --device cpu --limit 4 --methods norm",
        "bench own.toml --device cpu --dry-run",
        "report out",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = driftwise(words).current_dir(&folder).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{words}: {output:?}");
    }
}
