//! Noise CivilComments from the command line: noisy copies, translations, scenarios and the baselines' presets.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const TINY: &str = "--data starter-comments --model {fixtures}/encoders/bert-classification";

fn corrupt(folder: &Path, words: &str) -> Command {
    let mut command = driftwise(&format!("corrupt {words}"));
    command.current_dir(folder).env("DRIFTWISE_CACHE", folder.join("cache")).env_remove("DRIFTWISE_DATA");
    command
}

/// The copy of a file in which `their` has become `thier`.
fn misspelt(name: &str, content: &[u8], more: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join(name), content);
    write(folder.path().join("cache/spelling/spelling_en.txt"), b"their thier\nfine fien\n");
    stdout_of(&mut corrupt(folder.path(), &format!("--data {name} --shift spelling --out copy.out {more}")));
    fs::read_to_string(folder.path().join("copy.out")).unwrap()
}

#[test]
fn a_copy_changes_the_text_and_nothing_else() {
    assert_eq!(
        misspelt("a.txt", b"their cat\r\n\r\ntext,label  their", ""),
        "thier cat\r\n\r\ntext,label  thier"
    );
    assert_eq!(misspelt("a.txt", b"\ntheir\rtheir\n\r\rtheir\r\n", ""), "\nthier\rthier\n\r\rthier\r\n");
    let wide: Vec<u8> = "\u{feff}é their\r\n\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(misspelt("a.txt", &wide, ""), "é thier\r\n\n");
    assert_eq!(
        misspelt("a.csv", b"id;Text;split;note\n007;\"their;\ncat\";train;their\n8;their;test;\n", ""),
        "id;Text;split;note\n007;\"thier;\ncat\";train;their\n8;thier;test;\n"
    );
    assert_eq!(
        misspelt("a.tsv", b"text\tBody\ntheir\ttheir\n", "--text-column body"),
        "text\tBody\ntheir\tthier\n"
    );
    assert_eq!(
        misspelt(
            "a.jsonl",
            br#"{"z": 12345678901234567890.10, "in": {"text": "their"}, "text" : "their \"x\"", "a":null}"#,
            ""
        ),
        "{\"z\": 12345678901234567890.10, \"in\": {\"text\": \"their\"}, \"text\" : \"thier \\\"x\\\"\", \"a\":null}\n"
    );
    let parquet = fs::read(fixture("language/comments.parquet")).unwrap();
    assert_eq!(misspelt("a.parquet", &parquet, "--limit 1"), "text,toxicity,insult\nA fien day,0,0\n");
}

#[test]
fn a_folder_gets_every_level_and_no_noise_makes_a_formula_or_overwrites() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("a.csv"), format!("text\n{}", "wwww\n".repeat(300)).as_bytes());
    stdout_of(&mut corrupt(folder.path(), "--data a.csv --shift keyboard,synonym:2 --out all"));
    let copies = fs::read_dir(folder.path().join("all")).unwrap().flatten();
    assert_eq!(copies.filter(|copy| copy.path().extension().is_some()).count(), 6);
    let copy = fs::read_to_string(folder.path().join("all/keyboard-5.csv")).unwrap();
    assert!(copy.contains('@') && !copy.contains("\n@") && copy.lines().count() == 301);
    for (words, expected) in [
        ("--shift ocr --out a.csv", "is never written over"),
        ("--out b.csv", "one file holds one noise"),
        ("--shift fog --out b.csv", "a shift for images"),
        ("--shift ocr --text-column body --out b.csv", "`body`. The file begins: text"),
    ] {
        assert!(
            refusal_of(&mut corrupt(folder.path(), &format!("--data a.csv {words}"))).contains(expected),
            "{words}"
        );
    }
}

#[test]
fn round_trips_equal_transformers_and_are_then_read_from_the_cache() {
    let (folder, expected) = (tempfile::tempdir().unwrap(), reference_json("round-trips"));
    let lines = |pick: fn((&String, &Value)) -> String| {
        expected.as_object().unwrap().iter().map(|pair| pick(pair) + "\n").collect::<String>()
    };
    write(folder.path().join("a.txt"), lines(|(text, _)| text.clone()).as_bytes());
    write(
        folder.path().join("cache/round-trips/t5-small+flan-t5-base.jsonl"),
        br#"{"format":1,"text":"No.","ge"#,
    );
    let translate =
        |out: &str| corrupt(folder.path(), &format!("--data a.txt --shift back_translation --out {out}"));
    stdout_of(&mut translate("first.txt"));
    stdout_of(translate("again.txt").env("HF_HUB_OFFLINE", "1").env("HF_HUB_CACHE", folder.path()));
    for out in ["first.txt", "again.txt"] {
        assert_eq!(
            fs::read_to_string(folder.path().join(out)).unwrap(),
            lines(|(_, back)| back.as_str().unwrap().into())
        );
    }
}

#[test]
fn the_three_scenarios_play_the_papers_domains() {
    let noises = ["keyboard:2", "back_translation:2", "ocr:2", "spelling:2", "synonym:2"];
    let rounds: Vec<String> = (1..=8).map(|round| format!("mixed (round {round})")).collect();
    for (words, expected) in [
        ("clean,all:2 --scenario independent", json!([&["clean"], &noises[..]].concat())),
        ("clean,all:2,clean", json!([&["clean"], &noises[..], &["clean (again)"]].concat())),
        ("clean,all:2 --scenario mixed --rounds 8", json!(rounds)),
    ] {
        let result = run_json(&format!("{TINY} --method staf --limit 3 --shift {words}"));
        assert_eq!(
            result["domains"]
                .as_array()
                .unwrap()
                .iter()
                .map(|domain| domain["name"].clone())
                .collect::<Value>(),
            expected
        );
        assert!(result["metrics"]["calibration_error"].is_f64());
    }
}

#[test]
fn spelling_says_when_it_has_only_the_built_in_list() {
    let folder = tempfile::tempdir().unwrap();
    let notes = || {
        let mut command = driftwise(&format!("run --json {TINY} --limit 1 --shift spelling"));
        json_of(command.env("DRIFTWISE_CACHE", folder.path()).env_remove("DRIFTWISE_DATA"))["notes"]
            .to_string()
    };
    assert!(notes().contains("small built-in list"));
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_nlpaugs_list_is_fetched_with_either_line_break_and_then_used() {
    let wheels = fs::read_to_string(shared_data().join("spelling/spelling_en.txt")).unwrap();
    for list in [wheels.replace("\r\n", "\n"), wheels] {
        let (folder, mirror) =
            (tempfile::tempdir().unwrap(), serve(move |_| ("200 OK".into(), list.clone().into())));
        let printed = |words: &str| {
            let mut command = driftwise(words);
            stdout_of(
                command
                    .env("DRIFTWISE_MIRROR", &mirror)
                    .env("DRIFTWISE_CACHE", folder.path())
                    .env_remove("DRIFTWISE_DATA"),
            )
        };
        printed("fetch spelling");
        assert!(!printed(&format!("run --json {TINY} --limit 1 --shift spelling")).contains("built-in list"));
    }
}

#[test]
fn googles_parquet_files_are_read_by_name_and_a_damaged_one_is_refused() {
    let (folder, parquet) =
        (tempfile::tempdir().unwrap(), fs::read(fixture("language/comments.parquet")).unwrap());
    let path = folder.path().join("civilcomments-google/validation-00000-of-00001.parquet");
    let run = || {
        let mut command = driftwise(
            "run --data civilcomments-google --split val --model {fixtures}/tiny-distilbert --order file --predictions p",
        );
        command.current_dir(&folder).env("DRIFTWISE_CACHE", folder.path());
        command
    };
    write(path.clone(), &parquet);
    stdout_of(&mut run());
    let labels: Value =
        json_lines(&folder.path().join("p")).iter().map(|line| line["label"].clone()).collect();
    assert_eq!(labels, json!([0, 1, 0, null]));
    for damaged in
        [parquet[..parquet.len() - 9].to_vec(), [&parquet[..4], &[0xff; 60], &parquet[64..]].concat()]
    {
        write(path.clone(), &damaged);
        assert!(refusal_of(&mut run()).contains("must be whole Parquet"));
    }
}

#[test]
fn the_short_comments_are_those_of_at_most_100_characters() {
    let folder = tempfile::tempdir().unwrap();
    let (fits, too_long) = ("é".repeat(100), "a".repeat(101));
    let rows = format!("comment_text,toxicity,split\n{fits},1,val\n{too_long},0,val\nhi,0,val\nho,1,test\n");
    write(folder.path().join("civilcomments/all_data_with_identities.csv"), rows.as_bytes());
    let mut command = driftwise(
        "run --data civilcomments-short --split val --model {fixtures}/tiny-distilbert --order file --predictions p",
    );
    stdout_of(command.current_dir(&folder).env("DRIFTWISE_DATA", folder.path()));
    let labels: Value =
        json_lines(&folder.path().join("p")).iter().map(|line| line["label"].clone()).collect();
    assert_eq!(labels, json!([1, 0]));
}

#[test]
fn empty_emoji_right_to_left_and_huge_comments_all_run() {
    let folder = tempfile::tempdir().unwrap();
    let texts = [
        String::new(),
        "👩‍👩‍👧🔥".into(),
        "\u{202b}هذا تعليق שלום".into(),
        "Nice try, idiot. ".repeat(6000),
        "x".repeat(100_000),
    ];
    let lines: String =
        texts.iter().map(|text| format!("{}\n", json!({ "text": text, "label": 0 }))).collect();
    write(folder.path().join("a.jsonl"), lines.as_bytes());
    let result = json_of(
        driftwise("run --json --data a.jsonl --method staf --shift clean,all --no-source")
            .current_dir(&folder),
    );
    assert_eq!((&result["samples"], &result["cost"]["skipped_steps"]), (&json!(30), &json!(0)));
}

#[test]
fn a_collapse_is_warned_of_and_named_in_the_result() {
    let output = driftwise(&format!(
        "run --json {TINY} --method tent --set lr=1 --set params=head --shift clean,ocr --limit 100"
    ))
    .output()
    .unwrap();
    assert_eq!(String::from_utf8(output.stderr).unwrap().matches("collapsed to one class").count(), 1);
    let notes = serde_json::from_slice::<Value>(&output.stdout).unwrap()["notes"].to_string();
    assert!(notes.contains("collapsed to one class") && notes.contains("ocr:5"), "{notes}");
}

#[test]
fn the_original_thresholds_hold_eata_and_sar_back_and_ln_equals_source() {
    let run =
        |more: &str| run_json(&format!("{TINY} --limit 64 --set margin=1 --set lr=0.05 --method {more}"));
    let [original, scaled] = ["original", "class-scaled"]
        .map(|preset| run(&format!("eata --preset {preset} --set clean_samples=8")));
    assert_eq!(
        (&original["config"]["settings"]["beta"], &original["config"]["settings"]["redundancy"]),
        (&json!(2000.0), &json!(0.05))
    );
    assert_eq!(original["cost"]["kept_decisions"], 8);
    assert_eq!(scaled["config"]["settings"], run("eata --set clean_samples=8")["config"]["settings"]);
    assert_eq!(run("sar --preset original")["config"]["settings"]["reset_below"], 0.2);
    assert_eq!(run("sar --set reset_below=1")["cost"]["resets"], 8);
    assert!(
        refusal_of(&mut driftwise("run --method sar --preset orignal")).contains("Did you mean `original`?")
    );

    let result = run_json(&format!("{TINY} --limit 64 --method ln"));
    assert_eq!(result["metrics"], result["source"]["metrics"]);
}
