//! wgpu against the CPU. On a machine with no GPU, Mesa's lavapipe stands in.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use driftwise_engine::kernel::{Meter, use_reference_kernels};
use driftwise_engine::{Compute, DeviceChoice, Model, Session, read_backs};
use driftwise_protocol::Command;
use pollster::block_on;
use serde_json::json;

use crate::support::*;

/// A process opens its GPU once, and a meter sees every thread's shaders.
fn gpu() -> MutexGuard<'static, Compute> {
    static GPU: LazyLock<Mutex<Compute>> = LazyLock::new(|| {
        block_on(Compute::open(DeviceChoice::Gpu)).expect("with no GPU, install Mesa's Vulkan drivers").into()
    });
    GPU.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn a_step_of_tent_on_resnet20_launches_few_kernels_and_sends_its_pixels_as_bytes() {
    let words = "speed --json --device gpu --precision float32 --alone --work tent-resnet20 --batch 2 --batches 2 --repeats 1";
    let traffic = &json_of(&mut driftwise(words))["works"][0]["driftwise"][0]["traffic"];
    assert!((100.0..=170.0).contains(&traffic["launches"].as_f64().unwrap()), "{traffic}");
    assert_eq!((&traffic["waits"], &traffic["late_shaders"]), (&json!(2.0), &json!(0)));
    assert_eq!(traffic["bytes_up"], 2.0 * 32.0 * 32.0 * 3.0);
    // That is twenty probabilities, the loss and the gradient's length.
    assert_eq!(traffic["bytes_down"], 4.0 * 22.0);
}

/// Returns the launches and the waits of a batch after the warm-up, and whether it needed no new shader.
fn traffic(gpu: &Compute, model: &str, method: &str) -> (usize, f32, bool) {
    let settings = if method == "thrift" { json!({ "budget": 0.5 }) } else { json!({}) };
    let mut config =
        json!({ "method": method, "settings": settings, "batch": 4, "limit": 100, "source": false });
    // Thrift trains only under a shift that it can mend.
    config["shifts"] = if model == "starter-resnet" { json!(["impulse_noise:5"]) } else { json!([]) };
    let mut session = session(model, gpu, config);
    let mut play = |batches: usize| {
        let meter = Meter::start();
        (0..batches).for_each(|_| drop(block_on(session.handle(Command::STEP)).unwrap()));
        meter.stop()
    };
    // Thrift first tests for label shift after 64 images.
    let (early, waits) = (play(20), read_backs());
    let late = play(5);
    assert!(model != "starter-resnet" || session.summary().cost.backward_passes > 3);
    (late.count / 5, (read_backs() - waits) as f32 / 5.0, late.shaders.is_subset(&early.shaders))
}

const STEPS: [(&str, &str, usize, f32); 3] = [
    ("tiny-distilbert", "tent", 100, 2.0),
    ("tiny-distilbert", "thrift", 70, 2.0),
    // Its features are all so alike that most images pass for repeated frames.
    ("tiny-resnet", "thrift", 600, 4.0),
];

#[test]
fn steps_launch_few_kernels_wait_seldom_and_compile_no_shader_after_the_warm_up() {
    let gpu = gpu();
    for (model, method, most, most_waits) in STEPS {
        let found @ (launches, waits, is_warm) = traffic(&gpu, model, method);
        assert!(
            (most / 2..=most).contains(&launches) && waits <= most_waits && is_warm,
            "{model}, {method}: {found:?}"
        );
    }
}

#[test]
#[ignore = "a trained ResNet takes minutes on a software GPU"]
fn thrift_waits_twice_a_batch_on_images_that_are_no_repeats() {
    let found @ (launches, waits, is_warm) = traffic(&gpu(), "starter-resnet", "thrift");
    assert!(launches <= 600 && waits <= 2.0 && is_warm, "{found:?}");
}

#[test]
#[ignore = "compiles plain burn's shaders for minutes on a software GPU"]
fn steps_launch_a_third_of_plain_burns_kernels() {
    let gpu = gpu();
    let ratios = STEPS.map(|(model, method, ..)| {
        let [own, plain] = [false, true].map(|is_plain| {
            use_reference_kernels(is_plain);
            traffic(&gpu, model, method)
        });
        tell(&format!("{method} on {model}: {own:?}, and with plain burn {plain:?}"));
        own.0 as f32 / plain.0 as f32
    });
    assert!(ratios.iter().all(|ratio| *ratio <= 1.0 / 3.0), "{ratios:?}");
}

#[test]
fn a_step_that_nobody_waits_for_changes_no_weight_if_it_is_not_finite() {
    let (gpu, mut tensors) = (gpu(), checkpoint(fixture("tiny-resnet.safetensors")));
    tensors.tensors.get_mut("linear.weight").unwrap().values.fill(f32::MAX);
    let (model, (_, data)) = (Model::image(tensors, &gpu).unwrap(), model_and_data("tiny-resnet", &gpu));
    let run = json!({ "settings": { "budget": 1, "steps": 10, "wary": false }, "batch": 4, "limit": 8 });
    let mut session = Session::new(model, data, config(run)).unwrap();
    let source = weights(&session);
    assert!(block_on(session.run()).unwrap().cost.skipped_steps > 0);
    assert!(weights(&session) == source);
}

#[test]
fn wgpu_gives_the_cpus_results() {
    let gpu = gpu();
    assert!(gpu.name().starts_with("gpu"));
    // Adam would blow the rounding noise of a zero gradient up to a whole step.
    for (model, method, params) in [
        ("tiny-resnet", "uitta", "all"),
        ("tiny-resnet", "tent", "norm"),
        ("tiny-resnet", "roid", "norm"),
        ("tiny-resnet", "bitta", "norm"),
        ("tiny-resnet", "eatta", "norm"),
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
            settings["wary"] = json!(false);
        }
        if method == "bitta" {
            (settings["steps"], settings["passes"], settings["questions"]) = (json!(1), json!(2), json!(1));
        }
        let [(start, on_cpu, cpu_weights), (_, on_gpu, gpu_weights)] =
            [&Compute::cpu(), &*gpu].map(|compute| {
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
