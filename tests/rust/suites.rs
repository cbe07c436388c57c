//! The built-in suites, from their names to their reports.

use crate::bench::Desk;
use crate::support::{driftwise, json_of, stdout_of};

#[test]
fn smoke_runs_on_the_starter_alone() {
    let desk = Desk::with("");
    let mut command = desk.command("bench smoke --out out --limit 100");
    let headline = stdout_of(command.env_remove("DRIFTWISE_DATA").env("DRIFTWISE_CACHE", desk.path("cache")));
    assert!(
        ["Source", "Norm", "Tent", "UiTTA", "report.html"].iter().all(|word| headline.contains(word)),
        "{headline}"
    );
    assert_eq!((desk.records("out").len(), desk.files("out/plots", ".svg").len()), (12, 2));
}

#[test]
#[ignore = "loads XLM-R some hundreds of times"]
fn slow_with_data_every_suite_runs_at_small_scale() {
    let desk = Desk::with("");
    for suite in json_of(&mut driftwise("list --json"))["suites"].as_array().unwrap() {
        let name = suite["name"].as_str().unwrap();
        let words = format!("bench {name} --scale small --limit 2 --seeds 1 --jobs 2 --device cpu --out out");
        assert!(stdout_of(&mut desk.command(&words)).contains("Small scale"), "{name}");
    }
    let report = desk.text("out/report.md");
    assert!(!report.contains("no result") && !report.contains("mixes runs"));
    for figure in [
        "top-K accuracy by entropy",
        "against the share asked",
        "gain along the stream",
        "against the backward work saved",
        "against the share of spoiled answers",
        "points better than Source",
        "seconds against views",
        "scores by stream",
        "against a moved threshold",
    ] {
        assert!(report.contains(&format!("{figure}](plots/")), "{figure}");
    }
}
