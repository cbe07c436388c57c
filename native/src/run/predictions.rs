//! `--predictions`: one JSON line a sample in the order of the stream, or a table.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::data::Sheet;
use driftwise_engine::{Dataset, Session};
use driftwise_protocol::{BatchReport, Detail, ItemReport, Task};
use serde::Serialize;
use serde_json::{Value, json};

use super::sheet::SheetWriter;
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
    form: Form,
    path: PathBuf,
    with_probabilities: bool,
}

enum Form {
    Lines(File),
    Table(Box<SheetWriter>),
}

impl Predictions {
    /// A run that goes on from the middle of its stream adds to the file.
    pub fn create(
        path: &Path,
        with_probabilities: bool,
        session: &Session,
        (data, sheet): (&Dataset, Option<Sheet>),
    ) -> Result<Self> {
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_table = ending == "csv" || ending == "tsv";
        if is_table && data.task()? != Task::Classification {
            return Err(bad_input(
                "tags and answers do not fit a table; give --predictions a name in .jsonl",
            ));
        }
        if ["xlsx", "xls", "ods", "parquet"].iter().any(|other| ending == *other) {
            return Err(bad_input(
                "predictions are written as .jsonl, .csv or .tsv; give --predictions such a name",
            ));
        }
        let adds = session.position() > 0;
        let file =
            OpenOptions::new().create(true).read(adds).write(true).append(adds).truncate(!adds).open(path);
        let file = file.map_err(|error| {
            bad_input(format!("can't write {}: {error}; check its folder", path.display()))
        })?;
        let form = if is_table {
            let writer =
                SheetWriter::new(file, ending == "tsv", (data, sheet), session.config(), with_probabilities);
            Form::Table(Box::new(writer.with_context(|| format!("can't write {}", path.display()))?))
        } else {
            Form::Lines(file)
        };
        Ok(Self { form, path: path.to_owned(), with_probabilities })
    }

    /// Writes whole lines only. `piped` has each item's cells, where the data can't give them again.
    pub fn write(&mut self, report: &BatchReport, piped: Option<&[Vec<String>]>) -> Result<()> {
        let written = match &mut self.form {
            Form::Lines(file) => file.write_all(&lines(report, self.with_probabilities)?).map_err(Into::into),
            Form::Table(writer) => writer.add(report, piped),
        };
        written.with_context(|| format!("can't write {}", self.path.display()))
    }

    pub fn finish(self) -> Result<()> {
        let Form::Table(mut writer) = self.form else { return Ok(()) };
        writer.flush().with_context(|| format!("can't write {}", self.path.display()))
    }
}
