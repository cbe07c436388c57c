//! Parquet files, read as tables of text.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_engine::data::Table;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::failure::bad_input;

pub const MAGIC: &[u8] = b"PAR1";

pub fn read_table(path: &Path, text_column: Option<&str>) -> Result<Table> {
    let place = path.display();
    let damaged = |why: String| {
        bad_input(format!(
            "{place}: {why}; the file must be whole Parquet, plain or packed with Snappy or gzip"
        ))
    };
    // The crate panics on some damaged pages.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let read = std::panic::catch_unwind(|| cells(path));
    std::panic::set_hook(hook);
    let (columns, rows) = read
        .map_err(|_| damaged("a page is damaged".into()))?
        .map_err(|error| damaged(error.to_string().replace(" error:", ":")))?;
    Table::from_cells(columns, rows, text_column).with_context(|| place.to_string())
}

fn cells(path: &Path) -> Result<(Vec<String>, Vec<Vec<String>>), ParquetError> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let columns =
        reader.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name().to_owned());
    let cell = |(_, field): (String, Field)| match field {
        Field::Null => String::new(),
        Field::Str(text) => text,
        Field::Float(number) => number.to_string(),
        Field::Double(number) => number.to_string(),
        other => other.to_string(),
    };
    let rows = reader.get_row_iter(None)?.map(|row| Ok(row?.into_columns().into_iter().map(cell).collect()));
    Ok((columns.collect(), rows.collect::<Result<_, ParquetError>>()?))
}
