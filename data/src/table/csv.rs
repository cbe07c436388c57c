//! Reads CSV as spreadsheets save it: any common delimiter, perhaps a title above the header, and empty rows.

use std::collections::VecDeque;
use std::io::{self, Read};

use csv::Reader;

use super::cells::{holds_anything, split, splitter};
use super::header::Header;
use super::lines::{Line, Lines};
use super::row::{Records, Row};
use crate::limits::{LONGEST_ROW, MOST_COLUMNS};
use crate::{Error, Result};

/// Returns what follows the closing quote, in text that starts inside a quoted cell.
fn after_closing_quote(inside: &str) -> Option<String> {
    inside.replace("\"\"", "").split_once('"').map(|(_, rest)| rest.to_owned())
}

/// A source that gives the CSV parser one row's lines only, so a stray quote can't swallow the file.
struct RowLines {
    lines: Lines,
    delimiter: u8,
    /// The number of the row's first line, and the first fault of any of its lines.
    first: (u64, Option<String>),
    size: usize,
    unread: VecDeque<u8>,
    failure: Option<Error>,
}

impl RowLines {
    fn offer(&mut self, line: Line) {
        self.size += line.text.len() + 1;
        self.unread.extend(line.text.as_bytes());
        self.unread.push_back(b'\n');
        self.first.1 = self.first.1.take().or(line.fault);
    }

    /// Reads another line for a cell whose quote is still open.
    fn continue_cell(&mut self) -> Result<()> {
        // A quote in the middle of a later cell does not close this one.
        let ends_cell = |rest: String| {
            rest.trim_start_matches(' ').bytes().next().is_none_or(|next| next == self.delimiter)
        };
        let is_sound =
            |line: &Line| self.size < LONGEST_ROW && after_closing_quote(&line.text).is_none_or(ends_cell);
        let line = self.lines.next()?.filter(is_sound).ok_or_else(|| {
            Error::Data(format!(
                "line {}: a quote opens and never closes; the file is cut short, or the quote needs doubling",
                self.first.0
            ))
        })?;
        self.offer(line);
        Ok(())
    }
}

impl Read for RowLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty()
            && let Err(error) = self.continue_cell()
        {
            self.failure = Some(error);
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.unread.read(buffer)
    }
}

pub(super) struct Csv {
    quoted: Reader<RowLines>,
    /// A parser that takes quotes as text. It is given a line at a time.
    literal: Reader<VecDeque<u8>>,
    header: Header,
    /// The index of the text column.
    text: usize,
}

impl Csv {
    pub fn new(mut lines: Lines, header: Header, text: usize) -> Result<Self> {
        for _ in 0..header.end {
            lines.next()?;
        }
        let delimiter = header.delimiter;
        let source =
            RowLines { lines, delimiter, first: (0, None), size: 0, unread: VecDeque::new(), failure: None };
        let literal = splitter(delimiter).quoting(false).from_reader(VecDeque::new());
        Ok(Self { quoted: splitter(delimiter).from_reader(source), literal, header, text })
    }

    /// Splits a line from a file that quotes nothing, and so has cells such as `"Jaws" bored me`.
    fn unquoted(&mut self, line: &str) -> Option<Vec<String>> {
        self.literal.get_mut().extend(line.contains('"').then_some(line)?.bytes().chain([b'\n']));
        let cells = split(&mut self.literal).ok()??;
        let has_stray_quote = cells.iter().zip(1..).find_map(|(cell, number)| {
            match after_closing_quote(cell.strip_prefix('"')?) {
                Some(rest) => (!rest.trim().is_empty()).then_some(true),
                // A quoted cell often holds a comma, but seldom a tab.
                None => Some(self.header.delimiter == b'\t' && number < cells.len()),
            }
        });
        (cells.len() == self.header.names().len() && has_stray_quote == Some(true)).then_some(cells)
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        let Some(line) = self.quoted.get_mut().lines.next_with_text()? else { return Ok(None) };
        if let Some(cells) = self.unquoted(&line.text) {
            return Ok(Some(Row { fault: line.fault, ..Row::plain(line.number, cells) }));
        }
        let source = self.quoted.get_mut();
        (source.first, source.size) = ((line.number, None), 0);
        source.offer(line);
        let (cells, source) = (split(&mut self.quoted), self.quoted.get_mut());
        let cells =
            cells.map_err(|error| source.failure.take().unwrap_or_else(|| Error::Data(error.to_string())))?;
        Ok(cells.map(|cells| Row { fault: source.first.1.take(), ..Row::plain(source.first.0, cells) }))
    }

    fn width_fault(&self, cells: &[String]) -> Option<String> {
        let names = self.header.names();
        let named = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        // Unnamed columns may hold remarks, but a cell right after the text is the rest of that text.
        let room = if self.text + 1 == named { named } else { names.len() };
        let fix = if cells.len() < named {
            "the file is cut short, or a line break needs quotes around its cell"
        } else if cells.len() > MOST_COLUMNS || cells.get(room..).is_some_and(holds_anything) {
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
                return Ok(Some(Row { fault: row.fault.or_else(|| self.width_fault(&row.cells)), ..row }));
            }
        }
        Ok(None)
    }
}
