//! The corrector, and `driftwise correct` on a table of scores.

use driftwise_engine::model::Checkpoint;
use driftwise_engine::{
    Adapter, Annotation, Compute, Corrector, CorrectorSettings, Outcome, Query, Reply, ScoreKind, Scored,
};
use pollster::block_on;
use serde_json::{Value, json};

use crate::support::*;

const CLASSES: [&str; 2] = ["cat", "dog"];

/// Returns the input of DistilBERT's last layer, which is what thrift takes as features.
fn last_hidden(head: &Checkpoint, features: &[f32]) -> Vec<f32> {
    let [weight, bias] =
        ["weight", "bias"].map(|part| &head.tensors[&format!("pre_classifier.{part}")].values);
    let unit = |(row, bias): (&[f32], f32)| {
        (row.iter().zip(features).map(|(a, b)| a * b).sum::<f32>() + bias).max(0.0)
    };
    weight.chunks(features.len()).zip(bias.iter().copied()).map(unit).collect()
}

#[test]
fn on_a_frozen_models_scores_it_asks_and_predicts_as_thrift_does() {
    let (model, data) = model_and_data("toxicity", &Compute::cpu());
    let settings = json!({ "budget": 0.4, "respell": false, "balance": "never" });
    let mut adapter = Adapter::new(model.clone(), config(json!({ "settings": settings }))).unwrap();
    let mut settings = CorrectorSettings::default();
    settings.budget = Some(0.4);
    let mut corrector = Corrector::new(model.classes().to_vec(), settings).unwrap();
    let head = checkpoint(in_repository("native/starter/toxicity.safetensors"));
    let (kind, mut largest_change) = (ScoreKind::Probabilities, 0.0_f32);
    for start in (0..32).step_by(8) {
        let inputs: Vec<_> = (start..start + 8).map(|row| data.sample(row).unwrap().input).collect();
        let [scores, features] = block_on(model.probabilities_and_features(&inputs)).unwrap();
        let features: Vec<_> = features.iter().map(|row| last_hidden(&head, row)).collect();
        let expected = block_on(adapter.predict(inputs)).unwrap();
        let rows = Scored { scores: &scores.concat(), kind, features: &features.concat() };
        let found = corrector.predict(rows, usize::MAX).unwrap();
        let thrifts: Vec<f32> = expected.items.iter().flat_map(|item| item.probabilities.concat()).collect();
        assert!(largest_difference(&found.probabilities.concat(), &thrifts) < 2e-3, "at {start}");
        largest_change = largest_change.max(largest_difference(&scores.concat(), &thrifts));

        let asked = |queries: &[Query]| Vec::from_iter(queries.iter().map(|query| query.item));
        assert_eq!(asked(&found.queries), asked(&expected.queries));
        let answer = |query: &Query| -> Annotation {
            let Ok(Outcome::Answered(own)) = query.apply(Reply::Pick(query.item % 2)) else { panic!() };
            own
        };
        block_on(adapter.update(expected.queries.iter().map(answer).collect())).unwrap();
        let pick =
            |all: &[Vec<f32>]| Vec::from_iter(asked(&found.queries).iter().flat_map(|row| all[*row].clone()));
        let rows = Scored { scores: &pick(&scores), kind, features: &pick(&features) };
        corrector.update(rows, found.queries.iter().map(answer).collect()).unwrap();
    }
    assert!(largest_change > 0.1);
}

/// Returns a row's probability of a dog, its features and its class. The model takes half of the dogs for cats.
fn animal(row: usize) -> (f32, [f32; 2], usize) {
    let (class, spread) = (row % 2, (row * 37 % 100) as f32 / 100.0);
    (0.1 + 0.2 * class as f32 + 0.38 * spread, [class as f32 + 0.3 * spread, spread], class)
}

fn table(count: usize, is_labelled: bool) -> String {
    let line = |row: usize| {
        let (dog, [first, second], class) = animal(row);
        let label = if is_labelled { CLASSES[class] } else { "" };
        format!("=A{row},{:.4},{dog:.4},{first:.4},{second:.4},{label}\n", 1.0 - dog)
    };
    "name,p_cat,p_dog,f0,f1,label\n".to_owned() + &String::from_iter((0..count).map(line))
}

fn correct(work: &Work, flags: &str) -> Value {
    json_of(&mut work.command(&format!("correct --json {flags}")))
}

fn rows_of(work: &Work, name: &str) -> Vec<Vec<String>> {
    let text = String::from_utf8(work.read(name)).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(str::to_owned).collect()).collect()
}

fn accuracy_in(work: &Work, name: &str) -> f32 {
    let rows = rows_of(work, name);
    rows.iter().enumerate().filter(|(row, cells)| cells[6] == CLASSES[row % 2]).count() as f32
        / rows.len() as f32
}

#[test]
fn a_labelled_table_is_a_trial_within_the_budget() {
    let result = correct(&Work::with(&[("a.csv", &table(1000, true))]), "--data a.csv");
    let frozen = (0..1000).map(animal).filter(|(dog, _, class)| usize::from(*dog > 0.5) == *class).count();
    assert_eq!(result["trial"]["frozen"], frozen as f64 / 1000.0);
    assert!(
        result["trial"]["low"].as_f64().unwrap() > 0.05 && result["learned"].as_u64().unwrap() <= 55,
        "{result}"
    );
}

#[test]
fn the_marked_rows_labels_correct_the_others_and_later_tables() {
    let work = Work::with(&[("a.csv", &table(1000, false))]);
    assert_eq!(correct(&work, "--data a.csv --out b.csv")["changed"], 0);
    let mut filled =
        "name,p_cat,p_dog,f0,f1,label,corrected_prediction,corrected_confidence,ask\n".to_owned();
    for (row, mut cells) in rows_of(&work, "b.csv").into_iter().enumerate() {
        assert_eq!(cells[0], format!("'=A{row}"));
        cells[5] = if cells[8] == "yes" { CLASSES[row % 2].into() } else { String::new() };
        filled += &(cells.join(",") + "\n");
    }
    write(work.path("b.csv"), filled.as_bytes());
    work.refuses("correct --data a.csv --out b.csv", "--force");
    work.refuses("correct --data b.csv --out b.csv --force", "input");

    correct(&work, "--data b.csv --out c.csv --save learned");
    correct(&work, "--data a.csv --out d.csv --resume learned --save learned");
    let [before, after, later] = ["b.csv", "c.csv", "d.csv"].map(|name| accuracy_in(&work, name));
    assert!(before < 0.8 && after > 0.9 && later > 0.9, "{before}, {after}, {later}");
}

#[test]
fn columns_may_be_named_by_numbers() {
    let work = Work::with(&[("a.csv", ",0,1\n0,0.2,0.8\n1,0.6,0.4\n"), ("b.csv", "0,1\n0.2,0.8\n0.6,0.4\n")]);
    for name in ["a.csv", "b.csv"] {
        let result = correct(&work, &format!("--data {name} --scores 0,1"));
        assert_eq!((&result["rows"], &result["classes"]), (&json!(2), &json!(["0", "1"])));
        work.refuses(&format!("correct --data {name}"), "--scores");
    }
}

#[test]
fn a_table_that_is_not_clear_is_refused_with_the_fix() {
    for (text, expected) in [
        ("cat,dog\n0.2,0.8\n", "--scores"),
        ("p_cat,p_dog\n20,80\n", "scale them"),
        ("p_cat,p_dog\n0.2,0.3\n", "--kind"),
        ("p_cat,p_dog\n0.2,0.8\n0.5,n/a\n", "row 2, column `p_dog`"),
        ("p_cat,p_dog,label\n0.2,0.8,fox\n", "`fox`"),
    ] {
        Work::with(&[("a.csv", text)]).refuses("correct --data a.csv", expected);
    }
}
