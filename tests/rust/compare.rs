//! `driftwise compare`

use serde_json::Value;

use crate::support::*;

#[test]
fn it_names_the_method_that_helps_and_the_one_that_harms() {
    let stream = "--data starter-images --shift fog:5 --limit 400";
    let result =
        json_of(&mut driftwise(&format!("compare --json --device cpu {stream} --methods source,norm")));
    let [source, norm] = [0, 1].map(|place| &result["methods"][place]);
    assert_eq!(
        (&result["best"], &source["verdict"], &source["gain"]),
        (&"norm".into(), &"unclear".into(), &0.0.into())
    );
    let alone = run_json(&format!("{stream} --method norm"));
    let gain = alone["source"]["error"].as_f64().unwrap() - alone["error"].as_f64().unwrap();
    assert!((norm["gain"].as_f64().unwrap() - gain).abs() < 1e-9);

    let harmful = "compare --device cpu --data starter-images --limit 400 --batch 20 --methods tent:lr=1";
    let result = json_of(driftwise(harmful).arg("--json"));
    assert_eq!((&result["best"], &result["methods"][0]["verdict"]), (&Value::Null, &"harms".into()));
    assert!(stdout_of(&mut driftwise(harmful)).contains("No method clearly helps"));
}

#[test]
fn every_one_of_a_few_labels_is_used() {
    let work = tempfile::tempdir().unwrap();
    let row =
        |place: usize| format!("fool {place},{}\n", if place.is_multiple_of(100) { "toxic" } else { "" });
    std::fs::write(
        work.path().join("few.csv"),
        format!("text,label\n{}", (0..5000).map(row).collect::<String>()),
    )
    .unwrap();
    let words = format!(
        "compare --json --device cpu --model {TINY_TEXT} --data few.csv --methods source --limit 120"
    );
    let result = json_of(driftwise(&words).current_dir(&work));
    assert_eq!((&result["labelled"], &result["methods"][0]["result"]["samples"]), (&50.into(), &120.into()));
}

#[test]
fn lopsided_labels_are_judged_by_balanced_accuracy_and_none_are_refused() {
    let compare = |flags| driftwise(&format!("compare --json --device cpu --model {TINY_TEXT} {flags}"));
    let result = json_of(&mut compare("--data starter-comments"));
    let thrift = &result["methods"][5];
    assert_eq!((&result["metric"], &thrift["name"]), (&"balanced_accuracy".into(), &"thrift".into()));
    assert!(
        (thrift["score"].as_f64().unwrap()
            - thrift["result"]["metrics"]["balanced_accuracy"].as_f64().unwrap())
        .abs()
            < 1e-9
    );

    assert_eq!(thrift["gain_without_answers"].as_f64().unwrap(), result["methods"][2]["gain"]);

    let file = in_repository("native/starter/comments.csv");
    assert!(refusal_of(compare("--label-column none --data").arg(file)).contains("without labels"));
    assert!(
        refusal_of(&mut compare("--data starter-comments --methods tent,tnt"))
            .contains("Did you mean `tent`")
    );
}

#[test]
#[cfg(unix)]
fn ctrl_c_reports_the_methods_that_finished() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;
    // It lasts well past the first line of progress, which names it.
    let slow = "tent:steps=100";
    let stream = "--data starter-images --shift contrast,brightness,pixelate --limit 2000 --batch 20";
    let words = format!("compare --json --device cpu {stream} --methods source,{slow}");
    let mut child = driftwise(&words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().ends_with(slow)));
    let result: Value = serde_json::from_str(&crate::bench::interrupt(child)).unwrap();
    let [only] = result["methods"].as_array().unwrap().as_slice() else { panic!("{result}") };
    assert_eq!(only["name"], "source");
}
