//! The crate as other programs use it: its examples, and a method from outside.

use std::path::Path;
use std::process::Command;

use driftwise_engine::extend::burn::tensor::Tensor;
use driftwise_engine::extend::burn::tensor::activation::log_softmax;
use driftwise_engine::extend::{Method, Step, register};
use driftwise_engine::{Compute, Session};
use pollster::block_on;
use serde_json::json;

use crate::support::*;

/// `cargo test` builds the examples beside the binary.
fn example(name: &str) -> Command {
    Command::new(Path::new(env!("CARGO_BIN_EXE_driftwise")).with_file_name("examples").join(name))
}

#[test]
fn the_examples_run() {
    let printed = stdout_of(example("adapt").arg(in_repository("native/starter")));
    let errors: Vec<f64> = printed.split(['(', ')']).filter_map(|part| part.parse().ok()).collect();
    assert!(errors[0] < errors[1] - 0.1, "{printed}");
    let arguments =
        [fixture("encoders/bert-classification").into(), in_repository("native/starter/comments.csv")];
    assert!(stdout_of(example("own_method").args(arguments)).ends_with("after 50 steps\n"));

    let (model, lines) = (fixture("encoders/bert-classification"), tempfile::NamedTempFile::new().unwrap());
    let class = &model_and_data("bert-classification", &Compute::cpu()).0.classes().to_vec()[0];
    std::fs::write(&lines, format!("{class}\n").repeat(100)).unwrap();
    let printed = stdout_of(example("predict_and_update").arg(model).stdin(lines.reopen().unwrap()));
    assert!(printed.contains(&format!("It learns that this is {class}.")), "{printed}");
}

/// Asks about everything, and learns from the answers alone.
#[derive(serde::Deserialize)]
struct Greedy {}

impl Method for Greedy {
    type State = ();

    const NAME: &str = "greedy";
    const SUMMARY: &str = "For a test.";
    const ASKS: bool = true;

    fn ask(&self, _: &mut (), probabilities: &[Vec<f32>]) -> Vec<usize> {
        (0..probabilities.len()).collect()
    }

    fn loss(&self, _: &mut (), step: &Step) -> Option<Tensor<1>> {
        let of = |(row, class): &(usize, usize)| {
            -log_softmax(step.logits.clone(), 1).narrow(0, *row, 1).narrow(1, *class, 1).sum()
        };
        step.answers.iter().map(of).reduce(|a, b| a + b)
    }
}

/// The table of methods is the whole process's, and other tests go through it. So this one runs in a process of its own.
#[test]
fn an_outside_method_keeps_to_its_budget_and_resumes() {
    if std::env::var_os("DRIFTWISE_TEST_ALONE").is_none() {
        let mut alone = Command::new(std::env::current_exe().unwrap());
        alone
            .args(["--exact", "library::an_outside_method_keeps_to_its_budget_and_resumes"])
            .env("DRIFTWISE_TEST_ALONE", "1");
        return assert!(stdout_of(&mut alone).contains("1 passed"));
    }
    register::<Greedy>().unwrap();
    assert!(register::<Greedy>().unwrap_err().to_string().contains("`greedy` is taken"));
    let config = json!({ "method": "greedy", "settings": { "budget": 0.25 }, "limit": 80, "batch": 8 });
    let mut whole = session("tiny-resnet", &Compute::cpu(), config);
    let before = weights(&whole);
    predict(&mut whole);
    let (model, data) = model_and_data("tiny-resnet", &Compute::cpu());
    let mut resumed = Session::resume(model, data, &block_on(whole.snapshot()).unwrap()).unwrap();
    assert_eq!(block_on(whole.run()).unwrap().scores.asked, 0.25);
    block_on(resumed.run()).unwrap();
    assert!(weights(&whole) == weights(&resumed) && weights(&whole) != before);
}
