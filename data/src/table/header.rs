//! Finds a table's header, and a CSV's delimiter.

use std::rc::Rc;

use super::cells::{NO_DELIMITER, filled, holds_anything, split, splitter};
use super::columns::is_label_name;
use super::inputs::{TextNames, looks_like_name};
use super::lines::{Line, Lines};
use crate::Result;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header must be among this many lines.
pub(super) const HEADER_LINES: usize = 20;

/// A row that may be the header.
pub(super) struct Header {
    /// The number of lines up to the end of this row.
    pub end: usize,
    pub delimiter: u8,
    /// Whether it fills more cells than any row above it, as a header under a title does.
    is_widest: bool,
    /// The rows that were read with this delimiter, and this row's index among them.
    rows: (Rc<[Vec<String>]>, usize),
}

impl Header {
    pub fn names(&self) -> &[String] {
        &self.rows.0[self.rows.1]
    }

    /// Returns the rows below it that have been read.
    pub fn below(&self) -> &[Vec<String>] {
        &self.rows.0[self.rows.1 + 1..]
    }

    /// Finds a row that names the text column, or else one that looks like a header. If the file need not be
    /// a table, the rows below must confirm it.
    pub fn find(
        lines: &mut Lines,
        text: &TextNames,
        must_be_table: bool,
        is_live: bool,
    ) -> Result<Option<Self>> {
        let stated = lines.peek(1)?.first().and_then(|line| stated_delimiter(&line.text));
        if stated.is_some() {
            lines.next()?;
        }
        let delimiters = if stated.is_some() { stated.as_slice() } else { &DELIMITERS };
        // Rows that arrive slowly are not waited for, if the first one settles it.
        let is_settled = |header: &Self| {
            header.names_text(text) && (filled(header.names()) > 1 || is_live && header.names() == ["text"])
        };
        let mut found = Self::all(lines.peek(1)?, delimiters).into_iter().find(is_settled);
        if found.is_none() {
            let all = Self::all(lines.peek(HEADER_LINES)?, delimiters);
            found = Self::best(all, text, must_be_table || stated.is_some());
        }
        // If every row has more cells than the header, the delimiter is kept so that they are refused.
        let is_short = |header: &Self| {
            let splits = |row: &Vec<String>| row.get(1).is_some_and(|cell| !cell.starts_with(' '));
            !header.below().is_empty() && header.below().iter().all(splits)
        };
        Ok(found.map(|header| match header.names() {
            [_] if stated.is_none() && !is_short(&header) => Self { delimiter: NO_DELIMITER, ..header },
            _ => header,
        }))
    }

    /// Finds the header among a sheet's first rows, each given with its number.
    #[cfg(feature = "files")]
    pub fn among(rows: Vec<(usize, Vec<String>)>, text: &TextNames) -> Option<Self> {
        Self::best(Self::each_of(rows, b',').collect(), text, true)
    }

    fn best(mut all: Vec<Self>, text: &TextNames, must_be_table: bool) -> Option<Self> {
        all.retain(|header| {
            must_be_table || header.is_supported() || header.end == 1 && header.names().len() == 1
        });
        // A title may also be a text column's name, but it has fewer cells.
        let named = (0..all.len()).rev().filter(|place| all[*place].names_text(text));
        let named = named.max_by_key(|place| filled(all[*place].names()));
        let shaped = all.iter().position(|header| header.has_names() && header.fits_most());
        let is_title = |place: &usize| {
            filled(all[*place].names()) == 1
                && shaped.is_some()
                && (all[*place].end, all[*place].names()) != (1, &["text".into()])
        };
        named.filter(|place| !is_title(place)).or(shaped).map(|place| all.swap_remove(place))
    }

    /// Returns whether this row names the text column. A data row may hold a word such as `comment` too.
    fn names_text(&self, text: &TextNames) -> bool {
        let is_beyond_doubt =
            self.names().iter().any(|name| is_label_name(name) || name.eq_ignore_ascii_case("text"));
        let is_all_names = self.names().iter().all(|name| looks_like_name(name));
        self.names().iter().any(|name| text.has(name))
            && (self.end == 1 || is_beyond_doubt || self.is_widest && (is_all_names || text.given.is_some()))
    }

    /// Returns every row under every delimiter, the earliest first.
    fn all(lines: &[Line], delimiters: &[u8]) -> Vec<Self> {
        // Only a quote that is still open reads the blank line at the end.
        let text: String = lines.iter().flat_map(|line| [&line.text, "\n"]).chain(["\n"]).collect();
        let mut all = Vec::new();
        for delimiter in delimiters {
            let mut reader = splitter(*delimiter).from_reader(text.as_bytes());
            let mut next = || Some((split(&mut reader).ok()??, reader.position().line() as usize - 1));
            let rows = std::iter::from_fn(&mut next).map(|(cells, end)| (end, cells));
            all.extend(Self::each_of(rows.filter(|(end, _)| *end <= lines.len()).collect(), *delimiter));
        }
        all.sort_by_key(|header| header.end);
        all
    }

    fn each_of(rows: Vec<(usize, Vec<String>)>, delimiter: u8) -> impl Iterator<Item = Self> {
        let (ends, rows): (Vec<usize>, Vec<_>) =
            rows.into_iter().filter(|(_, cells)| holds_anything(cells)).unzip();
        let rows: Rc<[_]> = rows.into();
        ends.into_iter().enumerate().map(move |(place, end)| Self {
            end,
            delimiter,
            is_widest: rows[..place].iter().all(|above| filled(above) < filled(&rows[place])),
            rows: (Rc::clone(&rows), place),
        })
    }

    /// Returns whether the cells look like column names. A title fills one cell, and data repeats below.
    fn has_names(&self) -> bool {
        let named = || self.names().iter().enumerate().filter(|(_, name)| !name.is_empty());
        let is_repeated = |column: usize, name| self.below().iter().any(|row| row.get(column) == Some(name));
        // pandas leaves its index unnamed.
        let covers = self
            .below()
            .iter()
            .all(|row| filled(row) <= filled(self.names()) + 1 || row.len() != self.names().len());
        self.is_widest
            && covers
            && named().count() > 1
            && named().all(|(column, name)| looks_like_name(name) && !is_repeated(column, name))
    }

    fn fits_most(&self) -> bool {
        2 * self.below().iter().filter(|row| row.len() == self.names().len()).count() > self.below().len()
    }

    /// Returns whether the rows confirm a header. Prose is ruled out by the space after its commas.
    fn is_supported(&self) -> bool {
        self.has_names() && self.fits_most() && !self.names().iter().any(|name| name.starts_with(' '))
    }
}

/// Reads a first line such as `sep=;`, with which Excel states the delimiter.
fn stated_delimiter(line: &str) -> Option<u8> {
    match line.trim_matches(['"', ' ']).to_lowercase().strip_prefix("sep=")?.as_bytes() {
        [delimiter, padding @ ..] if padding.iter().all(|other| other == delimiter) => Some(*delimiter),
        _ => None,
    }
}
