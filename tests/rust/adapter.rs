//! The adapter as a program uses it, with no stream and no labels.

use driftwise_engine::{
    Adapter, Annotation, Compute, Detail, Input, Outcome, Predictions, Query, Reply, Target,
};
use pollster::block_on;
use serde_json::{Value, json};

use crate::support::*;

const IMAGE: &str = "tiny-resnet";

fn adapter(model: &str, run: Value) -> Adapter {
    Adapter::new(model_and_data(model, &Compute::cpu()).0, config(run)).unwrap()
}

fn inputs(model: &str, rows: std::ops::Range<usize>) -> Vec<Input> {
    let (_, data) = model_and_data(model, &Compute::cpu());
    rows.map(|row| data.sample(row).unwrap().input).collect()
}

fn probabilities_of(predictions: &Predictions) -> Vec<f32> {
    predictions.items.iter().flat_map(|item| item.probabilities.concat()).collect()
}

fn annotation(query: &Query, reply: Reply) -> Annotation {
    let Ok(Outcome::Answered(annotation)) = query.apply(reply) else {
        panic!("{reply:?} does not finish a query")
    };
    annotation
}

#[test]
fn it_predicts_and_asks_as_a_session_with_a_person_does() {
    use driftwise_protocol::Command;
    for (name, method) in
        [(IMAGE, "thrift"), (IMAGE, "uitta"), ("tiny-distilbert", "thrift"), ("bert-tagging", "uitta")]
    {
        let settings = json!({ "budget": 0.5, "lr": 0.02, "guard": 0.3 });
        let run = json!({ "method": method, "settings": settings, "user": "terminal", "order": "file", "batch": 4, "limit": 12, "shifts": ["clean"] });
        let mut session = session(name, &Compute::cpu(), run);
        let (mut adapter, mut asked) = (adapter(name, json!(session.config())), 0);
        for start in [0, 4, 8] {
            let (items, events) = predict(&mut session);
            let predictions = block_on(adapter.predict(inputs(name, start..start + 4))).unwrap();
            assert_eq!(probabilities_of(&predictions), probabilities(&items), "{name}, {method}");
            assert_eq!(predictions.queries, questions(events), "{name}, {method}");
            let pick = |query: &Query| Reply::Pick(query.candidates[0]);
            predictions.queries.iter().for_each(|query| {
                drop(send(&mut session, Command::Answer { query: query.id, reply: pick(query) }))
            });
            block_on(
                adapter
                    .update(predictions.queries.iter().map(|query| annotation(query, pick(query))).collect()),
            )
            .unwrap();
            asked += predictions.queries.len();
        }
        assert!(asked > 0);
    }
}

#[test]
fn a_label_that_nobody_asked_for_raises_its_class() {
    for (name, method) in [
        (IMAGE, "thrift"),
        (IMAGE, "uitta"),
        (IMAGE, "bitta"),
        (IMAGE, "calibrate"),
        (IMAGE, "simatta"),
        (IMAGE, "eatta"),
        ("tiny-distilbert", "uitta"),
        ("bert-tagging", "uitta"),
    ] {
        let batch = inputs(name, 0..4);
        let [told, untold] = [true, false].map(|is_told| {
            let settings = match method {
                "calibrate" => json!({}),
                "eatta" => json!({ "lr": 0.01 }),
                _ => json!({ "lr": 0.01, "steps": 10 }),
            };
            let mut adapter = adapter(name, json!({ "method": method, "settings": settings }));
            let first = block_on(adapter.predict(batch.clone())).unwrap();
            let row = &first.items[0].probabilities[0];
            let mut classes: Vec<usize> = (0..row.len()).collect();
            classes.sort_by(|a, b| row[*b].total_cmp(&row[*a]));
            let second = classes[1];
            let label = Annotation::volunteered(batch[0].clone(), Target::Class(second));
            block_on(adapter.update(if is_told { vec![label] } else { Vec::new() })).unwrap();
            // BiTTA learns from a late label with the next batch.
            block_on(adapter.predict(batch.clone())).unwrap();
            block_on(adapter.predict(batch.clone())).unwrap().items[0].probabilities[0][second]
        });
        assert!(told > untold, "{name}, {method}: {told}, {untold}");
    }
}

#[test]
fn every_method_takes_any_annotation_at_any_time() {
    let batch = inputs(IMAGE, 0..4);
    for method in driftwise_engine::catalog().methods.iter().filter(|method| method.name != "ln") {
        let settings = if method.needs_clean_data { json!({ "clean_samples": 4 }) } else { json!({}) };
        let clean = model_and_data(IMAGE, &Compute::cpu()).1;
        let mut adapter = adapter(IMAGE, json!({ "method": method.name, "settings": settings }))
            .with_clean_data(clean)
            .unwrap();
        let targets = [
            Target::Class(3),
            Target::NotIn(vec![0, 1]),
            Target::NotIn(Vec::new()),
            Target::NotIn((0..10).collect()),
        ];
        for _ in 0..2 {
            let labels =
                targets.iter().map(|target| Annotation::volunteered(batch[1].clone(), target.clone()));
            for label in labels {
                // A partial label that rules out nothing, or everything, is refused.
                let is_sound = (1..10).contains(&label.target.classes().len());
                assert_eq!(block_on(adapter.update(vec![label])).is_ok(), is_sound, "{}", method.name);
            }
            let predictions = block_on(adapter.predict(batch.clone())).unwrap();
            assert!(
                probabilities_of(&predictions).iter().all(|probability| probability.is_finite()),
                "{}",
                method.name
            );
        }
        assert_eq!(adapter.cost().skipped_steps, 0, "{}", method.name);
    }
}

#[test]
fn a_refused_call_changes_nothing() {
    let (mut adapter, batch) = (adapter(IMAGE, json!({ "method": "uitta" })), inputs(IMAGE, 0..4));
    block_on(adapter.predict(batch.clone())).unwrap();
    let before = block_on(adapter.snapshot()).unwrap();
    let sound = Annotation::volunteered(batch[0].clone(), Target::Class(1));
    let mut second_word = sound.clone();
    second_word.decision = 1;
    for (unsound, why) in [
        (Annotation::volunteered(batch[0].clone(), Target::Class(10)), "no class 10"),
        (Annotation::volunteered(Input::Text("fog".into()), Target::Class(0)), "image"),
        (second_word, "no decision 1"),
    ] {
        let refusal = block_on(adapter.update(vec![sound.clone(), unsound])).unwrap_err().to_string();
        assert!(refusal.contains(why), "{refusal}");
    }
    assert!(
        block_on(adapter.predict(Vec::new())).is_err()
            && block_on(adapter.predict(vec![Input::Text("fog".into())])).is_err()
    );
    assert!(block_on(adapter.snapshot()).unwrap() == before);
}

#[test]
fn eata_with_no_clean_data_is_refused_and_runs_once_it_has_some() {
    let (mut eata, batch) = (
        adapter(IMAGE, json!({ "method": "eata", "settings": { "clean_samples": 4 } })),
        inputs(IMAGE, 0..4),
    );
    assert!(block_on(eata.predict(batch.clone())).unwrap_err().to_string().contains("with_clean_data"));
    let mut eata = eata.with_clean_data(model_and_data(IMAGE, &Compute::cpu()).1).unwrap();
    assert_eq!((block_on(eata.predict(batch)).unwrap().items.len(), eata.position()), (4, 4));
}

#[test]
fn a_resumed_adapter_learns_from_a_query_that_the_first_one_made() {
    for name in [IMAGE, "bert-answering"] {
        let mut first = adapter(name, json!({ "method": "uitta", "settings": { "lr": 0.05 } }));
        let queries = block_on(first.predict(inputs(name, 0..2))).unwrap().queries;
        block_on(first.predict(inputs(name, 2..4))).unwrap();
        let snapshot = block_on(first.snapshot()).unwrap();
        let resume = || Adapter::resume(model_and_data(name, &Compute::cpu()).0, &snapshot).unwrap();
        let [straight, resumed, untold] =
            [(first, 1), (resume(), 1), (resume(), 0)].map(|(mut adapter, answers)| {
                let answer = |query: &Query| annotation(query, Reply::Pick(query.candidates[0]));
                block_on(adapter.update(queries.iter().take(answers).map(answer).collect())).unwrap();
                let predictions = block_on(adapter.predict(inputs(name, 4..6))).unwrap();
                assert_eq!(matches!(predictions.items[0].detail, Some(Detail::Answer { .. })), name != IMAGE);
                probabilities_of(&predictions)
            });
        assert!(straight == resumed && straight != untold, "{name}");
    }
}
