//! Each family of encoder and each head, against `transformers`, seqeval and the SQuAD metric.

use std::fs;

use driftwise_data::{Answers, Table};
use driftwise_engine::metric::{Overlap, Scoreboard};
use driftwise_engine::model::byte_pair_tokenizer;
use driftwise_engine::{Compute, Model};
use driftwise_protocol::{Detail, Input, Modality, Task};
use pollster::block_on;
use serde_json::{Value, json};

use crate::support::*;

fn parsed<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

fn assert_scores(found: &Value, expected: &Value, of: &Value) {
    for (name, expected) in expected.as_object().unwrap() {
        let gap = found[name].as_f64().unwrap() - expected.as_f64().unwrap();
        assert!(gap.abs() < 1e-6, "{name} is {}, not {expected}: {of}", found[name]);
    }
}

#[test]
fn every_family_and_head_gives_the_logits_of_transformers() {
    let expected = reference_json("encoders");
    assert_eq!(expected.as_object().unwrap().len(), 8);
    for (name, expected) in expected.as_object().unwrap() {
        let (model, data) = model_and_data(name, &Compute::cpu());
        let inputs: Vec<Input> = (0..12).map(|row| data.sample(row).unwrap().input).collect();
        let mut logits = block_on(model.logits(&inputs)).unwrap().concat();
        logits.retain(|logit| *logit > -1e3);
        let gap = largest_difference(&logits, &parsed::<Vec<f32>>(&expected["logits"]));
        assert!(gap < 1e-3, "{name}: logits differ by {gap}");
    }
}

#[test]
fn answers_are_the_best_span_of_any_window_in_code_points() {
    for name in ["bert-answering", "distilbert-answering", "xlm-answering"] {
        let expected: Vec<[usize; 3]> = parsed(&reference_json("encoders")[name]["answers"]);
        let (_, data) = model_and_data(name, &Compute::cpu());
        let items =
            play_to_end(&mut session(name, &Compute::cpu(), json!({ "method": "source", "order": "file" })));
        assert_eq!(items.len(), expected.len());
        for (item, [_, start, end]) in items.into_iter().zip(expected) {
            let (Some(Detail::Answer { span, .. }), Input::Passage(passage)) =
                (item.detail, data.sample(item.index).unwrap().input)
            else {
                panic!("this is no answer")
            };
            assert_eq!((span.start, span.end), (start, end), "{name}, {}", item.index);
            assert_eq!(span.text, passage.context.chars().take(end).skip(start).collect::<String>());
        }
    }
}

#[test]
fn a_vocabulary_and_its_merges_tokenise_as_their_tokenizer_json_does() {
    let mut files = text_files("roberta-classification");
    let whole: Value = serde_json::from_slice(&files.tokenizer).unwrap();
    let merges: Vec<[String; 2]> = parsed(&whole["model"]["merges"]);
    let merges: String = merges.iter().map(|pair| pair.join(" ") + "\n").collect();
    files.tokenizer =
        byte_pair_tokenizer(&whole["model"]["vocab"].to_string(), &format!("#version: 0.2\n{merges}"))
            .unwrap();
    let [rebuilt, original] = [files, text_files("roberta-classification")].map(|files| {
        Model::encoder(files, &Compute::cpu())
            .unwrap()
            .token_ids(&Input::Text("The river's é 😀".into()))
            .unwrap()
    });
    assert_eq!(rebuilt, original);
}

#[test]
fn a_sentence_longer_than_the_model_reads_still_gets_a_tag_for_every_word() {
    let (model, _) = model_and_data("bert-tagging", &Compute::cpu());
    let mut words: Vec<String> =
        ["river", "\u{200b}", "北京"].into_iter().cycle().take(300).map(Into::into).collect();
    words[7] = "a.".repeat(500);
    let input = Input::Words(words);
    let sequences = model.token_ids(&input).unwrap();
    assert!(sequences.len() > 3 && sequences.iter().all(|ids| ids.len() <= 128));
    assert_eq!(block_on(model.logits(&[input])).unwrap().len(), 300);
}

#[test]
fn span_f1_equals_seqevals() {
    for case in reference_json("scorers")["tagged"].as_array().unwrap() {
        let [predicted, labelled]: [Vec<Vec<String>>; 2] =
            ["predicted", "labelled"].map(|key| parsed(&case[key]));
        let names: Vec<String> =
            labelled.concat().into_iter().collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        let class = |tag: &String| names.iter().position(|name| name == tag).unwrap();
        let mut board = Scoreboard::default();
        board.begin_domain("tags");
        for (predicted, labelled) in predicted.iter().zip(&labelled) {
            let one_hot = |tag: &String| names.iter().map(|name| f32::from(name == tag)).collect();
            let rows: Vec<Vec<f32>> = predicted.iter().map(one_hot).collect();
            board.record_tags(&rows, &labelled.iter().map(class).collect::<Vec<_>>(), &names);
        }
        assert_scores(
            &json!(board.scores(Modality::Text, Task::Tagging).metrics),
            &case["scores"],
            &json!(names),
        );
    }
}

#[test]
fn exact_match_and_f1_equal_squads_and_mlqas() {
    for case in reference_json("scorers")["answered"].as_array().unwrap() {
        let answers = Answers {
            texts: parsed(&case["answers"]),
            spans: Vec::new(),
            mlqa_language: parsed(&case["language"]),
        };
        let Overlap { exact, f1 } = Overlap::of(case["prediction"].as_str().unwrap(), &answers);
        assert_scores(&json!({ "exact_match": f64::from(exact), "f1": f1 }), &case["scores"], case);
    }
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_token_ids_equal_hugging_faces_on_1000_real_comments() {
    let shared = shared_data();
    let model = Model::encoder(text_files("toxicity"), &Compute::cpu()).unwrap();
    let mut table =
        Table::parse(&fs::read(shared.join("civilcomments/all_data_with_identities.csv")).unwrap()).unwrap();
    table.keep_split("val").unwrap();
    let checksum = |text: &str| {
        let mut crc = flate2::Crc::new();
        crc.update(format!("{:?}", model.token_ids(&Input::Text(text.into())).unwrap()[0]).as_bytes());
        crc.sum()
    };
    let found: Vec<u32> = table.texts().take(1000).map(|text| checksum(&text.unwrap())).collect();
    assert_eq!(found, parsed::<Vec<u32>>(&reference_json("token-ids")["checksums"]));
}

#[test]
#[ignore = "two real models on 200 examples each"]
fn slow_with_data_the_hubs_tagger_and_reader_score_what_they_do_in_transformers() {
    let (folder, expected) = (tempfile::tempdir().unwrap(), reference_json("hub-encoders"));
    for (data, model) in
        [("panx", "dslim/bert-base-NER"), ("xquad", "distilbert/distilbert-base-cased-distilled-squad")]
    {
        let (path, expected) = (folder.path().join(data), &expected[data]);
        let result = run_json(&format!(
            "--data {data} --domains en --model {model} --method source --no-source --order file --limit 200 --probabilities --predictions {}",
            path.display()
        ));
        tell(&format!("{model}: {}", result["metrics"]));
        assert_scores(&result["metrics"], &expected["scores"], &json!(model));

        let lines = json_lines(&path);
        let [found, first]: [Vec<Vec<f32>>; 2] = [&lines[0]["probabilities"], &expected["first"]].map(parsed);
        let logs = found.iter().flat_map(|row| row[..first[0].len()].iter().map(|p| p.ln()));
        assert!(largest_difference(&logs.collect::<Vec<_>>(), &first.concat()) < 1e-3, "{model}");
        if data == "xquad" {
            let spans: Value = lines
                .iter()
                .map(|line| json!([line["prediction"]["start"], line["prediction"]["end"]]))
                .collect();
            assert_eq!(spans, expected["spans"]);
        }
    }
}
