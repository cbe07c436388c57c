//! Splits delimited text into cells.

use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::limits::MOST_COLUMNS;

/// The delimiter of a table with one column, whose writer had no reason to quote any other.
pub(super) const NO_DELIMITER: u8 = 0;

pub(super) fn splitter(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// Reads the next row's cells, up to one past the column limit.
pub(super) fn split<R: Read>(reader: &mut Reader<R>) -> csv::Result<Option<Vec<String>>> {
    let mut record = StringRecord::new();
    Ok(reader
        .read_record(&mut record)?
        .then(|| record.iter().take(MOST_COLUMNS + 1).map(str::to_owned).collect()))
}

pub(super) fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

pub(super) fn holds_anything(cells: &[String]) -> bool {
    filled(cells) > 0
}
