//! Parquet files, read as tables of text.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::{Error, Reading, Result, Table, TableReader};

pub const MAGIC: &[u8] = b"PAR1";

pub fn open(path: &Path, reading: Reading) -> Result<TableReader> {
    let (names, count, mut rows) = guarded(|| {
        let reader = SerializedFileReader::new(File::open(path)?)?;
        let metadata = reader.metadata();
        let fields = metadata.file_metadata().schema().get_fields();
        let count =
            metadata.row_groups().iter().fold(0i64, |count, group| count.saturating_add(group.num_rows()));
        Ok((fields.iter().map(|field| field.name().to_owned()).collect(), count, reader.into_iter()))
    })?;
    // Runs of equal values take no space, so a small file may have any number of rows.
    Table::check_length(count.try_into().unwrap_or(usize::MAX))?;
    let rows = std::iter::from_fn(move || guarded(|| rows.next().transpose()).transpose());
    TableReader::of_rows(
        names,
        rows.map(|row| Ok(row?.into_columns().into_iter().map(cell).collect())),
        reading,
    )
}

fn cell((_, field): (String, Field)) -> String {
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text,
        // Some writers store text with no mark that it is text.
        Field::Bytes(bytes) if bytes.as_utf8().is_ok() => String::from_utf8_lossy(bytes.data()).into_owned(),
        Field::Float(number) if number.is_nan() => String::new(),
        Field::Double(number) if number.is_nan() => String::new(),
        Field::Float(number) => number.to_string(),
        Field::Double(number) => number.to_string(),
        other => other.to_string(),
    }
}

/// The crate panics on some damaged pages. Those become errors, with no report of a panic.
fn guarded<T>(read: impl FnOnce() -> std::result::Result<T, ParquetError>) -> Result<T> {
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
        Err(_) => "a page is damaged".into(),
    };
    Err(Error::Data(format!(
        "{why}; the file must be whole Parquet, plain or packed with Snappy, gzip or zstd"
    )))
}
