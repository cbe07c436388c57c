//! Finding a CSV's header and its delimiter.

use std::rc::Rc;

use super::columns::{TextNames, is_label_name, looks_like_name};
use super::csv::{Splitter, filled, holds_anything};
use super::lines::{Line, Lines};
use crate::Result;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header must be among this many lines.
const HEADER_LINES: usize = 20;

/// A row that may be the header.
pub(super) struct Header {
    /// How many lines there are up to its end.
    pub end: usize,
    pub delimiter: u8,
    /// Whether it fills more cells than any row above it, as a header under a title does.
    is_widest: bool,
    /// The rows that were read under this delimiter, and its own place among them.
    rows: (Rc<[Vec<String>]>, usize),
}

impl Header {
    pub fn names(&self) -> &[String] {
        &self.rows.0[self.rows.1]
    }

    /// The first few rows below it, where they were read.
    pub fn below(&self) -> &[Vec<String>] {
        &self.rows.0[self.rows.1 + 1..]
    }

    /// One that names its text as usual or as asked, or else one that looks like a header. Where the
    /// file need not be a table, the rows below must bear it out.
    pub fn find(lines: &mut Lines, text: &TextNames, must_be_table: bool) -> Result<Option<Self>> {
        // Rows that arrive slowly are not waited for, if the first one settles it.
        let is_settled = |header: &Self| {
            header.names_text(text) && (filled(header.names()) > 1 || header.names() == ["text"])
        };
        let first = Self::all(lines.peek(1)?).into_iter().find(is_settled);
        if first.is_some() {
            return Ok(first);
        }
        let mut all = Self::all(lines.peek(HEADER_LINES)?);
        all.retain(|header| {
            must_be_table || header.is_borne_out() || header.end == 1 && header.names().len() == 1
        });
        // A title may be such a name too, but has fewer cells.
        let named = (0..all.len()).rev().filter(|place| all[*place].names_text(text));
        let named = named.max_by_key(|place| filled(all[*place].names()));
        let shaped = all.iter().position(|header| header.has_names() && header.fits_most());
        let is_title = |place: &usize| filled(all[*place].names()) == 1 && shaped.is_some();
        Ok(named.filter(|place| !is_title(place)).or(shaped).map(|place| all.swap_remove(place)))
    }

    /// A row of data may hold a word such as `comment` too.
    fn names_text(&self, text: &TextNames) -> bool {
        let is_beyond_doubt =
            self.names().iter().any(|name| is_label_name(name) || name.eq_ignore_ascii_case("text"));
        let is_all_names = self.names().iter().all(|name| looks_like_name(name));
        self.names().iter().any(|name| text.has(name))
            && (self.end == 1 || is_beyond_doubt || self.is_widest && (is_all_names || text.0.is_some()))
    }

    /// Every row under every delimiter, the earliest first.
    fn all(lines: &[Line]) -> Vec<Self> {
        let mut all = Vec::new();
        for delimiter in DELIMITERS {
            let mut splitter = Splitter::new(delimiter);
            let rows =
                lines.iter().zip(1..).filter_map(|(line, end)| Some((end, splitter.feed(&line.text)?)));
            let (ends, rows): (Vec<usize>, Vec<_>) = rows.filter(|(_, cells)| holds_anything(cells)).unzip();
            let rows: Rc<[_]> = rows.into();
            all.extend(ends.into_iter().enumerate().map(|(place, end)| Self {
                end,
                delimiter,
                is_widest: rows[..place].iter().all(|above| filled(above) < filled(&rows[place])),
                rows: (Rc::clone(&rows), place),
            }));
        }
        all.sort_by_key(|header| header.end);
        all
    }

    /// A title fills one cell, and a row of data shares values with those below it.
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

    /// Prose has a space after its commas.
    fn is_borne_out(&self) -> bool {
        self.has_names() && self.fits_most() && !self.names().iter().any(|name| name.starts_with(' '))
    }
}
