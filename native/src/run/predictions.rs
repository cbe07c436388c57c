//! `--predictions`: one JSON line a sample, in the order of the stream.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_protocol::{BatchReport, Detail, ItemReport};
use serde::Serialize;
use serde_json::{Value, json};

use crate::failure::bad_input;

#[derive(Serialize)]
struct Line<'a> {
    index: usize,
    domain: &'a str,
    label: Value,
    prediction: Value,
    confidence: OneOrEach<f32>,
    asked: OneOrEach<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<OneOrEach<&'a [f32]>>,
}

/// For the sample, or for each of its decisions.
#[derive(Serialize)]
#[serde(untagged)]
enum OneOrEach<T> {
    One(T),
    Each(Vec<T>),
}

impl<'a> Line<'a> {
    fn of(item: &'a ItemReport, domain: &'a str) -> Self {
        let rows = |count: usize| {
            Some(OneOrEach::Each(item.probabilities.chunks(item.probabilities.len() / count).collect()))
        };
        let line = Self {
            index: item.index,
            domain,
            label: json!(item.label),
            prediction: json!(item.guess.class),
            confidence: OneOrEach::One(item.guess.confidence),
            asked: OneOrEach::One(item.asked),
            probabilities: Some(OneOrEach::One(&item.probabilities)),
        };
        match &item.detail {
            None => line,
            Some(Detail::Answer { span, label }) => {
                Self { label: json!(label), prediction: json!(span), probabilities: rows(2), ..line }
            }
            Some(Detail::Tags { guesses, asked, label }) => Self {
                label: json!(label),
                prediction: guesses.iter().map(|guess| guess.class).collect(),
                confidence: OneOrEach::Each(guesses.iter().map(|guess| guess.confidence).collect()),
                asked: OneOrEach::Each(asked.clone()),
                probabilities: rows(guesses.len()),
                ..line
            },
        }
    }
}

pub fn lines(report: &BatchReport, with_probabilities: bool) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for item in &report.items {
        let mut line = Line::of(item, &report.domain);
        line.probabilities = line.probabilities.filter(|_| with_probabilities);
        serde_json::to_writer(&mut lines, &line)?;
        lines.push(b'\n');
    }
    Ok(lines)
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
        let lines = lines(report, self.with_probabilities)?;
        self.file.write_all(&lines).with_context(|| format!("can't write {}", self.path.display()))
    }
}
