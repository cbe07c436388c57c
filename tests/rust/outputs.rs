//! No command loses a file: not an input, not a user's, and not its own earlier output before the new one is whole.
#![cfg(unix)]

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::support::*;

const TABLE: &str = "text,label\nyou fool,1\nnice day,0\n";
const LINES: &str = "{\"text\": \"you fool\"}\n{\"text\": \"nice day\"}\n";
const RUN: &str = "run --device cpu --model TEXT --method tent";
const TRAIN: &str = "--device cpu --data a.csv --base base --epochs 1";
const RESNET: &str = "train resnet --device cpu --data starter-images --limit 8 --epochs 1";

fn work() -> Work {
    let work = Work::with(&[
        ("a.csv", TABLE),
        ("a.jsonl", LINES),
        ("notes.md", "mine"),
        ("theirs/report.md", "mine"),
    ]);
    work.copy("encoders/bert-classification", "base");
    work.copy("encoders/roberta-classification", "other");
    for name in ["a", "b", "c"] {
        write(work.path(&format!("photos/{name}.png")), &png(28, 28, |x, _| [9 * x as u8; 3]));
    }
    work
}

fn contents(work: &Work) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let all = walkdir::WalkDir::new(work.0.path()).sort_by_file_name().into_iter().map(Result::unwrap);
    all.filter(|entry| entry.file_type().is_file())
        .map(|entry| (entry.path().into(), fs::read(entry.path()).unwrap()))
        .collect()
}

#[test]
fn an_input_is_never_written_over_by_any_name_or_flag() {
    let work = work();
    work.ok(&format!("{RUN} --data a.csv --model base --save run --predictions own.csv")
        .replace("--model TEXT", ""));
    fs::hard_link(work.path("a.jsonl"), work.path("hard.jsonl")).unwrap();
    std::os::unix::fs::symlink("a.csv", work.path("soft.csv")).unwrap();
    let before = contents(&work);
    for words in [
        format!("train adapter {TRAIN} --out a.csv"),
        format!("train adapter {TRAIN} --out base/model.safetensors"),
        format!("train full {TRAIN} --out base"),
        format!("{RUN} --data a.jsonl --predictions hard.jsonl"),
        format!("{RUN} --data a.csv --save soft.csv"),
        format!("{RUN} --data own.csv --predictions own.csv"),
        "run --resume run --predictions run".into(),
        "run --model starter-resnet --data photos --predictions photos/b.png".into(),
        "export run --out base".into(),
        "corrupt --data a.csv --shift ocr:1 --out soft.csv".into(),
        "corrupt --data photos --shift fog:1 --out photos/a.png".into(),
    ] {
        work.refuses(&format!("{words} --force"), "is an input of this command");
    }
    for name in ["a.jsonl", "own.csv"] {
        let mut command = work.command(&format!("{RUN} --data - --force --predictions {name}"));
        assert!(refusal_of(command.stdin(fs::File::open(work.path(name)).unwrap())).contains("is an input"));
        // The whole file through a pipe, and then only some of it.
        for skipped in [0, 21].into_iter().take(if name == "a.jsonl" { 2 } else { 1 }) {
            let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(&work.read(name)[skipped..]).unwrap();
            assert_eq!(child.wait().unwrap().code(), Some(2), "{name}");
        }
    }
    work.refuses(&format!("{RUN} --data a.csv --save new --predictions ./new"), "another output");
    assert!(contents(&work) == before);
}

#[test]
fn a_users_file_is_replaced_only_with_force_and_our_own_without() {
    for words in [
        format!("{RUN} --data a.csv --predictions notes.md"),
        format!("{RUN} --data a.jsonl --predictions a.csv"),
        format!("{RUN} --data a.csv --save notes.md"),
        format!("train adapter {TRAIN} --out other/model.safetensors"),
        format!("train full {TRAIN} --out other"),
        format!("{RESNET} --out other/model.safetensors"),
        "export run --out other".into(),
        "corrupt --data a.csv --shift ocr:1,keyboard:1 --out theirs".into(),
        "corrupt --data photos --shift fog:1 --out theirs".into(),
        "bench {fixtures}/format-1-suite.toml --device cpu --seeds 1 --out theirs".into(),
    ] {
        let work = work();
        write(work.path("theirs/ocr-1.csv"), b"mine");
        work.ok(&format!("{RUN} --data a.csv --save run"));
        let before = contents(&work);
        work.refuses(&words, "--force");
        assert!(contents(&work) == before, "{words}");
        work.ok(&format!("{words} --force"));
        assert!(contents(&work) != before && before.iter().all(|(path, _)| path.exists()), "{words}");
        work.ok(&words);
    }
}

#[test]
fn our_own_output_is_the_users_once_it_is_of_another_kind_or_they_have_changed_it() {
    let work = work();
    work.ok(&format!("train adapter {TRAIN} --out adapter"));
    work.refuses(&format!("{RESNET} --out adapter"), "is not a ResNet as driftwise wrote it");
    work.ok(&format!("{RUN} --data a.csv --save run"));
    work.ok("export run --out export");
    work.refuses(&format!("train full {TRAIN} --out export"), "--force");
    write(work.path("export/README.md"), b"mine");
    work.ok("export run --out export");
    write(work.path("export/config.json"), b"{}");
    work.refuses("export run --out export", "config.json is not an output of `export`");
    assert_eq!(work.read("export/README.md"), b"mine");
}

#[test]
fn a_run_that_fails_leaves_the_earlier_predictions_and_its_sequel_replaces_them() {
    let work = work();
    let flags = "run --device cpu --model starter-resnet --method source --data photos --order file --batch 1 --predictions p.jsonl";
    work.ok(flags);
    let (earlier, image) = (work.read("p.jsonl"), work.read("photos/c.png"));
    write(work.path("photos/c.png"), &image[..40]);
    work.refuses(flags, "The predictions so far are in p.jsonl.partial");
    assert_eq!((work.read("p.jsonl"), json_lines(&work.path("p.jsonl.partial")).len()), (earlier.clone(), 2));
    write(work.path("photos/c.png"), &image);
    work.ok(flags);
    assert!(work.read("p.jsonl") == earlier && !work.path("p.jsonl.partial").exists());

    let long =
        "run --device cpu --data starter-images --batch 4 --method tent --predictions p.jsonl --save run";
    let child = work.command(long).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    crate::bench::wait_until("a prediction", || {
        fs::read(work.path("p.jsonl.partial")).is_ok_and(|own| !own.is_empty())
    });
    crate::bench::interrupt(child);
    assert_eq!(work.read("p.jsonl"), earlier);
    work.ok(&format!("{long} --resume run"));
    assert_eq!(json_lines(&work.path("p.jsonl")).len(), 2000);
}

#[test]
fn what_holds_inputs_is_as_private_as_they_are() {
    let work = work();
    let mode = |name: &str| work.path(name).metadata().unwrap().permissions().mode() & 0o077;
    fs::set_permissions(work.path("a.csv"), PermissionsExt::from_mode(0o600)).unwrap();
    work.ok(&format!("{RUN} --data a.csv --save run --predictions p.csv"));
    work.ok("corrupt --data a.csv --shift ocr:1 --out noisy.csv");
    assert_eq!(["run", "p.csv", "noisy.csv"].map(mode), [0; 3]);
    assert_eq!(work.ok(&format!("{RUN} --data a.csv --json --predictions /dev/stdout")).lines().count(), 3);
}
