//! Reads a suite's TOML into layers, and reports the line of each mistake.

use std::ops::Range;

use anyhow::Result;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::keys::{Level, SETTING, choices, usual_spelling};
use super::layer::{Layer, Suite};
use crate::failure::bad_input;
use crate::results::FORMAT;

/// The deepest nesting of tables and lists. The parser's own bound lets a file overflow the stack.
const MOST_DEPTH: usize = 16;

struct Reader<'a> {
    /// The byte offset at which each line ends.
    line_ends: Vec<usize>,
    file: &'a str,
}

/// Parses a suite, which error messages call `file`.
pub fn read(text: &str, file: &str) -> Result<Suite> {
    let reader = Reader { line_ends: text.match_indices('\n').map(|(end, _)| end).collect(), file };
    let mut table = DeTable::parse(text).map_err(|error| reader.not_toml(&error, 0..0))?.into_inner();
    table.values().try_for_each(|value| reader.check_depth(value, 1))?;
    let mut take = |key: &str| table.remove(key);
    if let Some(format) = take("format") {
        let span = format.span();
        if reader.typed::<u32>(format)? > FORMAT {
            return Err(reader.refuse(span, "the suite is in a later format; upgrade driftwise to run it"));
        }
    }
    let [summary, streams, rows, published, figures, claims] =
        ["summary", "stream", "row", "published", "figure", "claim"].map(take);
    Ok(Suite {
        file: file.to_owned(),
        summary: summary.map(|value| reader.typed(value)).transpose()?.unwrap_or_default(),
        streams: reader.layers(streams, Level::Stream)?,
        rows: reader.layers(rows, Level::Row)?,
        published: published.map(|value| reader.via_json(value)).transpose()?,
        figures: figures.map(|value| reader.via_json(value)).transpose()?.unwrap_or_default(),
        claims: claims.map(|value| reader.via_json(value)).transpose()?.unwrap_or_default(),
        shared: reader.layer(table, Level::Suite)?,
    })
}

impl Reader<'_> {
    fn place(&self, span: Range<usize>) -> String {
        format!("{}, line {}", self.file, self.line_ends.partition_point(|end| *end < span.start) + 1)
    }

    fn refuse(&self, span: Range<usize>, why: impl std::fmt::Display) -> anyhow::Error {
        bad_input(format!("{}: {why}", self.place(span)))
    }

    fn not_toml(&self, error: &toml::de::Error, otherwise: Range<usize>) -> anyhow::Error {
        self.refuse(error.span().unwrap_or(otherwise), error.message())
    }

    fn check_depth(&self, value: &Spanned<DeValue>, depth: usize) -> Result<()> {
        let check = |inner| self.check_depth(inner, depth + 1);
        match value.get_ref() {
            _ if depth > MOST_DEPTH => {
                Err(self.refuse(value.span(), format!("this is nested over {MOST_DEPTH} deep; flatten it")))
            }
            DeValue::Table(table) => table.values().try_for_each(check),
            DeValue::Array(list) => list.iter().try_for_each(check),
            _ => Ok(()),
        }
    }

    fn typed<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
        let span = value.span();
        T::deserialize(value.into_deserializer()).map_err(|error| self.not_toml(&error, span))
    }

    /// TOML has no null, so `nan` stands for a missing figure. JSON makes that a null.
    fn via_json<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
        let span = value.span();
        serde_json::from_value(self.typed(value)?).map_err(|error| self.refuse(span, error))
    }

    fn table<'i>(&self, value: Spanned<DeValue<'i>>) -> Result<DeTable<'i>> {
        match (value.span(), value.into_inner()) {
            (_, DeValue::Table(table)) => Ok(table),
            (span, _) => Err(self.refuse(span, "give a table here, as in { key = value }")),
        }
    }

    fn layers(&self, list: Option<Spanned<DeValue>>, level: Level) -> Result<Vec<Layer>> {
        match list.map(|list| (list.span(), list.into_inner())) {
            None => Ok(Vec::new()),
            Some((_, DeValue::Array(tables))) => {
                tables.into_iter().map(|table| self.layer(self.table(table)?, level)).collect()
            }
            Some((span, _)) => Err(self.refuse(span, "write it in double brackets: [[stream]] or [[row]]")),
        }
    }

    fn layer(&self, table: DeTable, level: Level) -> Result<Layer> {
        let (mut layer, keys) = (Layer::default(), level.keys());
        for (written, value) in table {
            let (span, written) = (written.span(), written.get_ref().as_ref());
            let key = usual_spelling(written);
            if !keys.contains(&key) {
                return Err(self.refuse(span, level.misplaced(key)));
            }
            if layer.values.contains_key(key) {
                return Err(self.refuse(span, format!("`{key}` is given twice, in two spellings; keep one")));
            }
            let mut inner = |value| {
                let inner = self.layer(self.table(value)?, level)?;
                layer.places.extend(inner.places.iter().cloned());
                anyhow::Ok(inner)
            };
            match key {
                "small" => layer.small = Some(Box::new(inner(value)?)),
                "on" => {
                    for (names, value) in self.table(value)? {
                        let list = names.get_ref().split(',').map(|name| name.trim().to_owned()).collect();
                        layer.on.push((list, inner(value)?));
                    }
                }
                "settings" => {
                    for (name, value) in self.table(value)? {
                        self.add(&mut layer, format!("{SETTING}{}", name.get_ref()), value, level)?;
                    }
                }
                _ => self.add(&mut layer, key.to_owned(), value, level)?,
            }
        }
        Ok(layer)
    }

    fn add(&self, layer: &mut Layer, key: String, value: Spanned<DeValue>, level: Level) -> Result<()> {
        let span = value.span();
        let values = choices(&key, self.typed(value)?, level).map_err(|why| {
            self.refuse(span.clone(), format!("`{}`: {why}", key.trim_start_matches(SETTING)))
        })?;
        layer.places.push((key.clone(), self.place(span)));
        layer.values.insert(key, values);
        Ok(())
    }
}
