//! The training loop around the engine's steps, with progress, validation, and a state to resume from.

use std::time::Instant;

use anyhow::{Context, Result};
use driftwise_engine::Model;
use driftwise_engine::model::Checkpoint;
use driftwise_engine::train::{Recipe, Trainer};

use super::{Examples, Shared};
use crate::failure::{Interrupted, tell};
use crate::files::{self, Holds, Kind, Outputs};
use crate::interrupt;
use crate::progress::Progress;

/// Trains, and calls `write` after each epoch that is the best so far, or without validation the last.
pub(super) async fn fit(
    model: &Model,
    examples: &Examples,
    recipe: Recipe,
    shared: &Shared,
    write: impl Fn(Checkpoint) -> Result<()>,
) -> Result<()> {
    let state = shared.out.components().as_path().with_added_extension("state");
    let output = Outputs::new(shared.force).file("--out", &state, Kind::TrainingState)?;
    let mut trainer = Trainer::new(model, examples.training.clone(), recipe)?;
    interrupt::watch("batch")?;
    let Recipe { epochs, batch, lr, .. } = recipe;
    let count = examples.training.count();
    tell(&format!("Training on {count} samples: epochs {epochs}, batch {batch}, rate {lr:e}."));
    if output.holds == Holds::Ours {
        let refusal =
            || format!("can't go on from {}; give the same command as before, or delete it", state.display());
        trainer.resume(&files::Limit::SNAPSHOT.read(&state)?).with_context(refusal)?;
        tell(&format!("Going on from step {}.", trainer.progress().0));
    }

    let ((first, steps), steps_an_epoch) = (trainer.progress(), trainer.steps_an_epoch());
    let (mut progress, mut smooth, mut saved) = (Progress::of_items(steps - first), None, Instant::now());
    for step in first + 1..=steps {
        let loss = trainer.step().await?;
        let loss = *smooth.insert(smooth.map_or(loss, |smooth: f32| 0.95 * smooth + 0.05 * loss));
        progress.advance(1, &format!("loss {loss:.3}"));
        let mut is_best = step == steps;
        if let Some(data) = examples.validation.as_ref().filter(|_| step.is_multiple_of(steps_an_epoch)) {
            let scores;
            (scores, is_best) = trainer.validate(data).await?;
            let figures: Vec<String> =
                scores.metrics.iter().map(|(name, value)| format!("{name} {value:.3}")).collect();
            let (epoch, verdict) = (step / steps_an_epoch, if is_best { "kept" } else { "not kept" });
            let (samples, figures) = (scores.samples, figures.join(", "));
            progress.print(&format!("Epoch {epoch}, {verdict}. On {samples} samples: {figures}"));
            progress.resume();
        }
        if is_best {
            write(trainer.checkpoint().await?)?;
        }
        let is_stopping = step < steps && interrupt::is_requested();
        if step < steps && (is_best || is_stopping || saved.elapsed().as_secs() >= shared.save_every) {
            output.write(&trainer.save().await?)?;
            saved = Instant::now();
        }
        if is_stopping {
            progress
                .print(&format!("Stopped at step {step} of {steps}. The same command goes on from there."));
            return Err(Interrupted.into());
        }
    }
    if state.exists() {
        std::fs::remove_file(&state).with_context(|| format!("can't remove {}", state.display()))?;
    }
    Ok(())
}
