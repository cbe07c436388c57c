//! Rough guesses at how long a run takes. They weigh the progress bar, and give a dry run its total.

use std::time::Instant;

use anyhow::Result;
use driftwise_engine::Config;
use driftwise_protocol::{Command, Modality, SOURCE};

use crate::inputs::Inputs;
use crate::results::Run;
use crate::store::Store;

/// Adaptation reaches about this share of the CPU's peak rate.
const OF_PEAK: f64 = 0.5;

/// Returns a batch's work in forward passes.
pub fn passes(config: &Config) -> Option<f64> {
    driftwise_engine::passes(config.method.as_deref()?, &config.settings)
}

/// Returns the seconds a sample takes the frozen model, in one small batch.
pub async fn time_forward(store: &Store, inputs: &Inputs, like: &Config) -> Result<f64> {
    let is_small = inputs.model.image_preprocessing().is_some_and(|preprocessing| preprocessing.side <= 64);
    let mut config = Config::default();
    (config.method, config.source) = (Some(SOURCE.into()), false);
    config.batch = Some(if is_small { 64 } else { 8 }.min(like.limit.unwrap_or(usize::MAX)));
    if inputs.data.modality() == Modality::Image {
        config.shifts = like.shifts.iter().take(1).cloned().collect();
    }
    let mut session = inputs.start(store, config, None)?.session;
    let started = Instant::now();
    session.handle(Command::STEP).await?;
    Ok(started.elapsed().as_secs_f64() / session.position().max(1) as f64)
}

/// Returns the samples and seconds of a run whose data or model is not here, from what its suite says of them.
pub fn unseen(run: &Run, peak_rate: f64) -> Option<(usize, f64)> {
    let (size, config) = (run.size?, &run.config);
    let in_domain = size.samples.min(config.limit.unwrap_or(usize::MAX));
    let samples = in_domain.saturating_mul(size.domains).saturating_mul(config.rounds);
    Some((samples, samples as f64 * passes(config)? * size.gflop * 1e9 / (OF_PEAK * peak_rate)))
}
