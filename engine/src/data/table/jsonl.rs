//! JSON Lines: one object a line, whose keys are the columns.

use serde_json::{Map, Value};

use super::{Cells, Row, TextNames, column_key};
use crate::{Error, Result};

pub(super) fn parse(content: &str, names: &TextNames) -> Result<Cells> {
    let (mut columns, mut rows) = (Vec::<String>::new(), Vec::new());
    for (text, line) in content.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty()) {
        let object: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
            Error::Data(format!(
                "line {line}, column {}: not a whole JSON object; put one object on each line",
                error.column()
            ))
        })?;
        if !object.iter().any(|(key, value)| names.has(key) && (value.is_string() || value.is_number())) {
            return Err(Error::Data(format!(
                "line {line}: no text; give every object a string under the key `{}`",
                names.0[0]
            )));
        }
        let mut cells = Vec::new();
        for (key, value) in object {
            let key = column_key(&key);
            let column = columns.iter().position(|known| *known == key).unwrap_or_else(|| {
                columns.push(key);
                columns.len() - 1
            });
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = match value {
                Value::Null => String::new(),
                Value::String(text) => text,
                other => other.to_string(),
            };
        }
        rows.push(Row { line, cells });
    }
    Ok((columns, rows))
}
