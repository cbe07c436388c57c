//! `--save` and `--resume`.

use std::fs;
use std::process::{Command, Stdio};

#[cfg(unix)]
use crate::bench::{interrupt, wait_until};
use crate::support::*;

#[test]
#[cfg(unix)]
fn a_run_that_is_interrupted_and_resumed_ends_as_one_that_was_not() {
    let work = tempfile::tempdir().unwrap();
    let run = |flags: &str| {
        let mut command = driftwise(&format!("run --json --device cpu {flags}"));
        command.current_dir(&work);
        command
    };
    let flags = "--data starter-images --shift fog --limit 1500 --batch 20 --method uitta --set steps=2";
    let child =
        run(flags).args(["--save", "run", "--predictions", "parts.jsonl"]).stdout(Stdio::null()).spawn();
    wait_until("a prediction", || !fs::read(work.path().join("parts.jsonl")).unwrap_or_default().is_empty());
    interrupt(child.unwrap());
    assert!(json_lines(&work.path().join("parts.jsonl")).len() < 1500);

    let resumed =
        json_of(run(flags).args(["--resume", "run", "--save", "run", "--predictions", "parts.jsonl"]));
    let whole = json_of(run(flags).args(["--predictions", "whole.jsonl"]));
    assert_eq!(resumed["domains"], whole["domains"]);
    assert_eq!(json_lines(&work.path().join("parts.jsonl")), json_lines(&work.path().join("whole.jsonl")));
}

#[test]
fn what_was_learned_goes_on_to_other_data_as_if_the_two_were_one_file() {
    let work = tempfile::tempdir().unwrap();
    let lines: Vec<String> =
        (0..32).map(|number| format!("you are {} fool {number}\n", "a ".repeat(number % 5))).collect();
    for (name, rows) in [("first.txt", 0..16), ("second.txt", 16..32), ("both.txt", 0..32)] {
        fs::write(work.path().join(name), lines[rows].concat()).unwrap();
    }
    let method = format!("--model {TINY_TEXT} --method tent --set lr=0.05");
    let mut parts = probabilities_of(&format!("{method} --data first.txt --save run"), &work);
    parts.extend(probabilities_of("--resume run --data second.txt", &work));
    assert_eq!(parts, probabilities_of(&format!("{method} --data both.txt"), &work));
    assert_ne!(parts[32..], probabilities_of(&format!("{method} --data second.txt"), &work));

    fs::write(work.path().join("cut"), &fs::read(work.path().join("run")).unwrap()[..100]).unwrap();
    for (flags, expected) in [
        ("--resume run --method staf", "no use to another method"),
        ("--resume run --model {fixtures}/encoders/roberta-classification", "not made with this model"),
        ("--resume cut", "cut: the snapshot is cut short"),
        ("--resume run --save first.txt", "an input of this command"),
    ] {
        let message = refusal_of(driftwise(&format!("run --device cpu {flags}")).current_dir(&work));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
#[cfg(unix)]
fn a_run_that_waits_for_input_stops_when_told_to_and_saves() {
    let work = tempfile::tempdir().unwrap();
    let mut run = driftwise(&format!(
        "run --device cpu --model {TINY_TEXT} --data - --save run --predictions out.jsonl"
    ));
    let mut child = run.current_dir(&work).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    std::io::Write::write_all(&mut pipe, format!("text\n{}", "a fool\n".repeat(8)).as_bytes()).unwrap();
    while fs::read(work.path().join("out.jsonl")).unwrap_or_default().is_empty() {
        std::thread::yield_now();
    }
    stdout_of(Command::new("sh").arg("-c").arg(format!("kill {}", child.id())));
    assert!(child.wait().unwrap().code() == Some(130) && work.path().join("run").exists());
}

#[test]
#[cfg(unix)]
fn a_run_that_waits_for_an_answer_stops_at_ctrl_c_and_saves() {
    let work = tempfile::tempdir().unwrap();
    let screen = work.path().join("screen");
    let mut run = driftwise("run --json --device cpu --method uitta --user terminal --batch 2 --save run");
    run.current_dir(&work).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = run.stderr(fs::File::create(&screen).unwrap()).spawn().unwrap();
    let _keyboard = child.stdin.take();
    wait_until("a question", || String::from_utf8_lossy(&fs::read(&screen).unwrap()).contains("[s]kip"));
    assert!(interrupt(child).contains("The run stopped after") && work.path().join("run").exists());
}

#[test]
fn a_resumed_run_does_not_add_to_predictions_that_do_not_fit() {
    let work = tempfile::tempdir().unwrap();
    write(work.path().join("in.csv"), b"text\n\"a\nfool\"\nfine\n");
    let run = |flags: &str| {
        let mut command = driftwise(&format!("run --device cpu --model {TINY_TEXT} --method tent {flags}"));
        command.current_dir(&work).stdin(fs::File::open(work.path().join("in.csv")).unwrap());
        command
    };
    for name in ["out.jsonl", "out.csv"] {
        let path = work.path().join(name);
        let refusal = |flags: &str| {
            let before = fs::read(&path).unwrap();
            let message = refusal_of(&mut run(&format!("--resume run --predictions {name} {flags}")));
            assert_eq!(fs::read(&path).unwrap(), before);
            message
        };
        stdout_of(&mut run(&format!("--data - --save run --predictions {name}")));
        stdout_of(&mut run(&format!("--resume run --predictions {name}")));
        assert!(refusal("").contains("has 4 predictions, and the snapshot is from after 2"));
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() - 30]).unwrap();
        assert!(refusal("").contains(&format!("{name} is cut short")));
    }
}
