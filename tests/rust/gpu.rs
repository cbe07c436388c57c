//! wgpu against the CPU. On a machine with no GPU, Mesa's lavapipe stands in.

use driftwise_engine::{Compute, DeviceChoice};
use pollster::block_on;
use serde_json::json;

use crate::support::*;

#[test]
fn wgpu_gives_the_cpus_results() {
    let gpu = block_on(Compute::open(DeviceChoice::Gpu)).expect("with no GPU, install Mesa's Vulkan drivers");
    assert!(gpu.name().starts_with("gpu"));
    // Adam would blow the rounding noise of a zero gradient up to a whole step.
    for (model, method, params) in [
        ("tiny-resnet", "uitta", "all"),
        ("tiny-resnet", "tent", "norm"),
        ("tiny-resnet", "roid", "norm"),
        ("tiny-resnet", "bitta", "norm"),
        ("tiny-resnet", "thrift", "all"),
        ("tiny-distilbert", "staf", "norm"),
        ("tiny-distilbert", "uitta", "all"),
        ("xlm-tagging", "uitta", "all"),
        ("bert-answering", "tent", "norm"),
    ] {
        let mut settings = json!({ "params": params, "optimizer": "sgd", "lr": 0.05 });
        if method == "uitta" {
            (settings["steps"], settings["k"]) = (json!(1), json!(10));
        }
        if method == "thrift" {
            (settings["budget"], settings["steps"], settings["views"]) = (json!(1), json!(5), json!(2));
        }
        if method == "bitta" {
            (settings["steps"], settings["passes"], settings["questions"]) = (json!(1), json!(2), json!(1));
        }
        let [(start, on_cpu, cpu_weights), (_, on_gpu, gpu_weights)] =
            [&Compute::cpu(), &gpu].map(|compute| {
                let mut session = session(
                    model,
                    compute,
                    json!({ "method": method, "settings": settings, "batch": 3, "limit": 6 }),
                );
                (weights(&session), probabilities(&play_to_end(&mut session)), weights(&session))
            });
        assert!(largest_difference(&on_cpu, &on_gpu) < 1e-4, "{model}, {method}");
        let moved = largest_difference(&start, &cpu_weights);
        assert!(largest_difference(&cpu_weights, &gpu_weights) < 0.01 * moved, "{model}, {method}");
    }
}
