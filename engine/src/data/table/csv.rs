//! CSV as spreadsheets save it: any common delimiter, perhaps a title above the header, and empty rows.

use csv::ReaderBuilder;

use super::{Cells, Row, TextNames};
use crate::{Error, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header must be among this many rows.
const HEADER_ROWS: usize = 20;
/// Parsed after the file. An open quote swallows it, which the csv crate would otherwise let pass.
const END_MARK: &str = "\0";

/// Also gives the delimiter.
pub(super) fn parse(content: &str, names: &TextNames) -> Result<(Cells, u8)> {
    let content = format!("{}\n{END_MARK}", content.replace("\r\n", "\n").replace('\r', "\n"));
    let header_under = |delimiter: u8| {
        let is_header = |(_, row): &(usize, Row)| row.cells.iter().any(|cell| names.has(cell));
        let (place, header) = rows(&content, delimiter).take(HEADER_ROWS).enumerate().find(is_header)?;
        Some((place, delimiter, header.cells))
    };
    let Some((place, delimiter, columns)) =
        DELIMITERS.into_iter().filter_map(header_under).min_by_key(|(place, ..)| *place)
    else {
        let first = rows(&content, b',').next().map(|row| row.cells);
        return Err(names.absent_from(&first.unwrap_or_default()));
    };

    let mut rows: Vec<Row> = rows(&content, delimiter).skip(place + 1).collect();
    if let Some(last) = rows.pop().filter(|last| last.cells != [END_MARK]) {
        return Err(Error::Data(format!(
            "line {}: a quote opens and never closes; the file is cut short, or the quote needs doubling",
            last.line
        )));
    }
    let named = columns.iter().rposition(|column| !column.trim().is_empty()).map_or(0, |last| last + 1);
    for row in &rows {
        let fix = if row.cells.len() < named {
            "the file is cut short, or a line break needs quotes around its cell"
        } else if row.cells.iter().skip(columns.len()).any(|cell| !cell.trim().is_empty()) {
            "put quotes around text that holds the delimiter"
        } else {
            continue;
        };
        return Err(Error::Data(format!(
            "line {}: {} cells where the header has {named}; {fix}",
            row.line,
            row.cells.len()
        )));
    }
    // Files that were joined together repeat their header.
    rows.retain(|row| row.cells != columns);
    Ok(((columns, rows), delimiter))
}

/// The rows that hold anything. Reading text in memory with any row length can't fail.
fn rows(content: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(content.as_bytes());
    let records = reader.into_records().map_while(|record| record.ok());
    records.filter(|record| record.iter().any(|cell| !cell.trim().is_empty())).map(|record| {
        // A record's position is before the blank lines that precede it.
        let (line, byte) =
            record.position().map_or((0, 0), |position| (position.line(), position.byte() as usize));
        let blank = content.bytes().skip(byte).take_while(|byte| *byte == b'\n').count();
        Row { line: line + blank as u64, cells: record.iter().map(str::to_owned).collect() }
    })
}
