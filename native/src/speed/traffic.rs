//! Counts what passes between the host and a GPU. The counts are the same on any adapter, a software one too.

use anyhow::Result;
use driftwise_engine::kernel::{Meter, uploaded_bytes};
use driftwise_engine::{Session, read_backs, read_bytes};
use serde::{Deserialize, Serialize};

use crate::workload::step;

/// Each is the mean for a batch after the warm-up, but for the shaders.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Traffic {
    pub launches: f64,
    pub waits: f64,
    pub bytes_up: f64,
    pub bytes_down: f64,
    /// The shaders that the warm-up needed, and those that were first needed after it.
    pub shaders: usize,
    pub late_shaders: usize,
}

/// Plays a session to its end.
pub async fn traffic(session: &mut Session, warm_up: usize) -> Result<Traffic> {
    let meter = Meter::start();
    for _ in 0..warm_up {
        step(session).await?;
    }
    let (early, counts) = (meter.stop(), || [read_backs(), uploaded_bytes(), read_bytes()]);
    let (meter, before, mut batches) = (Meter::start(), counts(), 0.0);
    while session.remaining() > 0 {
        step(session).await?;
        batches += 1.0;
    }
    let (late, after) = (meter.stop(), counts());
    let [waits, bytes_up, bytes_down] =
        [0, 1, 2].map(|count| (after[count] - before[count]) as f64 / batches);
    let (shaders, late_shaders) = (early.shaders.len(), late.shaders.difference(&early.shaders).count());
    Ok(Traffic { launches: late.count as f64 / batches, waits, bytes_up, bytes_down, shaders, late_shaders })
}
