//! Reads JSON objects whose keys are the columns: one on each line, or all in an array.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::columns::column_key;
use super::inputs::{InputKind, TextColumn, TextNames};
use super::lines::Lines;
use super::nan::NanMask;
use super::row::{Records, Row};
use crate::limits::MOST_COLUMNS;
use crate::{Error, Result, bail};

/// The number of objects searched for the text's key, if the first has no usual one.
const ROWS_SEARCHED: usize = 20;

pub(super) struct Objects {
    lines: Lines,
    keys: Keys,
    pub text: TextColumn,
}

#[derive(Default)]
struct Keys {
    /// The keys, in order of first appearance.
    names: Vec<String>,
    /// The column of each [`column_key`].
    places: HashMap<String, usize>,
}

impl Keys {
    /// Returns a key's column, adding the key if it is new.
    fn place(&mut self, key: &str) -> Result<usize, String> {
        if let Some(place) = self.places.get(&column_key(key)) {
            return Ok(*place);
        }
        if self.names.len() == MOST_COLUMNS {
            return Err(format!("the objects have over {MOST_COLUMNS} keys; keep only those that matter"));
        }
        self.places.insert(column_key(key), self.names.len());
        self.names.push(key.to_owned());
        Ok(self.names.len() - 1)
    }

    /// Returns a line's values by column, each with whether it could be a text.
    fn values(&mut self, line: &str, kind: InputKind) -> Result<Vec<(String, bool)>, String> {
        let object: Map<String, Value> = serde_json::from_slice(&NanMask::over(line)).map_err(|error| {
            if error.to_string().starts_with("recursion limit") {
                "its values are nested over 128 deep; flatten them".to_owned()
            } else {
                format!(
                    "not a whole JSON object, by column {}; put one object on each line, or all in one array",
                    error.column()
                )
            }
        })?;
        let mut cells = Vec::new();
        for (key, value) in object {
            let column = self.place(&key)?;
            cells.resize(cells.len().max(column + 1), (String::new(), false));
            cells[column] = match value {
                Value::Null => (String::new(), false),
                Value::String(text) => (text, true),
                other => (other.to_string(), other.is_number() || kind == InputKind::Words),
            };
        }
        Ok(cells)
    }
}

impl Objects {
    pub fn new(mut lines: Lines, names: &TextNames) -> Result<Self> {
        let (mut keys, mut rows) = (Keys::default(), Vec::new());
        for count in [1, ROWS_SEARCHED] {
            if !keys.names.iter().any(|key| names.has(key)) {
                let ahead = lines.peek(count)?;
                let objects = ahead.iter().filter_map(|line| keys.values(&line.text, InputKind::Text).ok());
                rows = objects.map(|cells| cells.into_iter().map(|(cell, _)| cell).collect()).collect();
            }
        }
        if let (true, [first, ..]) = (rows.is_empty(), lines.peek(1)?) {
            let why = keys.values(&first.text, InputKind::Text).err().unwrap_or_default();
            bail!("line {}: {why}", first.number);
        }
        Ok(Self { text: names.find_in(&keys.names, &rows)?, lines, keys })
    }

    /// Adds a column for a key that the first objects may lack.
    pub fn expect(&mut self, key: &str) -> Result<()> {
        self.keys.place(key).map(drop).map_err(Error::Data)
    }
}

impl Records for Objects {
    fn names(&self) -> &[String] {
        &self.keys.names
    }

    fn next(&mut self) -> Result<Option<Row>> {
        let Some(line) = self.lines.next_with_text()? else { return Ok(None) };
        let values = self.keys.values(&line.text, self.text.kind);
        let key = &self.keys.names[self.text.place];
        let fault = match values.as_ref().map(|cells| cells.get(self.text.place)) {
            Ok(Some((_, true))) => None,
            Ok(Some((cell, _))) if cell.starts_with(['[', '{']) => Some(format!(
                "no text, as `{key}` holds several values; give an object for each text, as pandas does with \
                 orient=\"records\""
            )),
            Ok(_) => Some(format!("no text; give every object a string under the key `{key}`")),
            Err(why) => Some(why.clone()),
        };
        let cells = values.into_iter().flatten().map(|(cell, _)| cell).collect();
        Ok(Some(Row { json: Some(line.text), fault: line.fault.or(fault), ..Row::plain(line.number, cells) }))
    }
}
