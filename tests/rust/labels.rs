//! Users' files in every layout, and labels that mean what their owner meant.

use std::fs;

use driftwise_engine::Compute;
use serde_json::{Value, json};

use crate::support::*;

const SENTIMENT: &str = "--model distilbert/distilbert-base-uncased-finetuned-sst-2-english";
const LAYOUTS: &str = "{fixtures}/layouts";

/// Twelve plain reviews, with these labels for a good one and for a bad one.
fn reviews(header: &str, [good, bad]: [&str; 2]) -> String {
    let rows = ["book", "meal", "hotel", "film", "show", "trip"]
        .map(|thing| format!("what a wonderful {thing},{good}\nwhat a terrible {thing},{bad}\n"));
    format!("text,{header}\n{}", rows.concat())
}

fn notes(result: &Value) -> String {
    result["notes"].to_string()
}

#[test]
fn inverted_labels_stop_every_command_before_it_learns_and_the_advice_mends_them() {
    let work = Work::with(&[("a.csv", &reviews("label", ["0", "1"]))]);
    let model = SENTIMENT.replace("--model ", "");
    write(work.path("s.toml"), format!("data = 'a.csv'\nmodel = '{model}'\nmethod = 'tent'\n").as_bytes());
    for words in [
        format!("run --device cpu {SENTIMENT} --data a.csv --method uitta --save run"),
        format!("run --device cpu {SENTIMENT} --data - --method uitta --save run"),
        format!("compare --device cpu {SENTIMENT} --data a.csv"),
        "bench s.toml --device cpu --out out".into(),
    ] {
        let message = refusal_of(work.command(&words).stdin(fs::File::open(work.path("a.csv")).unwrap()));
        assert!(
            message.contains("--label-map=0=POSITIVE,1=NEGATIVE") && !work.path("run").exists(),
            "{message}"
        );
    }
    let error = |map: &str| {
        work.run(&format!("{SENTIMENT} --data a.csv --method source --label-map={map}"))["error"].take()
    };
    assert_eq!(["0=POSITIVE,1=NEGATIVE", "as-is"].map(error), [0.0, 1.0]);
}

#[test]
fn other_ways_to_number_and_name_two_classes_are_all_right() {
    for (header, labels) in
        [("label", ["2", "1"]), ("label", ["1", "-1"]), ("label,label_text", ["0,pos", "1,neg"])]
    {
        let work = Work::with(&[("a.csv", &reviews(header, labels))]);
        let result = work.run(&format!("{SENTIMENT} --data a.csv --method source --skip-bad"));
        assert_eq!((&result["error"], &result["labelled"]), (&json!(0.0), &json!(12)), "{labels:?}");
        assert!(notes(&result).contains("The labels"), "{labels:?}");
    }
}

#[test]
fn a_score_says_how_many_labels_it_is_over() {
    let work = Work::with(&[("a.csv", "text,label\na,1\nb,NA\nc,-1\nd,0\ne,\n")]);
    let result = work.run("--model TEXT --data a.csv");
    assert_eq!([&result["samples"], &result["labelled"], &result["domains"][0]["labelled"]], [5, 2, 2]);
    let table = work.ok("run --device cpu --model TEXT --data a.csv");
    assert!(table.contains("Labelled") && table.contains("over the 2 of 5 samples"), "{table}");
}

#[test]
fn every_layout_of_a_table_gives_the_same_predictions() {
    let texts = ["what a nice day", "you are a fool", "have a good one", "café idiot"];
    let objects: Vec<Value> = texts
        .iter()
        .zip([0, 1, 0, -1])
        .map(|(text, label)| json!({ "text": text, "label": label }))
        .collect();
    let work = Work::with(&[("array.json", &format!("{:#}", json!(objects)))]);
    write(
        work.path("hub/data/test-00000-of-00001.parquet"),
        &fs::read(fixture("layouts/texts.parquet")).unwrap(),
    );
    write(
        work.path("latin.csv"),
        b"text;label\nwhat a nice day;0\nyou are a fool;1\nhave a good one;0\ncaf\xe9 idiot;\n",
    );
    let predicted = |data: &str| {
        work.run(&format!("--model TEXT --method source --order file --predictions p.jsonl --data {data}"));
        json_lines(&work.path("p.jsonl"))
    };
    let expected = predicted("array.json");
    assert_eq!(
        expected.iter().map(|line| line["label"].as_u64()).collect::<Vec<_>>(),
        [Some(0), Some(1), Some(0), None]
    );
    let own = ["titled.xlsx", "months.xlsx --sheet May", "texts.parquet", "texts", "texts/test"];
    for data in own
        .map(|name| format!("{LAYOUTS}/{name}"))
        .into_iter()
        .chain(["hub", "latin.csv", "latin.csv --encoding latin1"].map(Into::into))
    {
        assert_eq!(predicted(&data), expected, "{data}");
    }
    assert_eq!(work.run(&format!("--model TEXT --data {LAYOUTS}/texts --split train"))["samples"], 2);
    work.refuses("run --data latin.csv --encoding klingon", "unknown encoding `klingon`");
}

#[test]
fn sentences_in_any_scheme_or_layout_score_alike() {
    let work = Work::with(&[
        ("iob2.txt", "Ada B-PER\nByron I-PER\nleft O\n\nin O\nOslo B-LOC\n"),
        ("iob1.txt", "Ada NN I-PER\nByron NN I-PER\nleft VB O\n\nin IN O\nOslo NN I-LOC\n"),
        (
            "iobes.txt",
            "# id 1\tdomain=en\nAda _ _ B-PER\nByron _ _ E-PER\nleft _ _ O\n\nin _ _ O\nOslo _ _ S-LOC\n",
        ),
        ("bilou.txt", "Ada\tB-PERSON\nByron\tL-PERSON\nleft\tO\n\nin\tO\nOslo\tU-LOC\n"),
    ]);
    let scored = |data: &str| {
        let flags =
            "--model {fixtures}/encoders/bert-tagging --method source --order file --predictions p.jsonl";
        let result = work.run(&format!("{flags} --data {data}"));
        (result["metrics"].clone(), result["labelled"].clone(), json_lines(&work.path("p.jsonl")))
    };
    let expected = scored("iob2.txt");
    assert_eq!(expected.1, 2);
    for data in [
        "iob1.txt",
        "iobes.txt",
        "bilou.txt --label-map PERSON=PER",
        "{fixtures}/layouts/sentences.parquet",
        "{fixtures}/layouts/sentences",
    ] {
        assert_eq!(scored(data), expected, "{data}");
    }
}

#[test]
fn an_answer_to_an_unanswerable_question_is_wrong_as_in_squad_2() {
    // With one token in the passage, any model is right about the first.
    let qas = json!([
        { "question": "what?", "answers": [{ "text": "mil", "answer_start": 0 }], "is_impossible": false },
        { "question": "who?", "answers": [], "is_impossible": true },
    ]);
    let file = json!({ "version": "v2.0", "data": [{ "paragraphs": [{ "context": "mil", "qas": qas }] }] });
    let work = Work::with(&[("dev-v2.0.json", &file.to_string())]);
    let model = "--model {fixtures}/encoders/bert-answering";
    let result = work.run(&format!("{model} --data dev-v2.0.json"));
    assert_eq!(
        (&result["metrics"], &result["labelled"]),
        (&json!({ "exact_match": 0.5, "f1": 0.5 }), &json!(2))
    );
    assert_eq!(work.run(&format!("{model} --data {LAYOUTS}/questions.parquet"))["labelled"], 2);
}

#[test]
fn a_table_of_images_is_read_by_its_class_names() {
    let work = Work::with(&[]);
    work.run(&format!("--model {{fixtures}}/saved/vit --method source --data {LAYOUTS}/images --order file --predictions p.jsonl"));
    assert_eq!(
        json_lines(&work.path("p.jsonl")).iter().map(|line| &line["label"]).collect::<Vec<_>>(),
        [2, 1]
    );
}

#[test]
fn folders_in_another_order_than_the_models_classes_are_noticed() {
    let (work, (_, data)) = (Work::with(&[]), model_and_data("starter-resnet", &Compute::cpu()));
    for row in 0..150 {
        let sample = data.sample(row).unwrap();
        let (class, image) = (sample.label.unwrap().class().unwrap(), image_of(sample.input));
        let grey = |x: u32, y: u32| [image.pixels[(28 * y + x) as usize]; 3];
        write(work.path(&format!("photos/{}/{row}.png", (class + 1) % 10)), &png(28, 28, grey));
    }
    let message = refusal_of(&mut work.command("run --model starter-resnet --data photos"));
    let map = message.split("--label-map=").nth(1).unwrap().split(". ").next().unwrap();
    let result = work.run(&format!("--model starter-resnet --data photos --method source --label-map {map}"));
    assert!(result["error"].as_f64().unwrap() < 0.2, "{map}");
}

#[test]
fn training_takes_its_classes_from_the_data_and_leaves_out_what_has_no_label() {
    let work = Work::with(&[(
        "a.csv",
        "Body;Kind\nit broke again today;bug\nhow much is it;sales\nhello there you;NA\n",
    )]);
    work.ok("train adapter --device cpu --data a.csv --label-column kind --base TEXT --out a.safetensors");
    let result = work.run("--model a.safetensors --data a.csv --predictions p.csv --probabilities");
    assert_eq!(result["labelled"], 2);
    assert!(String::from_utf8(work.read("p.csv")).unwrap().contains("p(bug);p(sales)"));
}

#[test]
fn an_image_that_would_come_out_wrong_is_refused_by_its_cause() {
    let work = Work::with(&[("a.avif", "\0\0\0\x18ftypavif\0\0\0\0mif1avif\0\0\0\0"), ("phone/a.HEIC", "")]);
    for name in ["eight", "twelve"] {
        fs::create_dir(work.path(name)).unwrap();
    }
    image::GrayImage::from_fn(28, 28, |x, y| [(x * y / 3) as u8].into())
        .save(work.path("eight/a.png"))
        .unwrap();
    let deep = |x: u32, y: u32| image::Luma([(x * y / 3 * 4095).div_ceil(255) as u16]);
    image::ImageBuffer::from_fn(28, 28, deep).save(work.path("twelve/a.png")).unwrap();
    for (data, expected) in
        [("a.avif", "AVIF format"), ("phone", "HEIC format"), ("twelve", "give --bit-depth 12")]
    {
        work.refuses(&format!("run --model starter-resnet --data {data}"), expected);
    }
    let read = |data: &str| {
        probabilities_of(&format!("--model starter-resnet --method source --data {data}"), &work.0)
    };
    assert_eq!(read("twelve --bit-depth 12"), read("eight"));
}

#[test]
fn an_image_that_ends_a_stream_alone_is_not_normalised_alone() {
    let (model, data) = model_and_data("starter-resnet", &Compute::cpu());
    for method in ["norm", "tent"] {
        let is_right = |first: &usize| {
            let run = config(json!({ "method": method, "batch": 16, "order": "file", "source": false }));
            let mut session =
                driftwise_engine::Session::new(model.clone(), data.slice(*first..first + 17).unwrap(), run)
                    .unwrap();
            play_to_end(&mut session).last().is_some_and(|item| item.label == Some(item.guess.class))
        };
        assert!((0..20).filter(is_right).count() >= 15, "{method}");
    }
}
