//! The user's own terms: `--classes`, scores by class, and thresholds.

use serde_json::{Value, json};

use crate::support::*;

const KEPT: [usize; 3] = [0, 2, 6];
const CLOTHES: &str =
    "--data starter-images --limit 300 --label-map 1=none,3=none,4=none,5=none,7=none,8=none,9=none";

#[test]
fn a_limited_model_has_the_whole_ones_odds_and_so_has_its_export() {
    let work = Work::with(&[]);
    let whole = probabilities_of(&format!("{CLOTHES} --method source"), &work.0);
    let renormalised =
        |row: &[f32]| KEPT.map(|class| row[class] / KEPT.iter().map(|own| row[*own]).sum::<f32>());
    let expected: Vec<f32> = whole.chunks(10).flat_map(renormalised).collect();
    for classes in ["data", "shirt,0,Pullover"] {
        let limited = probabilities_of(&format!("{CLOTHES} --method source --classes {classes}"), &work.0);
        assert!(largest_difference(&limited, &expected) < 1e-4, "{classes}");
    }

    work.run(&format!("{CLOTHES} --method source --save whole"));
    work.run(&format!("{CLOTHES} --method source --classes data --save limited"));
    write(work.path("photo.png"), &std::fs::read(fixture("saved/photo.png")).unwrap());
    let on_photo =
        |model: &str| probabilities_of(&format!("--data photo.png --method source --model {model}"), &work.0);
    for (place, export) in ["whole --classes data", "whole --classes 0,2,6", "limited"].iter().enumerate() {
        work.ok(&format!("export {export} --out out{place}"));
        assert!(
            largest_difference(&on_photo(&format!("out{place}")), &renormalised(&on_photo("starter-resnet")))
                < 1e-4
        );
    }
    work.refuses("export limited --classes 0,1 --out other", "has no class");
    work.refuses("run --resume whole --classes data", "other classes");
    work.refuses("run --data starter-images --classes 0,2", "which --classes leaves out");
    work.refuses("run --data starter-images --classes hat,0", "`hat` is not a class");
    work.refuses("serve --port 0 --model starter-resnet --classes data", "name the classes");
}

#[test]
fn every_method_and_the_frozen_model_beside_it_keep_to_the_classes() {
    let work = Work::with(&[]);
    let flags =
        format!("{CLOTHES} --classes data --shift fog:3 --limit 40 --batch 20").replace("--limit 300", "");
    for method in driftwise_engine::catalog().methods.iter().filter(|method| method.name != "ln") {
        let clean = if method.needs_clean_data { "--set clean_samples=20" } else { "" };
        let result = work.run(&format!("{flags} --method {} {clean}", method.name));
        for scores in [&result, &result["source"]] {
            assert!(scores["by_class"].as_array().unwrap().iter().all(|own| own["class"].as_u64() < Some(3)));
        }
        assert_eq!(result["cost"]["skipped_steps"], 0, "{}", method.name);
    }
}

/// Each line's label, prediction and probability of class 1.
fn lines(work: &Work, flags: &str) -> (Value, Vec<(u64, u64, f64)>) {
    let result = work
        .run(&format!("--model TEXT --data starter-comments --predictions p.jsonl --probabilities {flags}"));
    let line = |own: &Value| {
        (
            own["label"].as_u64().unwrap(),
            own["prediction"].as_u64().unwrap(),
            own["probabilities"][1].as_f64().unwrap(),
        )
    };
    (result, json_lines(&work.path("p.jsonl")).iter().map(line).collect())
}

#[test]
fn a_target_gives_a_threshold_that_meets_it_in_a_run_and_in_an_export() {
    let work = Work::with(&[]);
    let (result, plain) = lines(&work, "--method source --target-recall 0.6");
    let point = &result["operating_point"];
    let threshold = point["threshold"].as_f64().unwrap();
    let (result, moved) = lines(&work, &format!("--method source --threshold {threshold} --save run"));
    assert!(
        moved.iter().zip(&plain).all(|(own, plain)| own.2 == plain.2 && (own.1 == 1) == (own.2 >= threshold))
    );
    assert!(moved != plain);

    let count =
        |label, prediction| moved.iter().filter(|own| (own.0, own.1) == (label, prediction)).count() as f64;
    let (precision, recall) =
        (count(1, 1) / (count(1, 1) + count(0, 1)), count(1, 1) / (count(1, 1) + count(1, 0)));
    for toxic in [&result["by_class"][1], &result["source"]["by_class"][1], point] {
        assert_eq!([&toxic["precision"], &toxic["recall"]], [precision, recall]);
    }
    assert!(recall >= 0.6 && result["by_class"][0]["predicted_as"][1] == json!([1, count(0, 1) as u64]));

    let (_, other_way) =
        lines(&work, &format!("--method source --positive 0 --threshold {}", 1.0 - threshold));
    assert_eq!(other_way, moved);
    work.ok("export run --out out");
    assert_eq!(work.run("--model out --data starter-comments --method source")["error"], result["error"]);
    work.refuses("run --threshold 0.3", "two classes");
}

#[test]
fn a_simulated_user_can_answer_a_question_about_the_less_likely_class() {
    let work = Work::with(&[]);
    let flags = "--set budget=0.5 --set guard=0.5 --set respell=false --set balance=never --threshold 0.02";
    let (result, _) = lines(&work, flags);
    // The threshold starts by calling everything toxic, and only full answers of "not toxic" undo that.
    let frozen = result["guard"]["accuracies"]["frozen"]["estimate"].as_f64().unwrap();
    assert!((frozen - result["source"]["metrics"]["accuracy"].as_f64().unwrap()).abs() < 0.15, "{result}");
    assert!(result["source"]["metrics"]["predicted_positive"].as_f64() > Some(0.9));
}
