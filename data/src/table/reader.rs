//! Telling a table's format, and reading it a row at a time.

use std::io::Read;

use serde::{Deserialize, Serialize};

use super::columns::{Columns, NO_LABELS, TextColumn, TextNames};
use super::csv::Csv;
use super::header::Header;
use super::jsonl::JsonLines;
use super::lines::Lines;
use crate::labels::ClassNames;
use crate::{Error, OnBad, Result, Sample, Sheet};

/// How a user wants a table read.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    pub text_column: Option<&'a str>,
    pub label_column: Option<&'a str>,
    pub on_bad: OnBad,
    /// Whether a file with no header holds a text on each line.
    pub may_be_lines: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    /// The whole line, in JSON Lines.
    pub json: Option<String>,
    pub fault: Option<String>,
}

impl Row {
    pub fn plain(line: u64, cells: Vec<String>) -> Self {
        Self { line, cells, json: None, fault: None }
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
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
    Lines,
}

struct PlainLines(Lines, [String; 1]);

impl Records for PlainLines {
    fn names(&self) -> &[String] {
        &self.1
    }

    fn next(&mut self) -> Result<Option<Row>> {
        let line = self.0.next_with_text()?;
        Ok(line.map(|line| Row { fault: line.fault, ..Row::plain(line.number, vec![line.text]) }))
    }
}

struct HostRows {
    names: Vec<String>,
    rows: Box<dyn Iterator<Item = Result<Vec<String>>>>,
    count: u64,
}

impl Records for HostRows {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn next(&mut self) -> Result<Option<Row>> {
        self.count += 1;
        Ok(self.rows.next().transpose()?.map(|cells| Row::plain(self.count, cells)))
    }
}

/// A table whose header has been read, and whose rows are still to come.
pub struct TableReader {
    pub(super) records: Box<dyn Records>,
    pub(super) form: Form,
    /// Whether the file began with a byte order mark, as a spreadsheet's does.
    pub(super) is_marked: bool,
    pub(super) on_bad: OnBad,
    text: TextColumn,
    label_column: Option<String>,
}

impl TableReader {
    /// The format is told from the content.
    pub fn open(file: impl Read + 'static, reading: Reading) -> Result<Self> {
        let (mut lines, names) =
            (Lines::new(Box::new(file))?, TextNames(reading.text_column.map(Into::into)));
        let is_marked = lines.is_marked;
        let first = lines.peek(1)?.first().ok_or_else(|| Error::Data("the file is empty".into()))?;
        let (first, may_be_lines) = (first.text.trim().to_owned(), reading.may_be_lines && names.0.is_none());
        let opens = |mark: char, next: &[char]| {
            first
                .strip_prefix(mark)
                .is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with(next))
        };
        let (records, form, text): (Box<dyn Records>, _, _) = if opens('{', &['"', '\'', '}']) {
            let mut objects = JsonLines::new(lines, &names)?;
            let text = objects.text;
            if let Some(key) = reading.label_column.filter(|key| *key != NO_LABELS) {
                objects.expect(key)?;
            }
            (Box::new(objects), Form::JsonLines, text)
        } else if opens('[', if may_be_lines { &['{'] } else { &['{', '"', ']'] }) {
            return Err(Error::Data(
                "this is a JSON array; save it as JSON Lines, with one object on each line".into(),
            ));
        } else if let Some(header) = Header::find(&mut lines, &names, !may_be_lines)? {
            let (form, text) = (Form::Csv(header.delimiter), names.find_in(header.names(), header.below())?);
            (Box::new(Csv::new(lines, header)?), form, text)
        } else if may_be_lines {
            (Box::new(PlainLines(lines, ["text".into()])), Form::Lines, TextColumn::default())
        } else {
            return Err(Error::Data(format!(
                "no header names the column `{}`. The file begins: {}. Add a header, or give --text-column one of \
                 its names; a file with a text on each line takes the ending .txt",
                names.0.as_deref().unwrap_or("text"),
                first.chars().take(200).collect::<String>()
            )));
        };
        Ok(Self { is_marked, ..Self::new(records, form, text, reading) })
    }

    /// From a file that has no lines, such as Parquet. Messages count its rows as if they were.
    pub fn of_rows(
        names: Vec<String>,
        mut rows: impl Iterator<Item = Result<Vec<String>>> + 'static,
        reading: Reading,
    ) -> Result<Self> {
        let first = rows.by_ref().take(20).collect::<Result<Vec<_>>>()?;
        let text = TextNames(reading.text_column.map(Into::into)).find_in(&names, &first)?;
        let rows = Box::new(first.into_iter().map(Ok).chain(rows));
        Ok(Self::new(Box::new(HostRows { names, rows, count: 0 }), Form::Csv(b','), text, reading))
    }

    fn new(records: Box<dyn Records>, form: Form, text: TextColumn, reading: Reading) -> Self {
        let (label_column, on_bad) = (reading.label_column.map(Into::into), reading.on_bad);
        Self { records, form, is_marked: false, on_bad, text, label_column }
    }

    pub(super) fn columns(&self) -> Result<Columns> {
        let mut columns = Columns::new(self.records.names(), self.text, self.label_column.as_deref())?;
        if self.form == Form::Lines {
            columns.notes.push("The file has no header, so each line was read as one text.".into());
        }
        Ok(columns)
    }

    /// For a source that can be read only once. `classes` are the model's.
    pub fn into_feed(mut self, classes: &[String]) -> Result<TableFeed> {
        let first = self.records.next()?;
        let (mut columns, classes) = (self.columns()?, ClassNames::new(classes));
        columns.seek_labels(first.as_slice(), &classes);
        Ok(TableFeed { reader: self, columns, classes, first, count: 0 })
    }
}

/// Samples as they arrive.
pub struct TableFeed {
    reader: TableReader,
    columns: Columns,
    classes: ClassNames,
    first: Option<Row>,
    count: usize,
}

pub enum Arrival {
    /// With the cells of its row.
    Sample(Sample, Vec<String>),
    /// A row that was left out, and why.
    Skipped(String),
}

impl TableFeed {
    pub fn has_labels(&self) -> bool {
        self.columns.label.is_some()
    }

    pub fn notes(&self) -> &[String] {
        &self.columns.notes
    }

    pub fn sheet(&self) -> Sheet {
        sheet(&self.columns, self.reader.form, self.reader.is_marked)
    }

    /// Waits for the next row. `None` is the end.
    pub fn read(&mut self) -> Result<Option<Arrival>> {
        let row = self.first.take().map_or_else(|| self.reader.records.next(), |row| Ok(Some(row)))?;
        let Some(row) = row else { return Ok(None) };
        // The first rows may have had no label.
        self.count += 1;
        let has_new_key = self.reader.records.names().len() > self.columns.names.len();
        if self.columns.label.is_none() && (has_new_key || self.count <= super::LOOKED_AT) {
            self.columns = self.reader.columns()?;
            self.columns.seek_labels(std::slice::from_ref(&row), &self.classes);
        }
        match self.columns.sample(&row, &self.classes) {
            Ok(sample) => Ok(Some(Arrival::Sample(sample, row.cells))),
            Err(why) if self.reader.on_bad == OnBad::Skip => Ok(Some(Arrival::Skipped(why))),
            Err(why) => Err(self.reader.on_bad.refusal(&why)),
        }
    }
}

pub(super) fn sheet(columns: &Columns, form: Form, is_marked: bool) -> Sheet {
    let delimiter = if let Form::Csv(delimiter) = form { delimiter } else { b',' };
    Sheet { columns: columns.names.clone(), delimiter, is_marked }
}
