//! The guard, around methods that know nothing of it.

use driftwise_engine::{AlertKind, Compute};
use driftwise_protocol::Event;
use serde_json::json;

use crate::support::*;

const RUINOUS: &str = "--data starter-images --method tent --set lr=1 --batch 50 --limit 800";

#[test]
fn a_collapsing_method_is_replaced_by_the_frozen_model_and_the_run_says_so() {
    let (bare, guarded) = (run_json(RUINOUS), run_json(&format!("{RUINOUS} --set guard=0.2")));
    let [bare_error, error] = [&bare, &guarded].map(|result| result["error"].as_f64().unwrap());
    assert!(bare["guard"].is_null() && bare_error > 0.7 && error < 0.25, "{bare_error}, {error}");
    assert!(guarded["asked"].as_f64().unwrap() <= 0.2);

    let guard = &guarded["guard"];
    assert_eq!(guard["alerts"][0]["kind"], "fell_back");
    assert_eq!(guard["frozen_samples"], 800 - guard["alerts"][0]["position"].as_u64().unwrap());
    let bound = |model: &str, end: &str| guard["accuracies"][model][end].as_f64().unwrap();
    assert!(bound("adapted", "high") < bound("frozen", "low"));

    let output = driftwise(&format!("run --device cpu {RUINOUS} --set guard=0.2")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("the frozen model takes over"));
    assert!(String::from_utf8_lossy(&output.stdout).contains("Fallbacks: 1, in which Source predicted"));
}

#[test]
fn a_method_that_learns_from_what_it_kept_in_predicting_survives_a_fallback() {
    let result =
        run_json(&format!("{} --set guard=0.2", RUINOUS.replace("tent", "cotta --set augmentations=1")));
    assert_eq!(result["guard"]["alerts"][0]["kind"], "fell_back");
    assert_eq!(result["samples"], 800);
}

#[test]
fn checks_of_every_item_give_the_true_accuracies_and_teach_the_method_nothing() {
    let run = "--method tent --shift fog:2 --batch 50 --limit 200";
    let (bare, checked) = (run_json(run), run_json(&format!("{run} --set guard=1")));
    assert_eq!(bare["metrics"], checked["metrics"]);
    let found = &checked["guard"]["accuracies"];
    // The first item pays for the first check.
    assert_eq!(found["checks"], 199);
    for (model, scores) in [("adapted", &checked), ("frozen", &checked["source"])] {
        let truth = scores["metrics"]["accuracy"].as_f64().unwrap();
        assert!((found[model]["estimate"].as_f64().unwrap() - truth).abs() <= 1.0 / 199.0, "{model}");
    }
}

#[test]
fn a_new_shift_raises_a_drift_event_with_no_answers() {
    let settings = json!({ "budget": 0, "views": 1, "steps": 0 });
    let run = json!({ "settings": settings, "shifts": ["clean", "fog:3"], "batch": 100, "limit": 400 });
    let mut session = session("starter-resnet", &Compute::cpu(), run);
    let alerts: Vec<_> = (0..8)
        .flat_map(|_| predict(&mut session).1)
        .filter_map(
            |event| if let Event::Alert(alert) = event { Some((alert.position, alert.kind)) } else { None },
        )
        .collect();
    assert_eq!(alerts, [(500, AlertKind::Drift)]);
}
