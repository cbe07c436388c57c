//! The code that Parquet and Arrow share: typed rows, shards, and the features that `datasets` records.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use serde_bytes::ByteBuf;
use serde_json::{Value, json};

use super::inputs::{InputKind, TextColumn};
use super::labels::ClassLists;
use super::lines::too_long;
use super::reader::{Format, TableReader};
use super::row::{FixedRecords, Row};
use crate::limits::LONGEST_ROW;
use crate::{Error, ReadOptions, Result};

/// The key of a file's metadata under which `datasets` describes its columns.
pub(super) const FEATURES: &str = "huggingface";

pub(super) enum Field {
    Value(Value),
    /// A file's name and its bytes.
    File(String, Vec<u8>),
}

impl Field {
    /// A column of plain bytes, as pandas, Polars and Spark save images. A text may start as a BMP does.
    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        match bytes_value(bytes) {
            Value::Object(_) if infer::is_image(bytes) => Self::File(String::new(), bytes.into()),
            value => Self::Value(value),
        }
    }
}

pub(super) type Fields = Box<dyn Iterator<Item = Result<Vec<Field>>>>;

/// Returns rows that consist of only this error.
pub(super) fn failing(error: Error) -> Fields {
    Box::new(std::iter::once(Err(error)))
}

/// One file of a table.
pub struct Shard {
    pub(super) names: Vec<String>,
    pub(super) features: Option<String>,
    pub(super) rows: Fields,
}

impl TableReader {
    /// Reads a table from shards, opening each on demand. Messages count the rows as lines.
    pub fn of_shards(
        mut shards: impl Iterator<Item = Result<Shard>> + 'static,
        options: ReadOptions,
    ) -> Result<Self> {
        let Shard { names, features, rows } =
            shards.next().ok_or_else(|| Error::Data("the data has no files".into()))??;
        let own = names.clone();
        let later = shards.flat_map(move |shard| match shard {
            Ok(shard) if shard.names == own => shard.rows,
            Ok(_) => {
                failing(Error::Data("its files have different columns; keep one table in a folder".into()))
            }
            Err(error) => failing(error),
        });
        let mut rows = rows.chain(later);
        let first = rows.by_ref().take(20).collect::<Result<Vec<_>>>()?;
        let wanted = options.text_names();
        let is_image = |field: &Field| matches!(field, Field::File(_, bytes) if infer::is_image(bytes));
        let images = first.iter().find_map(|fields| fields.iter().position(is_image));
        let text = match images.filter(|_| wanted.given.is_none()) {
            Some(place) => TextColumn { place, is_guessed: false, kind: InputKind::Images },
            None => wanted.find_in(&names, &first.iter().map(|fields| cells(fields)).collect::<Vec<_>>())?,
        };
        let rows = first.into_iter().map(Ok).chain(rows).zip(1..);
        let records = FixedRecords::boxed(names, rows.map(move |(fields, line)| row(line, fields?, text)));
        let reader = Self::new(records, Format::Csv(b','), text, options)?;
        Ok(Self { class_lists: class_lists(features), ..reader })
    }
}

fn cells(fields: &[Field]) -> Vec<String> {
    let cell = |field: &Field| match field {
        Field::File(text, _) | Field::Value(Value::String(text)) => text.clone(),
        Field::Value(Value::Null) => String::new(),
        // JSON would write a whole float with `.0`.
        Field::Value(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Field::Value(other) => other.to_string(),
    };
    fields.iter().map(cell).collect()
}

fn row(line: u64, fields: Vec<Field>, text: TextColumn) -> Result<Row> {
    let mut row = Row::plain(line, cells(&fields));
    if row.cells.iter().map(String::len).sum::<usize>() > LONGEST_ROW {
        return Err(too_long(line));
    }
    match (text.kind, fields.into_iter().nth(text.place)) {
        (InputKind::Images, Some(Field::File(_, bytes))) => row.image = Some(ByteBuf::from(bytes)),
        (InputKind::Text, Some(Field::Value(Value::Array(_) | Value::Object(_)))) => {
            row.fault =
                Some("its text is several values, or bytes that are not UTF-8; save it as a string".into());
        }
        _ => {}
    }
    Ok(row)
}

/// Reads the class names of each column. A column of lists has its `names` one level down.
fn class_lists(features: Option<String>) -> ClassLists {
    let features: Value = features.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    let list = |(column, feature): (&String, &Value)| {
        let names =
            [feature, &feature["feature"], &feature[0]].into_iter().find_map(|own| own.get("names"))?;
        Some((column.clone(), serde_json::from_value(names.clone()).ok()?))
    };
    features["info"]["features"].as_object().into_iter().flatten().filter_map(list).collect()
}

/// Reads UTF-8 bytes as text, since some writers do not mark it as such. Other bytes are only counted.
pub(super) fn bytes_value(bytes: &[u8]) -> Value {
    std::str::from_utf8(bytes).map_or_else(|_| json!({ "bytes": bytes.len() }), Into::into)
}

/// Runs `read`, silently turning a panic into an error, since the crates panic on some damaged files. `whole`
/// describes a valid file, for the message.
pub(super) fn guarded<T, E: Display>(whole: &str, read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static SILENCER: Once = Once::new();
    thread_local!(static IS_READING: Cell<bool> = const { Cell::new(false) });
    SILENCER.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_READING.get() {
                report(panic);
            }
        }));
    });
    IS_READING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_READING.set(false);
    let why = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string().replace(" error:", ":"),
        Err(_) => "it is damaged".into(),
    };
    Err(Error::Data(format!("{why}; the file must be {whole}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_a_text_only_in_utf8() {
        let of = |bytes| row(1, vec![Field::of_bytes(bytes)], TextColumn::default()).unwrap();
        assert_eq!(of(b"BMW drivers").cell(0), "BMW drivers");
        assert_eq!((of("café".as_bytes()).check(), of("café".as_bytes()).cell(0)), (Ok(()), "café"));
        assert!(of(b"caf\xe9").check().unwrap_err().contains("not UTF-8"));
    }
}
