//! `driftwise doctor`: what this machine has, and a device against plain burn on the CPU, with small seeded networks.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use driftwise_engine::kernel::use_reference_kernels;
use driftwise_engine::model::{Architecture, Checkpoint};
use driftwise_engine::{Compute, DeviceChoice, Precision, Session};
use serde_json::json;

use crate::device::{open_device, threads};
use crate::failure::{bad_input, printable, tell};
use crate::site::page_files;
use crate::store::Store;
use crate::workload::{Comments, Workload, largest_difference, step};

const BATCHES: usize = 2;
const PROBABILITY_TOLERANCE: f32 = 1e-3;
/// As a share of how far the weights moved.
const WEIGHT_TOLERANCE: f32 = 0.05;
/// How many times those two bf16 may miss by.
const BF16_SLACK: [f32; 2] = [5.0, 15.0];

#[derive(clap::Args)]
pub struct Arguments {
    /// The device to check. `auto` takes a hardware GPU, else the CPU
    #[arg(long, value_name = "auto|cpu|gpu|cuda", default_value = "auto")]
    device: DeviceChoice,
}

pub async fn doctor(arguments: &Arguments) -> Result<()> {
    let mut inventory = Store::from_environment()?.inventory();
    inventory.lines.extend([
        format!("Page: {}", page_files::why_missing().unwrap_or_else(|| "at hand".into())),
        format!("CPU: {} threads", threads()),
    ]);
    // A device that can't be opened, or fails its check, must not hide the rest.
    writeln!(io::stdout(), "{}", printable(&inventory.lines.join("\n")))?;
    let checked = examine(arguments.device).await;
    if inventory.faults.is_empty() {
        return checked;
    }
    let faults = inventory.faults.join("\n");
    checked.inspect_err(|_| tell(&format!("error: {faults}")))?;
    Err(bad_input(faults))
}

async fn examine(device: DeviceChoice) -> Result<()> {
    let (compute, _) = open_device(device).await?;
    let gpu = match compute.passed_over() {
        _ if !compute.is_cpu() => compute.name(),
        Some(why) => why,
        None if device == DeviceChoice::Auto => {
            "none was found; it needs a Vulkan, Metal or DirectX 12 driver"
        }
        None => "not looked for",
    };
    writeln!(io::stdout(), "GPU: {}\n", printable(gpu))?;
    for precision in compute.precisions() {
        check(&compute.clone().with_precision(precision).await?).await?;
    }
    Ok(())
}

async fn check(compute: &Compute) -> Result<()> {
    let (device, slack) =
        (compute.to_string(), if compute.precision() == Precision::Float32 { [1.0; 2] } else { BF16_SLACK });
    writeln!(io::stdout(), "Checking {device} against plain burn on the CPU, over {BATCHES} batches each.")?;
    let text = Architecture::DistilBert { layers: 2, hidden: 32, vocabulary: 512 };
    let checks = [
        ("ResNet", Architecture::CifarResNet { blocks: 1, channels: 3 }, "uitta", "all"),
        ("Wide ResNet", Architecture::WideResNet { blocks: 1, widening: 2 }, "tent", "norm"),
        ("ImageNet ResNet", Architecture::Bottlenecks { blocks: [1; 4], width: 2 }, "tent", "norm"),
        ("DistilBERT", text, "staf", "norm"),
        ("DistilBERT", text, "uitta", "all"),
    ];
    let (comments, mut failures) = (Comments::synthetic(2 * BATCHES)?, 0);
    for (name, architecture, method, params) in checks {
        // Adam would blow the rounding noise of a zero gradient up to a whole step.
        let mut settings =
            json!({ "params": params, "optimizer": "sgd", "lr": if method == "uitta" { 0.01 } else { 0.1 } });
        if method == "uitta" {
            (settings["steps"], settings["k"]) = (json!(1), json!(10));
        }
        let (workload, weights) = Workload::new(architecture, (method, settings), 2, BATCHES, &comments);
        use_reference_kernels(true);
        let expected = play(&workload, weights.clone(), &Compute::cpu()).await?;
        use_reference_kernels(false);
        let found = play(&workload, weights, compute).await?;

        let in_probabilities = largest_difference(&expected.probabilities, &found.probabilities);
        let in_weights = largest_difference(&expected.after, &found.after)
            / largest_difference(&expected.after, &expected.before);
        let passes =
            in_probabilities <= slack[0] * PROBABILITY_TOLERANCE && in_weights <= slack[1] * WEIGHT_TOLERANCE;
        failures += usize::from(!passes);
        writeln!(
            io::stdout(),
            "{:<6} {name}, {method}, params={params}: probabilities within {in_probabilities:.0e}, weights within {in_weights:.0e} of their movement",
            if passes { "ok" } else { "FAILED" }
        )?;
    }
    ensure!(
        failures == 0,
        "{device} failed {failures} checks; update its driver, or choose another --device"
    );
    Ok(())
}

struct Played {
    probabilities: Vec<f32>,
    before: Vec<f32>,
    after: Vec<f32>,
}

async fn play(workload: &Workload, weights: Checkpoint, compute: &Compute) -> Result<Played> {
    let values = async |session: &Session| -> Result<Vec<f32>> {
        Ok(session.adapted_weights().await?.tensors.into_values().flat_map(|array| array.values).collect())
    };
    let mut session = workload.session(weights, compute)?;
    let (before, mut probabilities) = (values(&session).await?, Vec::new());
    while session.remaining() > 0 {
        probabilities.extend(step(&mut session).await?);
    }
    Ok(Played { probabilities, before, after: values(&session).await? })
}
