//! Times one run. It reads the same folder as `baseline.py`, and prints the same figures.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use driftwise_engine::model::{Checkpoint, Storage};
use driftwise_engine::{Compute, kernel};
use serde::{Deserialize, Serialize};

use super::traffic::{Traffic, traffic};
use super::works::Work;
use crate::memory::peak_bytes;
use crate::workload::{Comments, Inputs, Workload, step};

const PEAK_ROUNDS: usize = 30_000_000;

#[derive(Serialize, Deserialize)]
pub struct Trial {
    /// driftwise's precision, or how PyTorch ran.
    pub mode: String,
    pub seconds: f64,
    /// The time of the batches before those, in which kernels are compiled.
    pub warm_up_seconds: f64,
    /// The peak resident memory on the host, loading included, which is known only on Linux.
    pub peak_bytes: Option<u64>,
    /// The probabilities of the second batch, which show that both programs did the same work.
    pub probabilities: Vec<f32>,
    /// The achieved FLOP/s and the CPU's measured peak FLOP/s, which only driftwise reports.
    pub flops: Option<f64>,
    pub peak_flops: Option<f64>,
    pub traffic: Option<Traffic>,
}

/// Writes a workload's files.
pub fn prepare(
    work: &Work,
    warm_up: usize,
    batches: usize,
    comments: &Comments,
    folder: &Path,
) -> Result<()> {
    let (workload, weights) = Workload::new(
        work.architecture,
        (work.method, work.settings()),
        work.batch,
        warm_up + batches,
        comments,
    );
    let workload = Workload { warm_up, ..workload };
    fs::write(folder.join("model.safetensors"), weights.to_safetensors(Storage::Float32)?)?;
    fs::write(folder.join("workload.json"), serde_json::to_vec(&workload)?)?;
    if let Inputs::Images { pixels, .. } = &workload.inputs {
        fs::write(folder.join("pixels"), pixels)?;
    }
    Ok(())
}

pub async fn run(folder: &Path, compute: &Compute) -> Result<Trial> {
    let mut workload: Workload = serde_json::from_slice(&fs::read(folder.join("workload.json"))?)?;
    if let Inputs::Images { pixels, .. } = &mut workload.inputs {
        *pixels = fs::read(folder.join("pixels"))?;
    }
    let start = || {
        let weights = Checkpoint::from_safetensors(&fs::read(folder.join("model.safetensors"))?)?;
        workload.session(weights, compute)
    };
    let (mut session, is_cpu, mut probabilities) = (start()?, compute.is_cpu(), Vec::new());
    let mut play = async |batches: std::ops::Range<usize>| {
        let (started, flops_before) = (Instant::now(), kernel::flops());
        for batch in batches {
            let own = step(&mut session).await?;
            if batch == 1 {
                probabilities = own;
            }
        }
        // The last update may still be in the GPU's queue.
        compute.wait().await?;
        anyhow::Ok((started.elapsed().as_secs_f64(), kernel::flops() - flops_before))
    };
    let (warm_up_seconds, _) = play(0..workload.warm_up).await?;
    let (seconds, flops) = play(workload.warm_up..workload.labels.len() / workload.batch).await?;
    let peak_bytes = peak_bytes();
    drop(session);
    Ok(Trial {
        mode: compute.precision().to_string(),
        seconds,
        warm_up_seconds,
        peak_bytes,
        probabilities,
        flops: Some(flops / seconds),
        peak_flops: is_cpu.then(peak_rate),
        // Counting slows a launch, so it gets a run of its own.
        traffic: if is_cpu { None } else { Some(traffic(&mut start()?, workload.warm_up).await?) },
    })
}

/// Measures the CPU's peak rate, in floating-point operations per second.
pub fn peak_rate() -> f64 {
    let once = |_| {
        let started = Instant::now();
        kernel::peak_flops(PEAK_ROUNDS) / started.elapsed().as_secs_f64()
    };
    (0..3).map(once).fold(0.0, f64::max)
}
