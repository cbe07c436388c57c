//! CSV as spreadsheets save it: any common delimiter, perhaps a title above the header, and empty rows.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::columns::{TextNames, looks_like_name};
use super::lines::{LONGEST_ROW, Line, Lines};
use super::reader::{Records, Row};
use crate::{Error, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header must be among this many lines.
const HEADER_LINES: usize = 20;

/// Takes lines, and gives the cells of a row once its quotes are closed.
struct Splitter {
    reader: Reader,
    cells: Vec<String>,
    cell: Vec<u8>,
}

impl Splitter {
    fn new(delimiter: u8) -> Self {
        Self {
            reader: ReaderBuilder::new().delimiter(delimiter).build(),
            cells: Vec::new(),
            cell: Vec::new(),
        }
    }

    fn feed(&mut self, line: &str) -> Option<Vec<String>> {
        let mut output = [0; 1024];
        for mut input in [line.as_bytes(), b"\n"] {
            while !input.is_empty() {
                let (outcome, read, written) = self.reader.read_field(input, &mut output);
                input = &input[read..];
                self.cell.extend(&output[..written]);
                if let ReadFieldResult::Field { record_end } = outcome {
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

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

fn holds_anything(cells: &[String]) -> bool {
    filled(cells) > 0
}

/// A row that may be the header.
pub(super) struct Header {
    /// How many lines there are up to its end.
    end: usize,
    pub delimiter: u8,
    pub names: Vec<String>,
    /// Whether it fills more cells than any row above it, as a header under a title does.
    is_widest: bool,
    /// The first few rows below it, where they were read.
    pub below: Vec<Vec<String>>,
}

impl Header {
    /// One that names its text as usual or as asked, or else one that looks like a header. Where the
    /// file need not be a table, the rows below must bear it out.
    pub fn find(lines: &mut Lines, text: &TextNames, must_be_table: bool) -> Result<Option<Self>> {
        let names_text = |header: &Self| header.names.iter().any(|name| text.has(name));
        // Rows that arrive slowly are not waited for, if the first one settles it.
        let first = Self::all(lines.peek(1)?).into_iter().find(names_text);
        if first.is_some() {
            return Ok(first);
        }
        let mut all = Self::all(lines.peek(HEADER_LINES)?);
        all.retain(|header| must_be_table || header.is_borne_out());
        let is_shaped = |header: &Self| header.has_names() && header.fits_most();
        let named = all.iter().position(names_text);
        Ok(named.or_else(|| all.iter().position(is_shaped)).map(|place| all.swap_remove(place)))
    }

    /// Every row under every delimiter, the earliest first.
    fn all(lines: &[Line]) -> Vec<Self> {
        let mut all = Vec::new();
        for delimiter in DELIMITERS {
            let mut splitter = Splitter::new(delimiter);
            let rows =
                lines.iter().zip(1..).filter_map(|(line, end)| Some((end, splitter.feed(&line.text)?)));
            let rows: Vec<_> = rows.filter(|(_, cells)| holds_anything(cells)).collect();
            all.extend(rows.iter().enumerate().map(|(place, (end, names))| Self {
                end: *end,
                delimiter,
                names: names.clone(),
                is_widest: rows[..place].iter().all(|(_, above)| filled(above) < filled(names)),
                below: rows[place + 1..].iter().map(|(_, cells)| cells.clone()).collect(),
            }));
        }
        all.sort_by_key(|header| header.end);
        all
    }

    /// A title fills one cell, and a row of data shares values with those below it.
    fn has_names(&self) -> bool {
        let named = || self.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        let is_repeated = |column: usize, name| self.below.iter().any(|row| row.get(column) == Some(name));
        // pandas leaves its index unnamed.
        let covers = self
            .below
            .iter()
            .all(|row| filled(row) <= filled(&self.names) + 1 || row.len() != self.names.len());
        self.is_widest
            && covers
            && named().count() > 1
            && named().all(|(column, name)| looks_like_name(name) && !is_repeated(column, name))
    }

    fn fits_most(&self) -> bool {
        2 * self.below.iter().filter(|row| row.len() == self.names.len()).count() > self.below.len()
    }

    /// Prose has a space after its commas.
    fn is_borne_out(&self) -> bool {
        self.has_names() && self.fits_most() && !self.names.iter().any(|name| name.starts_with(' '))
    }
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

    /// Many TSV files quote nothing, and so have cells such as `"Jaws" bored me`.
    fn unquoted(&self, line: &str) -> Option<Vec<String>> {
        let cells: Vec<&str> = line.split('\t').collect();
        let has_stray_quote = cells.iter().zip(1..).any(|(cell, number)| {
            let Some(inside) = cell.strip_prefix('"').map(|rest| rest.replace("\"\"", "")) else {
                return false;
            };
            inside.find('"').map_or(number < cells.len(), |place| place + 1 < inside.len())
        });
        let is_unquoted = self.header.delimiter == b'\t' && cells.len() == self.header.names.len();
        (is_unquoted && has_stray_quote).then(|| cells.into_iter().map(str::to_owned).collect())
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        let Some(Line { number, mut text, mut fault }) = self.lines.next_with_text()? else {
            return Ok(None);
        };
        let (mut cells, mut size) = (self.unquoted(&text), 0);
        loop {
            if let Some(cells) = cells.take().or_else(|| self.splitter.feed(&text)) {
                return Ok(Some(Row { line: number, cells, json: None, fault }));
            }
            size += text.len() + 1;
            let line = self.lines.next()?.filter(|_| size < LONGEST_ROW).ok_or_else(|| {
                Error::Data(format!(
                    "line {number}: a quote opens and never closes; the file is cut short, or the quote needs doubling"
                ))
            })?;
            (text, fault) = (line.text, fault.or(line.fault));
        }
    }

    fn misfit(&self, cells: &[String]) -> Option<String> {
        let names = &self.header.names;
        let named = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        let fix = if cells.len() < named {
            "the file is cut short, or a line break needs quotes around its cell"
        } else if cells.get(names.len()..).is_some_and(holds_anything) {
            "put quotes around text that holds the delimiter"
        } else {
            return None;
        };
        Some(format!("{} cells where the header has {named}; {fix}", cells.len()))
    }
}

impl Records for Csv {
    fn names(&self) -> &[String] {
        &self.header.names
    }

    fn next(&mut self) -> Result<Option<Row>> {
        while let Some(row) = self.next_row()? {
            // Files that were joined together repeat their header.
            if holds_anything(&row.cells) && row.cells != self.header.names {
                return Ok(Some(Row { fault: row.fault.or_else(|| self.misfit(&row.cells)), ..row }));
            }
        }
        Ok(None)
    }
}
