//! Reads Parquet files a row at a time.

use std::fs::File;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field as Stored;
use serde_json::Value;

use super::Table;
use super::columnar::{FEATURES, Field, Shard, bytes_value, guarded};
use crate::Result;

const WHOLE: &str = "whole Parquet, plain or packed with Snappy, gzip or zstd";

impl Shard {
    pub const PARQUET: &[u8] = b"PAR1";

    pub fn of_parquet(file: File) -> Result<Self> {
        let (names, features, count, mut rows) = guarded(WHOLE, || {
            let reader = SerializedFileReader::new(file)?;
            let (groups, about) = (reader.metadata().row_groups(), reader.metadata().file_metadata());
            let names = about.schema().get_fields().iter().map(|field| field.name().to_owned()).collect();
            let features = about.key_value_metadata().into_iter().flatten().find(|pair| pair.key == FEATURES);
            let count = groups.iter().fold(0i64, |count, group| count.saturating_add(group.num_rows()));
            let features = features.and_then(|pair| pair.value.clone());
            Ok::<_, ParquetError>((names, features, count, reader.into_iter()))
        })?;
        // Runs of equal values take no space, so a small file may have any number of rows.
        Table::check_length(count.try_into().unwrap_or(usize::MAX))?;
        let rows = std::iter::from_fn(move || guarded(WHOLE, || rows.next().transpose()).transpose());
        let rows = rows.map(|row| Ok(row?.get_column_iter().map(|(_, stored)| field(stored)).collect()));
        Ok(Self { names, features, rows: Box::new(rows) })
    }
}

fn field(stored: &Stored) -> Field {
    let group = match stored {
        Stored::Group(group) => group,
        Stored::Bytes(bytes) => return Field::of_bytes(bytes.data()),
        _ => return Field::Value(value(stored)),
    };
    let part = |name: &str| group.get_column_iter().find(|(own, _)| *own == name).map(|(_, part)| part);
    match (part("bytes"), part("path").map(value)) {
        (Some(Stored::Bytes(bytes)), Some(path)) => {
            Field::File(path.as_str().unwrap_or_default().into(), bytes.data().into())
        }
        _ => Field::Value(value(stored)),
    }
}

fn value(stored: &Stored) -> Value {
    match stored {
        Stored::Null => Value::Null,
        Stored::Str(text) => text.as_str().into(),
        Stored::Bytes(bytes) => bytes_value(bytes.data()),
        Stored::Group(group) => {
            group.get_column_iter().map(|(name, part)| (name.clone(), value(part))).collect()
        }
        Stored::ListInternal(list) => list.elements().iter().map(value).collect(),
        Stored::Float(number) => number.to_string().parse::<f64>().map_or(Value::Null, Into::into),
        Stored::Double(number) => (*number).into(),
        other => other.to_string().parse::<i64>().map_or_else(|_| other.to_string().into(), Into::into),
    }
}
