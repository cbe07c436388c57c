//! Detects a table's format, and reads it a row at a time.

use std::io::Read;

use super::array;
use super::cells::NO_DELIMITER;
use super::csv::Csv;
use super::header::Header;
use super::inputs::{TextColumn, TextNames};
use super::json::Objects;
use super::labels::{ClassLists, Columns, NO_LABELS};
use super::lines::{Line, Lines, Source};
use super::row::{FixedRecords, Records, Row};
use crate::text::{Origin, Text, unreadable};
use crate::{Error, LabelMap, OnBad, ReadOptions, Result, Sheet, bail};

impl ReadOptions<'_> {
    pub(super) fn text(&self, file: impl Read + 'static) -> Result<Source> {
        Text::new(Box::new(file) as Box<dyn Read>, self.encoding()?, self.is_live).checked()
    }

    pub(super) fn text_names(&self) -> TextNames {
        TextNames { given: self.text_column.map(Into::into), is_numeric: self.is_numeric }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    /// Delimited text, with its delimiter.
    Csv(u8),
    JsonLines,
    JsonArray,
    Workbook,
    Lines,
}

/// Reads a file with one text on each line. `next` takes the next line that counts as a row.
fn plain_lines(mut lines: Lines, next: fn(&mut Lines) -> Result<Option<Line>>) -> Box<FixedRecords> {
    let lines = std::iter::from_fn(move || next(&mut lines).transpose());
    let row = |line: Line| Row { fault: line.fault, ..Row::plain(line.number, vec![line.text]) };
    FixedRecords::boxed(vec!["text".into()], lines.map(move |line| line.map(row)))
}

/// A table whose header has been read, and whose rows are still to come.
pub struct TableReader {
    pub(super) records: Box<dyn Records>,
    pub(super) format: Format,
    pub(super) origin: Origin,
    pub(super) on_bad: OnBad,
    pub(super) map: LabelMap,
    pub(super) class_lists: ClassLists,
    pub(super) notes: Vec<String>,
    pub(super) text: TextColumn,
    pub(super) label_column: Option<String>,
}

impl TableReader {
    /// Opens a text file, and detects its format from the content.
    pub fn open(file: impl Read + 'static, options: ReadOptions) -> Result<Self> {
        let (mut source, names) = (options.text(file)?, options.text_names());
        let (origin, may_be_lines) = (source.origin.clone(), options.may_be_lines && names.given.is_none());
        let marks = |start: &[u8]| {
            start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(2).collect::<Vec<_>>()
        };
        let start =
            source.peek(|start| start.len() > 1 << 20 || !matches!(marks(start)[..], [] | [b'[' | b'{']));
        let format = match marks(start.map_err(unreadable)?)[..] {
            [b'[', b'{'] => Some(Format::JsonArray),
            [b'[', b'"' | b'[' | b']'] if !may_be_lines => Some(Format::JsonArray),
            [b'{', b'"' | b'\'' | b'}'] => Some(Format::JsonLines),
            _ => None,
        };
        let mut lines =
            if format == Some(Format::JsonArray) { array::objects(source) } else { Lines::new(source) };
        let first = lines.peek(1)?.first().ok_or_else(|| Error::Data("the file is empty".into()))?;
        let first: String = first.text.trim().chars().take(200).collect();
        let (records, format, text): (Box<dyn Records>, _, _) = if let Some(format) = format {
            let mut objects = Objects::new(lines, &names)?;
            let text = objects.text;
            if let Some(key) = options.label_column.filter(|key| *key != NO_LABELS) {
                objects.expect(key)?;
            }
            (Box::new(objects), format, text)
        } else if let Some(header) = Header::find(&mut lines, &names, !may_be_lines, options.is_live)? {
            let text = names.find_in(header.names(), header.below())?;
            let format = Format::Csv(if header.delimiter == NO_DELIMITER { b',' } else { header.delimiter });
            (Box::new(Csv::new(lines, header, text.place)?), format, text)
        } else if may_be_lines {
            (plain_lines(lines, Lines::next_with_text), Format::Lines, TextColumn::default())
        } else if options.is_numeric {
            bail!(
                "it needs a header that names its columns, and rows of numbers below that; if the names are numbers, give them to --scores"
            );
        } else if first.starts_with("```") || first.starts_with("//") {
            bail!("the file begins with `{first}`, which is no data; remove such lines");
        } else {
            bail!(
                "no header names the column `{}`. The file begins: {first}. Add a header, or give --text-column one \
                 of its names; a file with a text on each line takes the ending .txt",
                names.given.as_deref().unwrap_or("text")
            );
        };
        let notes = (format == Format::Lines)
            .then(|| "The file has no header, so each line was read as one text.".into());
        Ok(Self { origin, notes: notes.into_iter().collect(), ..Self::new(records, format, text, options)? })
    }

    /// Opens any text file. Each line is a row, blank or not, and keeps its line break.
    pub fn of_lines(file: impl Read + 'static, options: ReadOptions) -> Result<Self> {
        let source = options.text(file)?;
        let (origin, records) = (source.origin.clone(), plain_lines(Lines::with_breaks(source), Lines::next));
        Ok(Self { origin, ..Self::new(records, Format::Lines, TextColumn::default(), options)? })
    }

    pub(super) fn new(
        records: Box<dyn Records>,
        format: Format,
        text: TextColumn,
        options: ReadOptions,
    ) -> Result<Self> {
        Ok(Self {
            records,
            format,
            origin: Origin::default(),
            on_bad: options.on_bad,
            map: LabelMap::parse(options.label_map)?,
            class_lists: ClassLists::new(),
            notes: Vec::new(),
            text,
            label_column: options.label_column.map(Into::into),
        })
    }

    pub(super) fn columns(&self) -> Result<Columns> {
        let mut columns =
            Columns::new(self.records.names(), self.text, self.label_column.as_deref(), &self.class_lists)?;
        columns.notes.extend(self.notes.iter().cloned());
        Ok(columns)
    }

    pub(super) fn sheet(&self) -> Sheet {
        let delimiter = if let Format::Csv(delimiter) = self.format { delimiter } else { b',' };
        let is_marked = self.origin.needs_mark() || self.format == Format::Workbook;
        Sheet { columns: self.records.names().to_vec(), delimiter, is_marked }
    }
}
