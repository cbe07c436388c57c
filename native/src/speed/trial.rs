//! Times one run. It reads the same folder as `baseline.py`, and prints the same figures.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use driftwise_engine::model::{Checkpoint, Precision};
use driftwise_engine::{Compute, kernel};
use serde::{Deserialize, Serialize};

use super::works::Work;
use crate::memory::peak_bytes;
use crate::workload::{Comments, Inputs, Workload, step};

const PEAK_ROUNDS: usize = 30_000_000;

#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub seconds: f64,
    /// The peak resident memory on the host, loading included, which is known only on Linux.
    pub peak_bytes: Option<u64>,
    /// The probabilities of the first timed batch, which show that both programs did the same work.
    pub probabilities: Vec<f32>,
    /// The achieved FLOP/s and the CPU's measured peak FLOP/s, which only driftwise reports.
    pub flops: Option<f64>,
    pub peak_flops: Option<f64>,
}

/// Writes a workload's files, and returns the number of samples that are timed.
pub fn prepare(work: &Work, batches: Option<usize>, comments: &Comments, folder: &Path) -> Result<usize> {
    let batches = batches.unwrap_or(work.batches);
    let (workload, weights) =
        Workload::new(work.architecture, (work.method, work.settings()), work.batch, 1 + batches, comments);
    fs::write(folder.join("model.safetensors"), weights.to_safetensors(Precision::Float32)?)?;
    fs::write(folder.join("workload.json"), serde_json::to_vec(&workload)?)?;
    if let Inputs::Images { pixels, .. } = &workload.inputs {
        fs::write(folder.join("pixels"), pixels)?;
    }
    Ok(batches * work.batch)
}

pub async fn run(folder: &Path, compute: &Compute) -> Result<Trial> {
    let mut workload: Workload = serde_json::from_slice(&fs::read(folder.join("workload.json"))?)?;
    if let Inputs::Images { pixels, .. } = &mut workload.inputs {
        *pixels = fs::read(folder.join("pixels"))?;
    }
    let weights = Checkpoint::from_safetensors(&fs::read(folder.join("model.safetensors"))?)?;
    let mut session = workload.session(weights, compute)?;
    step(&mut session).await?;

    let (started, flops_before) = (Instant::now(), kernel::flops());
    let probabilities = step(&mut session).await?;
    while session.remaining() > 0 {
        step(&mut session).await?;
    }
    let is_cpu = compute.name() == "cpu";
    if !is_cpu {
        // The last update may still be in the GPU's queue.
        session.adapted_weights().await?;
    }
    let seconds = started.elapsed().as_secs_f64();
    let flops = Some((kernel::flops() - flops_before) / seconds);
    Ok(Trial { seconds, peak_bytes: peak_bytes(), probabilities, flops, peak_flops: is_cpu.then(peak_rate) })
}

/// Measures the CPU's peak rate, in floating-point operations per second.
pub fn peak_rate() -> f64 {
    let once = |_| {
        let started = Instant::now();
        kernel::peak_flops(PEAK_ROUNDS) / started.elapsed().as_secs_f64()
    };
    (0..3).map(once).fold(0.0, f64::max)
}
