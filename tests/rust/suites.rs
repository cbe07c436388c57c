//! The built-in suites, from their names to their reports.

use crate::bench::Workspace;
use crate::support::{driftwise, json_of, stdout_of};

#[test]
fn smoke_runs_on_the_starter_alone() {
    let workspace = Workspace::with("");
    let mut command = workspace.command("bench smoke --out out --limit 100");
    let headline =
        stdout_of(command.env_remove("DRIFTWISE_DATA").env("DRIFTWISE_CACHE", workspace.path("cache")));
    assert!(
        ["Source", "Norm", "Tent", "UiTTA", "report.html"].iter().all(|word| headline.contains(word)),
        "{headline}"
    );
    assert_eq!((workspace.records("out").len(), workspace.files("out/plots", ".svg").len()), (12, 2));
}

#[test]
#[ignore = "loads XLM-R some hundreds of times"]
fn slow_with_data_every_suite_runs_at_small_scale() {
    let workspace = Workspace::with("");
    for suite in json_of(&mut driftwise("list --json"))["suites"].as_array().unwrap() {
        let name = suite["name"].as_str().unwrap();
        let words = format!("bench {name} --scale small --limit 2 --seeds 1 --jobs 2 --device cpu --out out");
        assert!(stdout_of(&mut workspace.command(&words)).contains("Small scale"), "{name}");
    }
    let report = workspace.text("out/report.md");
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
