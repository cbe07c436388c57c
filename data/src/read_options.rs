//! The options that every reader of text files takes.

use crate::text::encoding_named;
use crate::{OnBad, Result};

/// The user's options for reading data.
#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a> {
    pub text_column: Option<&'a str>,
    pub label_column: Option<&'a str>,
    pub label_map: Option<&'a str>,
    pub encoding: Option<&'a str>,
    /// The sheet to read from a workbook.
    pub sheet: Option<&'a str>,
    pub on_bad: OnBad,
    /// Whether a file with no header holds a text on each line.
    pub may_be_lines: bool,
    /// Whether the table is one of numbers, which needs no column of text.
    pub is_numeric: bool,
    /// Whether the rows may come slowly, so that none is read ahead of need.
    pub is_live: bool,
}

impl ReadOptions<'_> {
    pub fn encoding(&self) -> Result<Option<&'static encoding_rs::Encoding>> {
        self.encoding.map(encoding_named).transpose()
    }
}
