//! Opening the device that `--device` names.

use std::path::Path;

use anyhow::{Context, Result};
use driftwise_engine::{Compute, DeviceChoice};

/// Also gives what `auto` came to.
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

/// On a Linux server with no GPU, starting Vulkan is slow, and Mesa prints errors that are not ours.
fn may_have_gpu() -> bool {
    !cfg!(target_os = "linux")
        || ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].iter().any(|node| Path::new(node).exists())
}
