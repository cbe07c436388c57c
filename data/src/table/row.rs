//! The row type that every table format is read into.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Result;

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    /// The whole object, in JSON.
    pub json: Option<String>,
    /// The bytes of the image file, in a table of images.
    pub image: Option<ByteBuf>,
    pub fault: Option<String>,
}

impl Row {
    pub fn plain(line: u64, cells: Vec<String>) -> Self {
        Self { line, cells, json: None, image: None, fault: None }
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn text(&self, column: usize) -> String {
        self.cell(column).replace("\r\n", "\n")
    }

    pub fn check(&self) -> Result<(), String> {
        self.fault.as_ref().map_or(Ok(()), |why| Err(format!("line {}: {why}", self.line)))
    }
}

pub(super) trait Records {
    /// Returns the names of the columns seen so far.
    fn names(&self) -> &[String];

    fn next(&mut self) -> Result<Option<Row>>;
}

/// Records whose columns are all known before the first row.
pub(super) struct FixedRecords {
    names: Vec<String>,
    rows: Box<dyn Iterator<Item = Result<Row>>>,
}

impl FixedRecords {
    pub fn boxed(names: Vec<String>, rows: impl Iterator<Item = Result<Row>> + 'static) -> Box<Self> {
        Box::new(Self { names, rows: Box::new(rows) })
    }
}

impl Records for FixedRecords {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn next(&mut self) -> Result<Option<Row>> {
        self.rows.next().transpose()
    }
}
