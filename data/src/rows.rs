//! Where a data set's samples are kept: in memory, or in files that are read as needed.

use driftwise_protocol::Input;

use crate::{Error, Label, Result, Sample};

/// Samples by row. They may stay on disk until they are asked for.
pub(crate) trait Rows {
    fn count(&self) -> usize;
    fn input(&self, row: usize) -> Result<Input>;
    fn label(&self, row: usize) -> Option<Label>;

    /// Its place in its file, where bad rows count too.
    fn index(&self, row: usize) -> usize {
        row
    }

    fn sheet(&self) -> Option<Sheet> {
        None
    }

    /// One for each of the sheet's columns, or fewer.
    fn cells(&self, _index: usize) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// The columns that a user's own data came with, and how its file was written.
#[derive(Clone)]
pub struct Sheet {
    pub columns: Vec<String>,
    pub delimiter: u8,
    /// Whether it began with a byte order mark.
    pub is_marked: bool,
}

/// What becomes of a row or an image that can't be read.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OnBad {
    #[default]
    Stop,
    /// The same, for a command that has the flag to skip it.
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
