//! Reads Arrow's stream format, in which `datasets` saves to disk.

use std::io::{BufRead, BufReader, Read};

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, downcast_primitive_array};
use arrow_ipc::reader::StreamDecoder;
use arrow_schema::{ArrowError, DataType};
use serde_json::Value;

use super::Table;
use super::columnar::{FEATURES, Field, Fields, Shard, bytes_value, failing, guarded};
use crate::limits::LONGEST_ROW;
use crate::{Error, Result};

const WHOLE: &str = "a whole Arrow stream with no compression, as save_to_disk() writes it";

/// Reads the next record batch. It allocates only as bytes arrive, whatever lengths the file states.
fn next_batch(
    file: &mut impl BufRead,
    decoder: &mut StreamDecoder,
) -> Result<Option<RecordBatch>, ArrowError> {
    loop {
        let arrived = file.fill_buf()?;
        if arrived.is_empty() {
            return decoder.finish().map(|()| None);
        }
        let (length, mut unread) = (arrived.len(), arrived.into());
        let batch = decoder.decode(&mut unread)?;
        file.consume(length - unread.len());
        if batch.is_some() {
            return Ok(batch);
        }
    }
}

impl Shard {
    pub const ARROW: &[u8] = &[0xff; 4];

    pub fn of_arrow(file: impl Read + 'static) -> Result<Self> {
        let (mut file, mut decoder) = (BufReader::new(file), StreamDecoder::new());
        let mut next = move || guarded(WHOLE, || next_batch(&mut file, &mut decoder));
        let first = next()?.ok_or_else(|| Error::Data("the file has no rows".into()))?;
        let schema = first.schema();
        let batches = [Ok(first)].into_iter().chain(std::iter::from_fn(move || next().transpose()));
        let rows_of = |batch: RecordBatch| -> Result<Fields> {
            // A column of nulls takes no space, so a small file may have any number of rows.
            Table::check_length(batch.num_rows())?;
            Ok(Box::new((0..batch.num_rows()).map(move |row| fields(&batch, row))))
        };
        let rows = batches.flat_map(move |batch| batch.and_then(rows_of).unwrap_or_else(failing));
        Ok(Self {
            names: schema.fields().iter().map(|field| field.name().clone()).collect(),
            features: schema.metadata().get(FEATURES).cloned(),
            rows: Box::new(rows),
        })
    }
}

fn fields(batch: &RecordBatch, row: usize) -> Result<Vec<Field>> {
    let mut room = LONGEST_ROW / size_of::<Value>();
    let mut field = |column: &dyn Array| {
        if let Some(bytes) = binary(column, row) {
            return Some(Field::of_bytes(bytes));
        }
        let file = column.as_struct_opt().and_then(|parts| {
            let bytes = binary(parts.column_by_name("bytes")?, row)?;
            Some((value(parts.column_by_name("path")?, row, &mut room)?, bytes))
        });
        match file {
            Some((path, bytes)) => Some(Field::File(path.as_str().unwrap_or_default().into(), bytes.into())),
            None => value(column, row, &mut room).map(Field::Value),
        }
    };
    guarded(WHOLE, || {
        batch.columns().iter().map(|column| field(column).ok_or("a row holds too many values")).collect()
    })
}

fn binary(array: &dyn Array, row: usize) -> Option<&[u8]> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::Binary => Some(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => Some(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => Some(array.as_binary_view().value(row)),
        _ => None,
    }
}

/// Converts one value to JSON. Returns `None` once more values were read than there is `room` for.
fn value(array: &dyn Array, row: usize, room: &mut usize) -> Option<Value> {
    *room = room.checked_sub(1)?;
    let mut list = |items: &dyn Array| (0..items.len()).map(|item| value(items, item, room)).collect();
    if array.is_null(row) {
        return Some(Value::Null);
    }
    Some(downcast_primitive_array!(
        array => serde_json::from_str(&format!("{:?}", array.value(row))).unwrap_or_default(),
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).into(),
        DataType::Utf8View => array.as_string_view().value(row).into(),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => bytes_value(binary(array, row)?),
        DataType::List(_) => return list(&array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => return list(&array.as_list::<i64>().value(row)),
        DataType::FixedSizeList(..) => return list(&array.as_fixed_size_list().value(row)),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let key = value(dictionary.keys(), row, room)?.as_u64()?;
            return value(dictionary.values(), key as usize, room);
        }
        DataType::Struct(fields) => {
            let parts = fields.iter().zip(array.as_struct().columns());
            return parts.map(|(field, part)| Some((field.name().clone(), value(part, row, room)?))).collect();
        }
        _ => Value::Null,
    ))
}
