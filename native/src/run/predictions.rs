//! `--predictions` writes a JSON line for each sample in the order of the stream, or a table.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_data::Sheet;
use driftwise_engine::{Config, Dataset, Session};
use driftwise_protocol::{BatchReport, Task};

use super::sheet::SheetWriter;
use crate::failure::{bad_input, refuse, tell};
use crate::files::{self, Holds, Kind, Output, Outputs, Readers};
use crate::output::lines::prediction_lines;

const FLAG: &str = "--predictions";

/// A claimed path for the predictions.
pub struct Claim {
    output: Output,
    /// The file that holds the predictions until they are complete, if an earlier file has their path.
    partial: Option<Output>,
    /// The file's extension, in lower case.
    ending: String,
}

pub struct Predictions {
    form: Form,
    path: PathBuf,
    /// The earlier file that the predictions replace at the end.
    replaces: Option<PathBuf>,
    with_probabilities: bool,
}

enum Form {
    Lines(File),
    Table(Box<SheetWriter>),
}

impl Claim {
    pub fn new(outputs: &mut Outputs, path: &Path, config: &Config, data: &Dataset) -> Result<Self> {
        let ending = files::extension(path);
        let is_table = ending == "csv" || ending == "tsv";
        let mut output = outputs.file(FLAG, path, Kind::Predictions)?;
        if is_table && data.task()? != Task::Classification {
            refuse!("tags and answers do not fit a table; give --predictions a name in .jsonl");
        }
        if ["xlsx", "xls", "ods", "parquet"].contains(&ending.as_str()) {
            refuse!("predictions are written as .jsonl, .csv or .tsv; give --predictions such a name");
        }
        if is_table {
            output = output.private_like(Path::new(config.data.as_deref().unwrap_or_default()));
        }
        let beside = output.path.with_added_extension("partial");
        let has_earlier = matches!(output.holds, Holds::Ours | Holds::Other);
        let partial =
            (has_earlier || beside.exists()).then(|| outputs.file(FLAG, &beside, Kind::Predictions));
        Ok(Self { output, partial: partial.transpose()?, ending })
    }

    /// Opens the file, to append if the run resumes in the middle of its stream. With no earlier file, the
    /// predictions are written in place, so that a reader can follow them.
    pub fn open(
        self,
        with_probabilities: bool,
        session: &Session,
        columns: (&Dataset, Option<Sheet>),
    ) -> Result<Predictions> {
        let Self { output, partial, ending } = self;
        let (is_table, resumes) = (ending == "csv" || ending == "tsv", session.position() > 0);
        let replacement = partial.as_ref().filter(|partial| match output.holds {
            Holds::Ours => !resumes || partial.holds == Holds::Ours,
            holds => holds == Holds::Other,
        });
        let (target, replaces) = (replacement.unwrap_or(&output), replacement.map(|_| output.path.clone()));
        let (path, appends) = (target.path.clone(), resumes && target.holds == Holds::Ours);
        if appends {
            check_earlier(&path, is_table, session.position())?;
        } else if let Some(stale) = partial.as_ref().filter(|partial| partial.holds != Holds::Nothing) {
            fs::remove_file(&stale.path).with_context(|| format!("can't remove {}", stale.path.display()))?;
        }
        let file = output.readers.options().create(true).read(appends).append(appends).open(&path);
        let file = file.map_err(|error| {
            bad_input(format!("can't write {}: {error}; check its folder", path.display()))
        })?;
        if let Some(earlier) = replaces.as_ref().and_then(|earlier| earlier.metadata().ok()) {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(earlier.permissions());
        }
        if output.readers == Readers::Owner && output.holds != Holds::Device {
            files::keep_private(&path)?;
        }
        let form = if is_table {
            let writer =
                SheetWriter::new(file, ending == "tsv", columns, session.config(), with_probabilities);
            Form::Table(Box::new(writer.with_context(|| format!("can't write {}", path.display()))?))
        } else {
            Form::Lines(file)
        };
        Ok(Predictions { form, path, replaces, with_probabilities })
    }
}

impl Predictions {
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

    pub fn finish(self, is_whole: bool) -> Result<()> {
        let failed = || format!("can't write {}", self.path.display());
        if let Form::Table(mut writer) = self.form {
            writer.flush().with_context(failed)?;
        }
        let Some(earlier) = &self.replaces else { return Ok(()) };
        if !is_whole {
            tell(&format!(
                "{} stays as it was. The predictions so far are in {}.",
                earlier.display(),
                self.path.display()
            ));
            return Ok(());
        }
        let synced = File::options().append(true).open(&self.path).and_then(|file| file.sync_all());
        synced.and_then(|()| fs::rename(&self.path, earlier)).with_context(failed)
    }
}

/// Refuses a file that a run resumed at this position can't append to.
fn check_earlier(path: &Path, is_table: bool, position: usize) -> Result<()> {
    let (place, fix) = (path.display(), "or give --predictions another name");
    match count_rows(path, is_table).with_context(|| format!("can't read {place}"))? {
        None => refuse!("{place} is cut short; remove its last line, {fix}"),
        Some(rows) if rows > position => refuse!(
            "{place} has {rows} predictions, and the snapshot is from after {position}; remove the later ones, {fix}"
        ),
        Some(_) => Ok(()),
    }
}

/// Counts the predictions in a file, or returns `None` if the last one is cut short.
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
