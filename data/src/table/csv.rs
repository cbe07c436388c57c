//! CSV as spreadsheets save it: any common delimiter, perhaps a title above the header, and empty rows.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::header::Header;
use super::lines::{Line, Lines};
use super::reader::{Records, Row};
use crate::limits::{LONGEST_ROW, MOST_COLUMNS};
use crate::{Error, Result};

/// Takes lines, and gives the cells of a row once its quotes are closed. Those past the limit run together as one.
pub(super) struct Splitter {
    reader: Reader,
    cells: Vec<String>,
    cell: Vec<u8>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        Self {
            reader: ReaderBuilder::new().delimiter(delimiter).build(),
            cells: Vec::new(),
            cell: Vec::new(),
        }
    }

    pub fn feed(&mut self, line: &str) -> Option<Vec<String>> {
        let mut output = [0; 1024];
        for mut input in [line.as_bytes(), b"\n"] {
            while !input.is_empty() {
                let (outcome, read, written) = self.reader.read_field(input, &mut output);
                input = &input[read..];
                self.cell.extend(&output[..written]);
                if let ReadFieldResult::Field { record_end } = outcome
                    && (record_end || self.cells.len() < MOST_COLUMNS)
                {
                    self.cells.push(String::from_utf8_lossy(&std::mem::take(&mut self.cell)).into_owned());
                    if record_end {
                        return Some(std::mem::take(&mut self.cells));
                    }
                }
            }
        }
        None
    }
}

pub(super) fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

pub(super) fn holds_anything(cells: &[String]) -> bool {
    filled(cells) > 0
}

/// What follows the end of a quoted cell, in text that starts inside one.
fn after_closing_quote(inside: &str) -> Option<String> {
    inside.replace("\"\"", "").split_once('"').map(|(_, rest)| rest.to_owned())
}

pub(super) struct Csv {
    lines: Lines,
    splitter: Splitter,
    header: Header,
}

impl Csv {
    pub fn new(mut lines: Lines, header: Header) -> Result<Self> {
        for _ in 0..header.end {
            lines.next()?;
        }
        Ok(Self { lines, splitter: Splitter::new(header.delimiter), header })
    }

    /// Some files quote nothing, and so have cells such as `"Jaws" bored me`.
    fn unquoted(&self, line: &str) -> Option<Vec<String>> {
        let cells: Vec<&str> =
            line.split(char::from(self.header.delimiter)).take(self.header.names().len() + 1).collect();
        let has_stray_quote = cells.iter().zip(1..).any(|(cell, number)| {
            // A quoted cell often holds a comma, but seldom a tab.
            let must_close = self.header.delimiter == b'\t' && number < cells.len();
            let after =
                |inside| after_closing_quote(inside).map_or(must_close, |rest| !rest.trim().is_empty());
            cell.strip_prefix('"').is_some_and(after)
        });
        (cells.len() == self.header.names().len() && has_stray_quote)
            .then(|| cells.into_iter().map(str::to_owned).collect())
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        let Some(Line { number, mut text, mut fault, .. }) = self.lines.next_with_text()? else {
            return Ok(None);
        };
        let (mut cells, mut size) = (self.unquoted(&text), 0);
        loop {
            if let Some(cells) = cells.take().or_else(|| self.splitter.feed(&text)) {
                return Ok(Some(Row { line: number, cells, json: None, fault }));
            }
            size += text.len() + 1;
            // A quote in the middle of a later cell does not close this one.
            let ends_cell = |rest: String| {
                rest.trim_start_matches(' ').bytes().next().is_none_or(|next| next == self.header.delimiter)
            };
            let is_sound = |line: &Line| after_closing_quote(&line.text).is_none_or(ends_cell);
            let line = self.lines.next()?.filter(|line| size < LONGEST_ROW && is_sound(line)).ok_or_else(|| {
                Error::Data(format!(
                    "line {number}: a quote opens and never closes; the file is cut short, or the quote needs doubling"
                ))
            })?;
            (text, fault) = (line.text, fault.or(line.fault));
        }
    }

    fn misfit(&self, cells: &[String]) -> Option<String> {
        let names = self.header.names();
        let named = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        let fix = if cells.len() < named {
            "the file is cut short, or a line break needs quotes around its cell"
        } else if cells.get(names.len()..).is_some_and(holds_anything) {
            "put quotes around text that holds the delimiter"
        } else {
            return None;
        };
        let count =
            if cells.len() > MOST_COLUMNS { format!("over {MOST_COLUMNS}") } else { cells.len().to_string() };
        Some(format!("{count} cells where the header has {named}; {fix}"))
    }
}

impl Records for Csv {
    fn names(&self) -> &[String] {
        self.header.names()
    }

    fn next(&mut self) -> Result<Option<Row>> {
        while let Some(row) = self.next_row()? {
            // Files that were joined together repeat their header.
            if holds_anything(&row.cells) && row.cells != self.header.names() {
                return Ok(Some(Row { fault: row.fault.or_else(|| self.misfit(&row.cells)), ..row }));
            }
        }
        Ok(None)
    }
}
