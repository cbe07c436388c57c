//! The storage behind a dataset: memory, or files that are read on demand.

use driftwise_protocol::Input;

use crate::{Error, Label, Result, Sample};

/// Random access to samples, which may stay on disk until they are requested.
pub(crate) trait Rows {
    fn count(&self) -> usize;
    fn input(&self, row: usize) -> Result<Input>;
    fn label(&self, row: usize) -> Option<Label>;

    /// Returns the row's index in its file, where bad rows count too.
    fn index(&self, row: usize) -> usize {
        row
    }

    fn sheet(&self) -> Option<Sheet> {
        None
    }

    /// Returns a row's cells, at most one for each column of the sheet.
    fn cells(&self, _index: usize) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// The columns that a user's own data came with, and how its file was written.
#[derive(Clone)]
pub struct Sheet {
    pub columns: Vec<String>,
    pub delimiter: u8,
    /// Whether the file began with a byte order mark.
    pub is_marked: bool,
}

/// The policy for a row or an image that can't be read.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OnBad {
    #[default]
    Stop,
    /// Stops, and suggests `--skip-bad`. It is for commands that have that flag.
    StopAndAdvise,
    Skip,
}

impl OnBad {
    pub(crate) fn refusal(self, why: &str) -> Error {
        let advice = if self == Self::StopAndAdvise { ". --skip-bad leaves it out" } else { "" };
        Error::Data(format!("{why}{advice}"))
    }
}

impl Rows for Vec<Sample> {
    fn count(&self) -> usize {
        self.len()
    }

    fn input(&self, row: usize) -> Result<Input> {
        Ok(self[row].input.clone())
    }

    fn label(&self, row: usize) -> Option<Label> {
        self[row].label.clone()
    }
}
