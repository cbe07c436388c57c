//! Opens the device that `--device` names.

use std::path::Path;
use std::{env, thread};

use anyhow::{Context, Result};
use driftwise_engine::{Compute, Config, DeviceChoice};

/// Opens the device, and also returns the choice with `auto` resolved.
pub async fn open_device(choice: DeviceChoice) -> Result<(Compute, DeviceChoice)> {
    if choice == DeviceChoice::Auto && !may_have_gpu() {
        return Ok((Compute::cpu(), DeviceChoice::Cpu));
    }
    let compute = Compute::open(choice).await.context("choose another --device")?;
    let resolved = match (choice, compute.passed_over()) {
        (DeviceChoice::Auto, Some(_)) => DeviceChoice::Cpu,
        (DeviceChoice::Auto, None) => DeviceChoice::Gpu,
        _ => choice,
    };
    Ok((compute, resolved))
}

/// Opens a config's device in its precision, and resolves `auto` there.
pub async fn open_for(config: &mut Config) -> Result<Compute> {
    let (compute, device) = open_device(config.device).await?;
    config.device = device;
    Ok(compute.with_precision(config.precision).await?)
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Returns the number of threads that computation may use.
pub fn threads() -> usize {
    let given = env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    given.filter(|count| *count > 0).unwrap_or_else(cores)
}

/// Returns false on a Linux server with no GPU, where Vulkan starts slowly and Mesa prints its own errors.
fn may_have_gpu() -> bool {
    !cfg!(target_os = "linux")
        || ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].iter().any(|node| Path::new(node).exists())
}
