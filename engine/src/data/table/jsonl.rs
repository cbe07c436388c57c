//! JSON Lines: one object a line, whose keys are the columns.

use serde_json::{Map, Value};

use super::columns::{TextColumn, TextNames, column_key};
use super::lines::Lines;
use super::reader::{Records, Row};
use crate::{Error, Result};

/// How many objects are looked at for a key that holds the text, if the first has no usual one.
const LOOKED_AT: usize = 20;
const MOST_KEYS: usize = 10_000;

pub(super) struct JsonLines {
    lines: Lines,
    keys: Keys,
    pub text: TextColumn,
}

/// In the order in which they first came.
#[derive(Default)]
struct Keys(Vec<String>);

impl Keys {
    /// A line's values by column, each with whether it could be a text.
    fn values(&mut self, line: &str) -> std::result::Result<Vec<(String, bool)>, String> {
        let object: Map<String, Value> = serde_json::from_str(line).map_err(|error| {
            format!("not a whole JSON object, by column {}; put one object on each line", error.column())
        })?;
        let mut cells = Vec::new();
        for (key, value) in object {
            let known =
                self.0.iter().position(|known| *known == key || column_key(known) == column_key(&key));
            if known.is_none() && self.0.len() == MOST_KEYS {
                return Err(format!(
                    "the objects have more than {MOST_KEYS} keys; keep only those that matter"
                ));
            }
            let column = known.unwrap_or_else(|| {
                self.0.push(key);
                self.0.len() - 1
            });
            cells.resize(cells.len().max(column + 1), (String::new(), false));
            cells[column] = match value {
                Value::Null => (String::new(), false),
                Value::String(text) => (text, true),
                other => (other.to_string(), other.is_number()),
            };
        }
        Ok(cells)
    }
}

impl JsonLines {
    pub fn new(mut lines: Lines, names: &TextNames) -> Result<Self> {
        let (mut keys, mut rows) = (Keys::default(), Vec::new());
        for count in [1, LOOKED_AT] {
            if !keys.0.iter().any(|key| names.has(key)) {
                let objects = lines.peek(count)?.iter().filter_map(|line| keys.values(&line.text).ok());
                rows = objects.map(|cells| cells.into_iter().map(|(cell, _)| cell).collect()).collect();
            }
        }
        if let (true, [first, ..]) = (rows.is_empty(), lines.peek(1)?) {
            let why = keys.values(&first.text).err().unwrap_or_default();
            return Err(Error::Data(format!("line {}: {why}", first.number)));
        }
        Ok(Self { text: names.find_in(&keys.0, &rows)?, lines, keys })
    }

    /// For a key that the first objects may lack.
    pub fn expect(&mut self, key: &str) {
        if !self.keys.0.iter().any(|known| column_key(known) == column_key(key)) {
            self.keys.0.push(key.to_owned());
        }
    }
}

impl Records for JsonLines {
    fn names(&self) -> &[String] {
        &self.keys.0
    }

    fn next(&mut self) -> Result<Option<Row>> {
        let Some(line) = self.lines.next_with_text()? else { return Ok(None) };
        let (cells, fault) = match self.keys.values(&line.text) {
            Ok(cells) if cells.get(self.text.place).is_some_and(|(_, is_text)| *is_text) => (cells, None),
            Ok(cells) => {
                let key = &self.keys.0[self.text.place];
                (cells, Some(format!("no text; give every object a string under the key `{key}`")))
            }
            Err(why) => (Vec::new(), Some(why)),
        };
        let cells = cells.into_iter().map(|(cell, _)| cell).collect();
        Ok(Some(Row { line: line.number, cells, json: Some(line.text), fault: line.fault.or(fault) }))
    }
}
