//! Writing a table out again with other texts, in the format that it came in.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::columns::TextColumn;
use super::{Columns, Form, IN_MEMORY, Row, Spool, Table, column_key};
use crate::data::decode_text;
use crate::{Error, Result};

impl Table {
    /// Any text file. Each line is a row.
    pub fn of_lines(bytes: &[u8]) -> Result<Self> {
        let content = decode_text(bytes)?;
        if content.trim().is_empty() {
            return Err(Error::Data("the file is empty".into()));
        }
        let mut rows = Spool::new(IN_MEMORY);
        for (text, line) in content.split_inclusive('\n').zip(1..) {
            rows.push(&Row::plain(line, vec![text.into()]))?;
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

    pub fn texts(&self) -> Result<Vec<String>> {
        self.rows.iter().map(|row| Ok(row?.cell(self.columns.text).to_owned())).collect()
    }

    /// In UTF-8, with one of `texts` for each row.
    pub fn copy_with(&self, texts: &[String]) -> Result<Vec<u8>> {
        let (rows, key) =
            (self.rows.iter().collect::<Result<Vec<_>>>()?, &self.columns.names[self.columns.text]);
        match self.form {
            Form::Lines => Ok(texts.concat().into_bytes()),
            Form::Csv(delimiter) => self
                .csv_with(rows, delimiter, texts)
                .map_err(|error| Error::Data(format!("the copy can't be made: {error}"))),
            Form::JsonLines => {
                let line = |(row, text): (&Row, &String)| {
                    let replaced =
                        row.json.as_ref().and_then(|json| with_value(json, &column_key(key), text));
                    replaced.ok_or_else(|| Error::Data(format!("line {}: no `{key}`", row.line)))
                };
                Ok(rows.iter().zip(texts).map(line).collect::<Result<String>>()?.into_bytes())
            }
        }
    }

    fn csv_with(&self, rows: Vec<Row>, delimiter: u8, texts: &[String]) -> csv::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut writer =
            csv::WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(&mut bytes);
        writer.write_record(&self.columns.names)?;
        for (Row { mut cells, .. }, text) in rows.into_iter().zip(texts) {
            cells[self.columns.text] = without_new_formula(&cells[self.columns.text], text);
            writer.write_record(cells)?;
        }
        writer.flush()?;
        drop(writer);
        Ok(bytes)
    }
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
