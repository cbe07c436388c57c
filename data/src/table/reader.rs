//! Telling a table's format, and reading it a row at a time.

use std::io::Read;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::array;
use super::csv::{Csv, NO_DELIMITER};
use super::header::Header;
use super::inputs::{TextColumn, TextNames};
use super::json::Objects;
use super::labels::{ClassLists, Columns, NO_LABELS};
use super::lines::{Lines, Source};
use crate::text::{Origin, Text, encoding_named, unreadable};
use crate::{Error, LabelMap, OnBad, Result, Sheet};

/// How a user wants their data read.
#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a> {
    pub text_column: Option<&'a str>,
    pub label_column: Option<&'a str>,
    pub label_map: Option<&'a str>,
    pub encoding: Option<&'a str>,
    /// Of a workbook.
    pub sheet: Option<&'a str>,
    pub on_bad: OnBad,
    /// Whether a file with no header holds a text on each line.
    pub may_be_lines: bool,
    /// Whether the rows may come slowly, so that none is read ahead of need.
    pub is_live: bool,
}

impl ReadOptions<'_> {
    pub fn encoding(&self) -> Result<Option<&'static encoding_rs::Encoding>> {
        self.encoding.map(encoding_named).transpose()
    }

    pub(super) fn text(&self, file: impl Read + 'static) -> Result<Source> {
        Text::new(Box::new(file) as Box<dyn Read>, self.encoding()?, self.is_live).checked()
    }

    pub(super) fn text_names(&self) -> TextNames {
        TextNames(self.text_column.map(Into::into))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    /// The whole object, in JSON.
    pub json: Option<String>,
    /// A file's bytes, in a table of images.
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

    pub fn check(&self) -> std::result::Result<(), String> {
        self.fault.as_ref().map_or(Ok(()), |why| Err(format!("line {}: {why}", self.line)))
    }
}

pub(super) trait Records {
    /// Of the columns so far.
    fn names(&self) -> &[String];

    fn next(&mut self) -> Result<Option<Row>>;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// With its delimiter.
    Csv(u8),
    JsonLines,
    JsonArray,
    Workbook,
    Lines,
}

/// A text on each line.
struct PlainLines {
    lines: Lines,
    keeps_blanks: bool,
    names: [String; 1],
}

impl PlainLines {
    fn boxed(lines: Lines, keeps_blanks: bool) -> Box<Self> {
        Box::new(Self { lines, keeps_blanks, names: ["text".into()] })
    }
}

impl Records for PlainLines {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn next(&mut self) -> Result<Option<Row>> {
        let line = if self.keeps_blanks { self.lines.next() } else { self.lines.next_with_text() }?;
        Ok(line.map(|line| Row { fault: line.fault, ..Row::plain(line.number, vec![line.text]) }))
    }
}

/// A table whose header has been read, and whose rows are still to come.
pub struct TableReader {
    pub(super) records: Box<dyn Records>,
    pub(super) form: Form,
    pub(super) origin: Origin,
    pub(super) on_bad: OnBad,
    pub(super) map: LabelMap,
    pub(super) class_lists: ClassLists,
    pub(super) notes: Vec<String>,
    pub(super) text: TextColumn,
    pub(super) label_column: Option<String>,
}

impl TableReader {
    /// A file of text. Its format is told from its content.
    pub fn open(file: impl Read + 'static, reading: ReadOptions) -> Result<Self> {
        let (mut source, names) = (reading.text(file)?, reading.text_names());
        let (origin, may_be_lines) = (source.origin.clone(), reading.may_be_lines && names.0.is_none());
        let marks = |start: &[u8]| {
            start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(2).collect::<Vec<_>>()
        };
        let start =
            source.peek(|start| start.len() > 1 << 20 || !matches!(marks(start)[..], [] | [b'[' | b'{']));
        let form = match marks(start.map_err(unreadable)?)[..] {
            [b'[', b'{'] => Some(Form::JsonArray),
            [b'[', b'"' | b'[' | b']'] if !may_be_lines => Some(Form::JsonArray),
            [b'{', b'"' | b'\'' | b'}'] => Some(Form::JsonLines),
            _ => None,
        };
        let mut lines =
            if form == Some(Form::JsonArray) { array::objects(source) } else { Lines::new(source) };
        let first = lines.peek(1)?.first().ok_or_else(|| Error::Data("the file is empty".into()))?;
        let first: String = first.text.trim().chars().take(200).collect();
        let (records, form, text): (Box<dyn Records>, _, _) = if let Some(form) = form {
            let mut objects = Objects::new(lines, &names)?;
            let text = objects.text;
            if let Some(key) = reading.label_column.filter(|key| *key != NO_LABELS) {
                objects.expect(key)?;
            }
            (Box::new(objects), form, text)
        } else if let Some(header) = Header::find(&mut lines, &names, !may_be_lines, reading.is_live)? {
            let text = names.find_in(header.names(), header.below())?;
            let form = Form::Csv(if header.delimiter == NO_DELIMITER { b',' } else { header.delimiter });
            (Box::new(Csv::new(lines, header, text.place)?), form, text)
        } else if may_be_lines {
            (PlainLines::boxed(lines, false), Form::Lines, TextColumn::default())
        } else if first.starts_with("```") || first.starts_with("//") {
            return Err(Error::Data(format!(
                "the file begins with `{first}`, which is no data; remove such lines"
            )));
        } else {
            return Err(Error::Data(format!(
                "no header names the column `{}`. The file begins: {first}. Add a header, or give --text-column one \
                 of its names; a file with a text on each line takes the ending .txt",
                names.0.as_deref().unwrap_or("text"),
            )));
        };
        let notes = (form == Form::Lines)
            .then(|| "The file has no header, so each line was read as one text.".into());
        Ok(Self { origin, notes: notes.into_iter().collect(), ..Self::new(records, form, text, reading)? })
    }

    /// Any text file. Each line is a row, blank or not, and keeps its line break.
    pub fn of_lines(file: impl Read + 'static, reading: ReadOptions) -> Result<Self> {
        let source = reading.text(file)?;
        let (origin, records) = (source.origin.clone(), PlainLines::boxed(Lines::with_breaks(source), true));
        Ok(Self { origin, ..Self::new(records, Form::Lines, TextColumn::default(), reading)? })
    }

    pub(super) fn new(
        records: Box<dyn Records>,
        form: Form,
        text: TextColumn,
        reading: ReadOptions,
    ) -> Result<Self> {
        Ok(Self {
            records,
            form,
            origin: Origin::default(),
            on_bad: reading.on_bad,
            map: LabelMap::parse(reading.label_map)?,
            class_lists: ClassLists::new(),
            notes: Vec::new(),
            text,
            label_column: reading.label_column.map(Into::into),
        })
    }

    pub(super) fn columns(&self) -> Result<Columns> {
        let mut columns =
            Columns::new(self.records.names(), self.text, self.label_column.as_deref(), &self.class_lists)?;
        columns.notes.extend(self.notes.iter().cloned());
        Ok(columns)
    }

    pub(super) fn sheet(&self) -> Sheet {
        let delimiter = if let Form::Csv(delimiter) = self.form { delimiter } else { b',' };
        let is_marked = self.origin.needs_mark() || self.form == Form::Workbook;
        Sheet { columns: self.records.names().to_vec(), delimiter, is_marked }
    }
}
