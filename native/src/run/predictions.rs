//! `--predictions`: one JSON line a sample in the order of the stream, or a table.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_data::Sheet;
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
    /// A run that goes on from the middle of its stream adds to the file. No resumed run replaces one.
    pub fn create(
        path: &Path,
        with_probabilities: bool,
        (session, is_resumed): (&Session, bool),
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
        if is_resumed && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            check_earlier(path, is_table, session.position())?;
        }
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

/// Refuses a file that a snapshot at this position can't be the sequel to.
fn check_earlier(path: &Path, is_table: bool, position: usize) -> Result<()> {
    let refuse =
        |why: String| Err(bad_input(format!("{} {why}, or give --predictions another name", path.display())));
    if position == 0 {
        return refuse("has predictions, and this run starts a new stream; remove it".into());
    }
    match count_rows(path, is_table).with_context(|| format!("can't read {}", path.display()))? {
        None => refuse("is cut short; remove its last line".into()),
        Some(rows) if rows > position => refuse(format!(
            "has {rows} predictions, and the snapshot is from after {position}; remove the later ones"
        )),
        Some(_) => Ok(()),
    }
}

/// `None` if the last is not whole.
fn count_rows(path: &Path, is_table: bool) -> io::Result<Option<usize>> {
    let (mut rows, mut is_quoted, mut is_whole) = (0, false, false);
    for byte in BufReader::new(File::open(path)?).bytes() {
        let byte = byte?;
        // Whatever a table's delimiter, a cell with a line break in it is quoted.
        is_quoted ^= is_table && byte == b'"';
        is_whole = byte == b'\n' && !is_quoted;
        rows += usize::from(is_whole);
    }
    Ok(is_whole.then(|| rows - usize::from(is_table)))
}
