//! Rough guesses at how long a run takes. They weigh the progress bar, and give a dry run its total.

use std::time::Instant;

use anyhow::Result;
use driftwise_engine::Config;
use driftwise_protocol::{Command, Modality, Settings};
use serde_json::Value;

use crate::inputs::Inputs;
use crate::results::Run;
use crate::store::Store;

/// Adaptation reaches about this share of the CPU's peak rate.
const OF_PEAK: f64 = 0.5;

/// A batch's work, in forward passes. A backward pass is one more, or two where all weights adapt.
pub fn passes(settings: &Settings) -> f64 {
    let number = |name| settings.get(name).and_then(Value::as_f64);
    let Some(params) = settings.get("params") else { return 1.0 };
    let backward = if params == "all" { 2.0 } else { 1.0 } * (1.0 - number("cut").unwrap_or(0.0));
    if settings.contains_key("doubt") {
        // Thrift predicts by views. A step on images draws half as many as it is taken for, and on text far fewer.
        let share = number("views").map_or(0.05, |_| 0.5);
        return 1.0
            + number("views").unwrap_or(1.0)
            + number("steps").unwrap_or(0.0) * share * (1.0 + backward);
    }
    let remembers = if settings.contains_key("rmc") { 2.0 } else { 0.0 };
    // A step of BiTTA takes the batch and two memories, several times. One of SimATTA takes two draws.
    let draws = if settings.contains_key("anchors") { 2.0 } else { 1.0 };
    let batches = number("passes").map_or(draws, |passes| 3.0 * passes);
    let steps = number("steps").unwrap_or(1.0) * batches * (1.0 + backward);
    steps + number("augmentations").unwrap_or(0.0) + remembers
}

/// Seconds a sample, for the frozen model on one small batch.
pub async fn time_forward(store: &Store, inputs: &Inputs, like: &Config) -> Result<f64> {
    let is_small =
        inputs.model.image_preprocessing().is_some_and(|image_preprocessing| image_preprocessing.side <= 64);
    let mut config = Config::default();
    (config.method, config.source) = (Some("source".into()), false);
    config.batch = Some(if is_small { 64 } else { 8 }.min(like.limit.unwrap_or(usize::MAX)));
    if inputs.data.modality() == Modality::Image {
        config.shifts = like.shifts.iter().take(1).cloned().collect();
    }
    let mut session = inputs.start(store, config, None)?.session;
    let started = Instant::now();
    session.handle(Command::Predict { capacity: None }).await?;
    Ok(started.elapsed().as_secs_f64() / session.position().max(1) as f64)
}

/// The samples and seconds of a run whose data or model is not here, from what its suite says of them.
pub fn unseen(run: &Run, peak_rate: f64) -> Option<(usize, f64)> {
    let (size, config) = (run.size?, &run.config);
    let samples = size
        .samples
        .min(config.limit.unwrap_or(usize::MAX))
        .saturating_mul(size.domains)
        .saturating_mul(config.rounds);
    let catalog = driftwise_engine::catalog();
    let defaults = catalog.method(config.method.as_deref()?)?.settings.iter().filter_map(|setting| {
        let default = setting.default_for(Modality::Image).or(setting.default_for(Modality::Text))?;
        Some((setting.name.clone(), default.clone()))
    });
    let mut settings: Settings = defaults.collect();
    settings.extend(config.settings.clone());
    Some((samples, samples as f64 * passes(&settings) * size.gflop * 1e9 / (OF_PEAK * peak_rate)))
}
