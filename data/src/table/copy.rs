//! Writes a copy of a table with changed texts, in the format that it came in.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::nan::NanMask;
use super::{Format, Row, Table, column_key};
use crate::{Error, Result};

impl Table {
    /// Returns the file extension for a copy of this table.
    pub fn extension(&self) -> &'static str {
        match self.format {
            Format::Csv(b'\t') => "tsv",
            Format::Csv(_) | Format::Workbook => "csv",
            Format::JsonArray => "json",
            Format::JsonLines => "jsonl",
            Format::Lines => "txt",
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = Result<String>> {
        self.rows.iter().map(|row| Ok(row?.cell(self.columns.text.place).to_owned()))
    }

    /// Yields a UTF-8 copy, a row at a time. `change` takes a row's index and its text.
    pub fn copy_with(
        &self,
        change: impl Fn(usize, &str) -> Result<String>,
    ) -> impl Iterator<Item = Result<Vec<u8>>> {
        let (column, key) = (self.columns.text.place, &self.columns.names[self.columns.text.place]);
        let delimiter = self.sheet.delimiter;
        let copy = move |(place, row): (usize, Result<Row>)| {
            let mut row = row?;
            let text = change(place, row.cell(column))?;
            match self.format {
                Format::Lines => Ok(text.into_bytes()),
                Format::Csv(_) | Format::Workbook => {
                    row.cells[column] = without_new_formula(row.cell(column), &text);
                    csv_row(&row.cells, delimiter)
                }
                Format::JsonLines | Format::JsonArray => {
                    let object = row.json.and_then(|json| with_value(&json, &column_key(key), &text));
                    let object =
                        object.ok_or_else(|| Error::Data(format!("line {}: no `{key}`", row.line)))?;
                    let comma =
                        if self.format == Format::JsonArray && place + 1 < self.count() { "," } else { "" };
                    Ok(format!("{object}{comma}\n").into_bytes())
                }
            }
        };
        let (start, end) = match self.format {
            Format::Csv(_) | Format::Workbook => {
                let mark = if self.sheet.is_marked { "\u{feff}".as_bytes() } else { &[] };
                (csv_row(&self.columns.names, delimiter).map(|header| [mark, &header].concat()), "")
            }
            Format::JsonArray => (Ok(b"[\n".into()), "]\n"),
            Format::JsonLines | Format::Lines => (Ok(Vec::new()), ""),
        };
        [start].into_iter().chain(self.rows.iter().enumerate().map(copy)).chain([Ok(end.into())])
    }
}

fn csv_row(cells: &[String], delimiter: u8) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(&mut bytes);
    writer.write_record(cells).map_err(|error| Error::Data(format!("the copy can't be made: {error}")))?;
    drop(writer);
    Ok(bytes)
}

/// Stops a spreadsheet from running a typo such as `@hat`, with a leading space that tokenizers ignore.
fn without_new_formula(original: &str, noisy: &str) -> String {
    let is_formula = |text: &str| text.starts_with(['=', '+', '-', '@']);
    format!("{}{noisy}", if is_formula(noisy) && !is_formula(original) { " " } else { "" })
}

/// Replaces one value of a JSON object and no other byte, so that keys keep their order and numbers their digits.
fn with_value(written: &str, column: &str, text: &str) -> Option<String> {
    let object = String::from_utf8(NanMask::over(written)).ok()?;
    let mut next = object.find('{')? + 1;
    loop {
        let mut keys = Deserializer::from_str(&object[next..]).into_iter::<String>();
        let key = keys.next()?.ok()?;
        let rest = object[next + keys.byte_offset()..].trim_start().strip_prefix(':')?.trim_start();
        let mut values = Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let (start, after) = (object.len() - rest.len(), &rest[values.byte_offset()..]);
        if column_key(&key) == column {
            // A mask starts with a space, which was passed over.
            let start = start - usize::from(written[..start].ends_with('N'));
            let (before, after) = (&written[..start], &written[written.len() - after.len()..]);
            return Some(format!("{before}{}{after}", serde_json::Value::from(text)));
        }
        next = object.len() - after.trim_start().strip_prefix(',')?.len();
    }
}
