//! `driftwise speed` and `driftwise doctor` work. How fast anything is, is for the benchmark to say.

use std::env;

use driftwise_engine::{Compute, Precision};

use crate::support::*;

#[test]
fn the_doctor_passes_the_cpu() {
    let report = stdout_of(&mut driftwise("doctor --device cpu"));
    assert_eq!(
        report.lines().filter(|line| line.starts_with("ok")).count(),
        5 * Compute::cpu().precisions().len(),
        "{report}"
    );
}

#[test]
fn bf16_is_named_in_results_and_stays_near_float32_or_is_refused() {
    let words = "--method tent --shift fog --limit 600";
    if !Compute::cpu().precisions().contains(&Precision::Bf16) {
        let refusal = refusal_of(&mut driftwise(&format!("run --device cpu {words} --precision bf16")));
        return assert!(refusal.contains("cpu has no products in bf16"), "{refusal}");
    }
    let folder = tempfile::tempdir().unwrap();
    let snapshot = folder.path().join("half.snapshot").display().to_string();
    let [exact, half] = [String::new(), format!("--precision bf16 --save {snapshot}")]
        .map(|more| run_json(&format!("{words} {more}")));
    assert_eq!([&exact["device"], &half["device"]], ["cpu", "cpu in bf16"]);
    assert_eq!(half["config"]["precision"], "bf16");
    let gap = (exact["error"].as_f64().unwrap() - half["error"].as_f64().unwrap()).abs();
    assert!(gap < 0.02 && exact["metrics"] != half["metrics"], "{exact} {half}");
    // Like the device, the precision belongs to the machine and not to what was learned.
    let later = run_json(&format!("--resume {snapshot} --shift contrast"));
    assert!(later["device"] == "cpu" && later["config"].get("precision").is_none(), "{later}");
}

#[test]
#[cfg(not(feature = "cuda"))]
fn the_doctor_tells_what_is_here_even_if_the_device_can_not_be_opened() {
    let output = driftwise("doctor --device cuda").output().unwrap();
    let [told, fault] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(told.contains("Data here: ") && fault.contains("--features cuda"), "{told}{fault}");
}

#[test]
#[ignore = "minutes on a software GPU"]
fn the_doctor_passes_the_gpu() {
    assert!(stdout_of(&mut driftwise("doctor --device gpu")).contains("Checking gpu"));
}

#[test]
fn the_benchmark_runs_from_the_binary_alone_and_counts_the_arithmetic() {
    let mut command = driftwise(
        "speed --json --device cpu --precision float32 --alone --work tent-resnet20 --batches 1 --repeats 1",
    );
    let result = json_of(command.env_clear());
    let run = &result["works"][0]["driftwise"][0];
    let an_image = run["flops"].as_f64().unwrap() * run["seconds"].as_f64().unwrap() / 200.0;
    // He et al. give 40.55 million multiply-adds. Each is two operations, forward and back.
    assert!((an_image / 4.0 / 40.55e6 - 1.0).abs() < 0.01, "{an_image}");
}

#[test]
#[cfg(unix)]
fn ctrl_c_reports_the_works_that_are_timed() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;
    let words = "speed --json --device cpu --precision float32 --alone --work tent-resnet20,uitta-resnet20 --batches 1 --repeats 3";
    let mut child = driftwise(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("uitta-resnet20")));
    let result: serde_json::Value = serde_json::from_str(&crate::bench::interrupt(child)).unwrap();
    let [only] = result["works"].as_array().unwrap().as_slice() else { panic!("{result}") };
    assert_eq!(only["driftwise"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "needs PyTorch"]
fn the_benchmarks_pytorch_side_does_the_same_work() {
    let mut command = driftwise(
        "speed --json --device cpu --work uitta-resnet20,tent-distilbert,source-resnet20 --batches 1 --repeats 1 --python",
    );
    let result = json_of(command.arg(env::var("DRIFTWISE_PYTHON").unwrap_or_else(|_| "python3".into())));
    for work in [0, 1, 2] {
        assert!(result["works"][work]["difference"].as_f64().unwrap() < 1e-3, "{result}");
    }
    assert!(
        result["works"][2]["pytorch"].as_array().unwrap().iter().any(|run| run["mode"] == "onnx"),
        "{result}"
    );
}
