//! Writing a table out again with other texts, in the format that it came in.

use std::io::Read;

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::columns::TextColumn;
use super::lines::Lines;
use super::{Columns, Form, Row, Scratch, Spool, Table, column_key};
use crate::{Error, Result};

impl Table {
    /// Any text file. Each line is a row.
    pub fn of_lines(file: impl Read + 'static, scratch: Scratch) -> Result<Self> {
        let (mut lines, mut rows, mut is_empty) = (Lines::new(Box::new(file))?, Spool::new(scratch), true);
        while let Some(line) = lines.next_with_break()? {
            is_empty &= line.is_blank();
            let row = Row { fault: line.fault, ..Row::plain(line.number, vec![line.text]) };
            row.check().map_err(Error::Data)?;
            rows.push(&row)?;
            Self::check_length(rows.len())?;
        }
        if is_empty {
            return Err(Error::Data("the file is empty".into()));
        }
        Ok(Self {
            columns: Columns::new(&["text".into()], TextColumn::default(), None)?,
            rows,
            splits: Default::default(),
            form: Form::Lines,
            is_marked: false,
            on_bad: Default::default(),
        })
    }

    /// Of its copies.
    pub fn extension(&self) -> &'static str {
        match self.form {
            Form::Csv(b'\t') => "tsv",
            Form::Csv(_) => "csv",
            Form::JsonLines => "jsonl",
            Form::Lines => "txt",
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = Result<String>> {
        self.rows.iter().map(|row| Ok(row?.cell(self.columns.text).to_owned()))
    }

    /// The pieces of a copy in UTF-8, a row at a time. `change` takes a row's place and its text.
    pub fn copy_with(
        &self,
        change: impl Fn(usize, &str) -> Result<String>,
    ) -> impl Iterator<Item = Result<Vec<u8>>> {
        let (column, key) = (self.columns.text, &self.columns.names[self.columns.text]);
        let copy = move |(place, row): (usize, Result<Row>)| {
            let mut row = row?;
            let text = change(place, row.cell(column))?;
            match self.form {
                Form::Lines => Ok(text.into_bytes()),
                Form::Csv(delimiter) => {
                    row.cells[column] = without_new_formula(row.cell(column), &text);
                    csv_row(&row.cells, delimiter)
                }
                Form::JsonLines => {
                    let line = row.json.and_then(|json| with_value(&json, &column_key(key), &text));
                    line.map(String::into_bytes)
                        .ok_or_else(|| Error::Data(format!("line {}: no `{key}`", row.line)))
                }
            }
        };
        let header = if let Form::Csv(delimiter) = self.form {
            Some(csv_row(&self.columns.names, delimiter))
        } else {
            None
        };
        header.into_iter().chain(self.rows.iter().enumerate().map(copy))
    }
}

fn csv_row(cells: &[String], delimiter: u8) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(&mut bytes);
    writer.write_record(cells).map_err(|error| Error::Data(format!("the copy can't be made: {error}")))?;
    drop(writer);
    Ok(bytes)
}

/// A spreadsheet would run a typo such as `@hat` for `what`. A space before it prevents that, and no tokenizer minds.
fn without_new_formula(original: &str, noisy: &str) -> String {
    let is_formula = |text: &str| text.starts_with(['=', '+', '-', '@']);
    format!("{}{noisy}", if is_formula(noisy) && !is_formula(original) { " " } else { "" })
}

/// Replaces one value of a JSON object and no other byte, so that keys keep their order and numbers their digits.
fn with_value(object: &str, column: &str, text: &str) -> Option<String> {
    let mut next = object.find('{')? + 1;
    loop {
        let mut keys = Deserializer::from_str(&object[next..]).into_iter::<String>();
        let key = keys.next()?.ok()?;
        let rest = object[next + keys.byte_offset()..].trim_start().strip_prefix(':')?.trim_start();
        let mut values = Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let (start, after) = (object.len() - rest.len(), &rest[values.byte_offset()..]);
        if column_key(&key) == column {
            return Some(format!("{}{}{after}\n", &object[..start], serde_json::Value::from(text)));
        }
        next = object.len() - after.trim_start().strip_prefix(',')?.len();
    }
}
