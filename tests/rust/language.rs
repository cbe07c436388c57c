//! Tagging and question answering, from the command line and through a session.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use driftwise_engine::{Compute, Session};
use driftwise_protocol::{Command, Detail, Event, Focus, Reply};
use pollster::block_on;
use serde_json::{Value, json};

use crate::support::*;

const TAGGER: &str = "--model {fixtures}/encoders/xlm-tagging";
const READER: &str = "--model {fixtures}/encoders/xlm-answering";

fn sample(name: &str) -> Vec<u8> {
    fs::read(fixture(&format!("language/{name}"))).unwrap()
}

fn run_in(folder: &Path, words: &str) -> (Value, Vec<Value>) {
    let result = json_of(
        driftwise(&format!("run --json --device cpu --predictions p.jsonl {words}")).current_dir(folder),
    );
    (result, json_lines(&folder.join("p.jsonl")))
}

fn names(result: &Value) -> Vec<&str> {
    result["domains"].as_array().unwrap().iter().map(|domain| domain["name"].as_str().unwrap()).collect()
}

#[test]
fn every_text_method_runs_on_both_tasks_or_says_why_it_cannot() {
    for info in driftwise_engine::catalog()
        .methods
        .iter()
        .filter(|info| info.modalities.len() == 2 || info.name == "ln")
    {
        for name in ["xlm-tagging", "xlm-answering"] {
            let own = |key: &str| info.settings.iter().any(|setting| setting.name == key);
            let mut settings = json!({ "params": "all", "lr": 0.01, "margin": 1, "steps": 1, "reset_below": 0, "replay": 4, "budget": 1 });
            settings.as_object_mut().unwrap().retain(|key, _| own(key));
            let (model, data) = model_and_data(name, &Compute::cpu());
            let run = json!({ "method": info.name, "settings": settings, "batch": 4, "shifts": ["spelling", "ocr"] });
            let mut session = match Session::new(model, data, config(run)) {
                Ok(session) => session,
                Err(error) => {
                    assert!(
                        "staf roid cmf lame t3a simatta eatta thrift calibrate finetune"
                            .split(' ')
                            .any(|method| method == info.name)
                            && name == "xlm-answering"
                    );
                    assert!(error.to_string().contains("can't run on question answering"), "{error}");
                    continue;
                }
            };
            let before = weights(&session);
            let summary = block_on(session.run()).unwrap();
            assert_eq!(
                (summary.scores.samples, summary.cost.skipped_steps),
                (24, 0),
                "{}, {name}",
                info.name
            );
            assert_eq!(weights(&session) != before, own("lr"), "{}, {name}", info.name);
        }
    }
}

#[test]
fn a_reader_that_diverges_still_asks_about_its_passage() {
    let result = run_json(
        "--data {fixtures}/language/questions.json --model {fixtures}/encoders/bert-answering --set lr=10 --batch 2 --rounds 6",
    );
    assert_eq!(result["samples"], 72);
}

#[test]
fn predictions_and_the_share_asked_are_by_word() {
    let folder = tempfile::tempdir().unwrap();
    let (result, lines) = run_in(
        folder.path(),
        &format!("--data {{fixtures}}/language/sentences.tsv {TAGGER} --order file --set budget=0.5"),
    );
    let count = |key: &str, wanted: fn(&Value) -> bool| {
        lines.iter().flat_map(|line| line[key].as_array().unwrap()).filter(|value| wanted(value)).count()
    };
    assert_eq!(lines[0]["label"], json!([1, 3, 4, 4, 0, 4]));
    assert_eq!((count("prediction", Value::is_u64), count("confidence", Value::is_f64)), (63, 63));
    assert_eq!((count("asked", |asked| asked == true), &result["asked"]), (31, &json!(31.0 / 63.0)));
    assert_eq!(
        (&result["task"], &result["config"]["method"]),
        (&json!("token-classification"), &json!("uitta"))
    );
    assert_eq!(result["error"].as_f64().unwrap(), 1.0 - result["metrics"]["f1"].as_f64().unwrap());
}

#[test]
fn languages_are_domains_of_their_own_sizes_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("d/test-de.tsv"), &sample("sentences.tsv"));
    write(folder.path().join("d/test-zh.tsv"), "北\tB-LOC\n\n京\tO\n\n大\tO\n".as_bytes());
    write(folder.path().join("d/test-hi.tsv"), b"a\tO\n");
    write(folder.path().join("d/train-en.tsv"), b"broken");
    let run = |more: &str| {
        run_in(
            folder.path(),
            &format!("--data d {TAGGER} --method tent --set lr=0.1 --limit 5 --batch 2 {more}"),
        )
    };

    let (all, lines) = run("--order file");
    assert_eq!(
        (names(&all), &all["config"]["domains"]),
        (vec!["de", "hi", "zh"], &json!(["de", "hi", "zh"]))
    );
    assert_eq!(
        lines.iter().map(|line| line["index"].clone()).collect::<Value>(),
        json!([0, 1, 2, 3, 4, 0, 0, 1, 2])
    );
    assert_eq!(names(&run("--domains zh,de --shift clean,ocr:1").0), ["zh", "zh ocr:1", "de", "de ocr:1"]);
    assert_eq!(names(&run("--domains hi --shift all").0).len(), 4);
    assert_eq!(run("--scenario mixed --rounds 2").0["samples"], 18);
    let orders: std::collections::BTreeSet<String> =
        (0..5).map(|seed| names(&run(&format!("--shuffle-domains --seed {seed}")).0).concat()).collect();
    assert!(orders.len() > 1);

    // With a reset before it, a language scores the same whatever came before.
    let last = |more| run(&format!("--order file {more}")).1.pop().unwrap();
    assert_eq!(last("--scenario independent"), last("--domains zh"));
    assert_ne!(last("--scenario continual"), last("--domains zh"));
}

#[test]
fn data_that_does_not_fit_is_refused_with_the_fix() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("d/test-de.tsv"), &sample("sentences.tsv"));
    write(folder.path().join("test-fr.tsv"), b"Paris\nest\n\nbelle\n");
    write(folder.path().join("org.conll"), b"UN\tB-ORG\n");
    write(folder.path().join("cut.json"), &sample("questions.json")[..900]);
    for (words, expected) in [
        (format!("--data d --domains dee {TAGGER}"), "Did you mean `de`?"),
        (format!("--data d --split dev {TAGGER}"), "unknown split `dev`"),
        (format!("--data d {READER}"), "the model is for question answering, but the data is for tagging"),
        (format!("--data d --shift back_translation {TAGGER}"), "can't run on tagged sentences"),
        (format!("--data test-fr.tsv {TAGGER}"), "test-fr.tsv: line 1: a word with no tag"),
        (format!("--data org.conll {TAGGER}"), "org.conll: line 1: `B-ORG` is not a class"),
        (format!("--data cut.json {READER}"), "cut.json: line 1, column"),
        (format!("--data panx {TAGGER}"), "has no address to download it from"),
    ] {
        let mut command = driftwise(&format!("run {words}"));
        let message = refusal_of(
            command.current_dir(&folder).env("DRIFTWISE_CACHE", folder.path()).env_remove("DRIFTWISE_DATA"),
        );
        assert!(message.contains(expected), "{words}: {message}");
    }
}

#[test]
fn xquad_is_fetched_language_by_language_and_mlqa_is_scored_by_its_own_rules() {
    let folder = tempfile::tempdir().unwrap();
    let context = "中国的首都是北京长江是最长的河";
    let qas = json!([{ "question": "哪条河？", "answers": [{ "text": context, "answer_start": 0 }] }]);
    let questions =
        json!({ "data": [{ "paragraphs": [{ "context": context, "qas": qas }] }] }).to_string().into_bytes();
    write(folder.path().join("mlqa/MLQA_V1/test/test-context-zh-question-zh.json"), &questions);
    write(folder.path().join("mlqa/MLQA_V1/test/test-context-zh-question-en.json"), b"broken");
    let mirror = serve(move |request| {
        assert!(request[0].starts_with("GET /xquad."));
        ("200 OK".into(), questions.clone())
    });
    let [xquad, mlqa] = ["xquad", "mlqa"].map(|data| {
        let mut command =
            driftwise(&format!("run --json --data {data} --domains zh --method source {READER}"));
        json_of(
            command
                .env("DRIFTWISE_MIRROR", &mirror)
                .env("DRIFTWISE_CACHE", folder.path())
                .env_remove("DRIFTWISE_DATA"),
        )
    });
    assert_eq!(fs::read_dir(folder.path().join("xquad")).unwrap().count(), 11);
    assert_eq!((&xquad["task"], &mlqa["config"]["split"]), (&json!("question-answering"), &json!("test")));
    // MLQA gives credit for each Chinese character.
    assert!(mlqa["metrics"]["f1"].as_f64() > xquad["metrics"]["f1"].as_f64());
}

#[test]
fn late_answers_about_a_start_and_an_end_teach_the_model_that_span() {
    let run = json!({
        "user": "terminal", "order": "file", "batch": 1, "limit": 1, "rounds": 2, "shifts": ["clean"],
        "settings": { "k": 5, "lr": 0.02, "steps": 30 },
    });
    let (model, data) = model_and_data("bert-answering", &Compute::cpu());
    let mut session = Session::new(model, data.slice(11..12).unwrap(), config(run)).unwrap();
    let events = predict(&mut session).1;
    let mut send = |command| block_on(session.handle(command)).unwrap();
    send(Command::Update);
    let questions: Vec<_> = events
        .into_iter()
        .filter_map(|event| if let Event::Asked(one) = event { Some(one) } else { None })
        .collect();
    let [Some(Focus::Start(starts)), Some(Focus::End(ends))] = [0, 1].map(|side| &questions[side].focus)
    else {
        panic!()
    };
    // The earliest other start and the latest other end.
    let first = (1..5).min_by_key(|place| starts[*place].start).unwrap();
    let last = (1..5).max_by_key(|place| ends[*place].end).unwrap();
    for (question, place) in questions.iter().zip([first, last]) {
        send(Command::Answer { query: question.id, reply: Reply::No });
        send(Command::Answer { query: question.id, reply: Reply::Pick(question.candidates[place - 1]) });
    }
    send(Command::Update);
    let Some(Detail::Answer { span, .. }) = predict(&mut session).0.remove(0).detail else { panic!() };
    assert_eq!((span.start, span.end), (starts[first].start, ends[last].end));
}

#[test]
fn the_terminal_shows_a_word_in_its_sentence_and_an_answer_in_its_passage() {
    for (words, shown) in [
        (
            format!("sentences.tsv {TAGGER}"),
            ["[[Ada]] Byron lived in London .", "Is the marked word \"", "Ada [[Byron]] lived"],
        ),
        (
            format!("questions.json {READER}"),
            ["Question: What took the mill?", "Where does it start? [1] “", "Does the answer END"],
        ),
    ] {
        let mut command = driftwise(&format!(
            "run --json --user terminal --order file --limit 1 --data {{fixtures}}/language/{words}"
        ));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(b"n\n1\ny\n").unwrap();
        let output = child.wait_with_output().unwrap();
        let screen = String::from_utf8(output.stderr).unwrap();
        assert!(shown.iter().all(|text| screen.contains(text)), "{screen}");
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["answers"]["person"], 2);
    }
}

#[test]
fn a_cut_skips_the_lower_layers_work_and_leaves_their_weights() {
    let run = |settings: Value| {
        let mut session = session(
            "xlm-tagging",
            &Compute::cpu(),
            json!({ "settings": settings, "batch": 4, "source": false }),
        );
        let (before, flops) =
            (block_on(session.adapted_weights()).unwrap(), driftwise_engine::kernel::flops());
        let summary = block_on(session.run()).unwrap();
        let after = block_on(session.adapted_weights()).unwrap();
        let moved = after
            .tensors
            .into_iter()
            .filter(|(name, array)| before.tensors[name] != *array)
            .map(|(name, _)| name);
        (moved.collect::<Vec<_>>(), driftwise_engine::kernel::flops() - flops, summary)
    };
    let [whole, half, top] = [(0, 1), (1, 1), (1, 2)]
        .map(|(cut, layer)| run(json!({ "lr": 0.01, "steps": 5, "cut": cut, "cut_layer": layer })));
    assert!(whole.0.iter().any(|name| name.contains("word_embeddings")));
    assert!(
        half.0.iter().all(|name| name.starts_with("encoder.layer.1.") || name.starts_with("classifier"))
            && half.0.len() > 10
    );
    assert_eq!(top.0, ["classifier.bias", "classifier.weight"]);
    // A whole backward pass is twice a forward one.
    assert!(half.1 < 0.7 * whole.1 && top.1 < 0.4 * whole.1);
    assert!(half.2.notes.concat().contains(
        "15 of 15 backward passes were cut above layer 1 of 2. By the paper's q = p·N/L, that saves 50%"
    ));
    assert!(run(json!({ "params": "norm", "cut": 1 })).0.is_empty());
}

#[test]
#[ignore = "XLM-R base"]
fn slow_with_data_the_shipped_adapters_run_by_name_and_have_learned_their_tasks() {
    for (data, least) in [("panx", 0.6), ("udpos", 0.9), ("xquad", 0.5)] {
        let result = run_json(&format!("--data {data} --domains en --method source --no-source --limit 48"));
        assert!(1.0 - result["error"].as_f64().unwrap() >= least, "{data}: {}", result["metrics"]);
    }
}
