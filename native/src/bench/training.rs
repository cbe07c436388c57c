//! Fine-tunes the source models that a suite needs, with `driftwise train full`.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use driftwise_engine::DeviceChoice;

use crate::failure::{bad_input, tell};
use crate::results::{Folder, Run, Training};

#[derive(Parser)]
struct CommandLine {
    #[command(subcommand)]
    arguments: crate::train::Arguments,
}

pub fn model_path(training: &Training, folder: &Folder) -> PathBuf {
    folder.path().join("models").join(training.name())
}

/// Returns whether the run's model has yet to be trained.
pub fn is_due(run: &Run, folder: Option<&Folder>) -> bool {
    let is_missing = |training| folder.is_none_or(|folder| !model_path(training, folder).exists());
    run.train.as_ref().is_some_and(is_missing)
}

/// Trains the model, resuming from any saved state. The model gets its final name only at the end.
pub async fn train(training: &Training, folder: &Folder, device: DeviceChoice) -> Result<()> {
    let (name, path) = (training.name(), model_path(training, folder));
    let _lock = folder.lock(&name, true)?;
    if path.exists() {
        return Ok(());
    }
    tell(&format!("Fine-tuning {} on {}, into {}", training.base, training.data, path.display()));
    let partial = folder.place("models", &format!("{name}.partial"))?;
    let device = device.to_string();
    let words =
        ["train", "full", "--data", &training.data, "--base", &training.base, "--device", &device, "--force"];
    let words = words.into_iter().chain(training.flags.iter().map(String::as_str)).map(OsString::from);
    let words = words.chain(["--out".into(), partial.clone().into()]);
    let line = CommandLine::try_parse_from(words).map_err(|error| {
        let error = error.to_string();
        let why = error.lines().next().unwrap_or_default().trim_start_matches("error: ");
        bad_input(format!("the suite's train.flags: {why}"))
    })?;
    crate::train::train(line.arguments).await?;
    crate::memory::release_freed();
    fs::rename(&partial, &path).with_context(|| format!("can't write {}", path.display()))
}
