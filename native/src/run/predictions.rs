//! `--predictions`: one JSON line a sample in the order of the stream, or a table.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::data::Sheet;
use driftwise_engine::{Dataset, Session};
use driftwise_protocol::{BatchReport, Task};

use super::sheet::SheetWriter;
use crate::failure::bad_input;
use crate::output::lines::prediction_lines;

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
            Form::Lines(file) => {
                file.write_all(&prediction_lines(report, self.with_probabilities)?).map_err(Into::into)
            }
            Form::Table(writer) => writer.add(report, piped),
        };
        written.with_context(|| format!("can't write {}", self.path.display()))
    }

    pub fn finish(self) -> Result<()> {
        let Form::Table(mut writer) = self.form else { return Ok(()) };
        writer.flush().with_context(|| format!("can't write {}", self.path.display()))
    }
}
