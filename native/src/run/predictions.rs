//! `--predictions`: one JSON line a sample, in the order of the stream.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_protocol::BatchReport;
use serde::Serialize;

use crate::failure::bad_input;

#[derive(Serialize)]
struct Line<'a> {
    index: usize,
    domain: &'a str,
    label: Option<usize>,
    prediction: usize,
    confidence: f32,
    asked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<&'a [f32]>,
}

pub struct Predictions {
    file: File,
    path: PathBuf,
    with_probabilities: bool,
}

impl Predictions {
    /// Refuses to write over any of the run's `inputs`.
    pub fn create(path: &Path, with_probabilities: bool, inputs: &[Option<&str>]) -> Result<Self> {
        let target = path.canonicalize().ok();
        if target.is_some()
            && inputs.iter().flatten().any(|input| Path::new(input).canonicalize().ok() == target)
        {
            return Err(bad_input(format!(
                "{} is an input of this run; give --predictions another name",
                path.display()
            )));
        }
        let file = File::create(path).map_err(|error| {
            bad_input(format!("can't write {}: {error}; check its folder", path.display()))
        })?;
        Ok(Self { file, path: path.to_owned(), with_probabilities })
    }

    /// Writes a batch at a time, so that an interrupted run leaves whole lines.
    pub fn write(&mut self, report: &BatchReport) -> Result<()> {
        let mut lines = Vec::new();
        for item in &report.items {
            let line = Line {
                index: item.index,
                domain: &report.domain,
                label: item.label,
                prediction: item.guess.class,
                confidence: item.guess.confidence,
                asked: item.asked,
                probabilities: self.with_probabilities.then_some(&item.probabilities),
            };
            serde_json::to_writer(&mut lines, &line)?;
            lines.push(b'\n');
        }
        self.file.write_all(&lines).with_context(|| format!("can't write {}", self.path.display()))
    }
}
