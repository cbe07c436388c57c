//! Parquet files, read as tables of text.

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use driftwise_engine::data::{Reading, TableReader};
use driftwise_engine::{Error, Result};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

pub const MAGIC: &[u8] = b"PAR1";

pub fn open(path: &Path, reading: Reading) -> Result<TableReader> {
    let (names, mut rows) = guarded(|| {
        let reader = SerializedFileReader::new(File::open(path)?)?;
        let fields = reader.metadata().file_metadata().schema().get_fields();
        Ok((fields.iter().map(|field| field.name().to_owned()).collect(), reader.into_iter()))
    })?;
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

/// The crate panics on some damaged pages.
fn guarded<T>(read: impl FnOnce() -> std::result::Result<T, ParquetError>) -> Result<T> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    panic::set_hook(hook);
    let why = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string().replace(" error:", ":"),
        Err(_) => "a page is damaged".into(),
    };
    Err(Error::Data(format!(
        "{why}; the file must be whole Parquet, plain or packed with Snappy, gzip or zstd"
    )))
}
