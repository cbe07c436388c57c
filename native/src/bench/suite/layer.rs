//! Reading a suite's TOML. The file's top, each `[[stream]]` and each `[[row]]` is a layer of values.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use driftwise_engine::{Config, User, unknown_name};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::{Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::failure::bad_input;
use crate::results::{FORMAT, Figure, Published, Scale, Size, Training};

/// These decide which samples come, so each of their values makes a stream, with a Source of its own.
pub const STREAM_KEYS: [&str; 10] =
    ["data", "split", "model", "clean_data", "domains", "shifts", "scenario", "rounds", "order", "limit"];
/// Each of their values, and of the settings', makes a row.
pub const ROW_KEYS: [&str; 4] = ["method", "preset", "user", "batch"];
/// Starts the key of a method's setting.
pub const SETTING: &str = "settings.";

const ANYWHERE: [&str; 3] = ["settings", "small", "on"];
pub const OF_STREAMS: [&str; 7] = ["seeds", "orders", "train", "size", "tags", "caveat", "examples"];
const SPELLINGS: [(&str, &str); 7] = [
    ("methods", "method"),
    ("models", "model"),
    ("shift", "shifts"),
    ("seed", "seeds"),
    ("set", "settings"),
    ("scenarios", "scenario"),
    ("users", "user"),
];
const MOST_REPEATS: u64 = 1000;

/// For each key, the values to try.
pub type Values = BTreeMap<String, Vec<Value>>;

#[derive(Clone, Default)]
pub struct Layer {
    pub values: Values,
    /// Where each key of it, and of the layers inside it, was written.
    pub places: Vec<(String, String)>,
    small: Option<Box<Layer>>,
    /// For the streams, tags or methods of these names.
    pub on: Vec<(Vec<String>, Layer)>,
}

#[derive(Default)]
pub struct Suite {
    pub summary: String,
    pub shared: Layer,
    pub streams: Vec<Layer>,
    pub rows: Vec<Layer>,
    pub published: Option<Published>,
    pub figures: Vec<Figure>,
}

impl Layer {
    /// Puts its values over those that are there. `names` choose among its `on` layers.
    pub fn apply(&self, values: &mut Values, scale: Scale, names: &[String]) {
        for (own, replaced) in [("model", "train"), ("train", "model")] {
            if self.values.contains_key(own) {
                values.remove(replaced);
            }
        }
        values.extend(self.values.clone());
        let chosen = self.on.iter().filter(|(own, _)| own.iter().any(|name| names.contains(name)));
        let small = self.small.as_deref().filter(|_| scale == Scale::Small);
        chosen.map(|(_, layer)| layer).chain(small).for_each(|layer| layer.apply(values, scale, names));
    }

    pub fn texts(&self, key: &str) -> Vec<String> {
        texts(&self.values, key)
    }

    /// Starts a message about one of its keys.
    pub fn place_of(&self, key: &str) -> &str {
        self.places.iter().find(|(own, _)| own == key).or(self.places.first()).map_or("", |(_, place)| place)
    }
}

pub fn texts(values: &Values, key: &str) -> Vec<String> {
    values.get(key).into_iter().flatten().filter_map(|value| Some(value.as_str()?.to_owned())).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Suite,
    Stream,
    Row,
}

struct Reader<'a> {
    text: &'a str,
    file: &'a str,
}

/// `file` is what messages call it.
pub fn read(text: &str, file: &str) -> Result<Suite> {
    let reader = Reader { text, file };
    let mut table = DeTable::parse(text).map_err(|error| reader.not_toml(&error, 0..0))?.into_inner();
    let mut take = |key: &str| table.remove(key);
    if let Some(format) = take("format") {
        let span = format.span();
        if reader.typed::<u32>(format)? > FORMAT {
            return Err(reader.refuse(span, "the suite is in a later format; upgrade driftwise to run it"));
        }
    }
    let [summary, streams, rows, published, figures] =
        ["summary", "stream", "row", "published", "figure"].map(take);
    Ok(Suite {
        summary: summary.map(|value| reader.typed(value)).transpose()?.unwrap_or_default(),
        streams: reader.layers(streams, Level::Stream)?,
        rows: reader.layers(rows, Level::Row)?,
        published: published.map(|value| reader.by_way_of_json(value)).transpose()?,
        figures: figures.map(|value| reader.by_way_of_json(value)).transpose()?.unwrap_or_default(),
        shared: reader.layer(table, Level::Suite)?,
    })
}

impl Reader<'_> {
    fn place(&self, span: Range<usize>) -> String {
        let before = self.text.get(..span.start).unwrap_or_default();
        format!("{}, line {}", self.file, before.matches('\n').count() + 1)
    }

    fn refuse(&self, span: Range<usize>, why: impl std::fmt::Display) -> anyhow::Error {
        bad_input(format!("{}: {why}", self.place(span)))
    }

    fn not_toml(&self, error: &toml::de::Error, otherwise: Range<usize>) -> anyhow::Error {
        self.refuse(error.span().unwrap_or(otherwise), error.message())
    }

    fn typed<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
        let span = value.span();
        T::deserialize(value.into_deserializer()).map_err(|error| self.not_toml(&error, span))
    }

    /// TOML has no null, so `nan` stands for a missing figure. JSON makes that a null.
    fn by_way_of_json<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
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
            let key = SPELLINGS.iter().find(|(other, _)| *other == written).map_or(written, |(_, key)| key);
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

impl Level {
    fn keys(self) -> Vec<&'static str> {
        let own: &[&[&str]] = match self {
            Self::Suite => &[&STREAM_KEYS, &OF_STREAMS, &["method"]],
            Self::Stream => &[&STREAM_KEYS, &OF_STREAMS, &["name", "like"]],
            Self::Row => &[&["name", "only", "method", "scenario"]],
        };
        [own.concat(), ROW_KEYS[1..].into(), ANYWHERE.into()].concat()
    }

    fn misplaced(self, key: &str) -> String {
        let is_setting = driftwise_engine::catalog()
            .methods
            .iter()
            .any(|method| method.settings.iter().any(|setting| setting.name == key));
        match self {
            _ if is_setting => format!("`{key}` is a method's setting; write it as settings.{key}"),
            Self::Row | Self::Stream if Self::Suite.keys().contains(&key) => {
                format!("`{key}` does not belong here; move it above the first [[stream]] and [[row]]")
            }
            Self::Suite => {
                let top = ["summary", "stream", "row", "published", "figure"];
                unknown_name("key", key, self.keys().into_iter().chain(top)).to_string()
            }
            _ => unknown_name("key", key, self.keys()).to_string(),
        }
    }
}

/// The checked values that a key is to take, one after another.
fn choices(key: &str, value: Value, level: Level) -> Result<Vec<Value>, String> {
    let is_a_list = ["shifts", "domains"].contains(&key);
    let mut values: Vec<Value> = match value {
        Value::Number(count) if ["seeds", "orders"].contains(&key) => {
            let count = count.as_u64().filter(|count| (1..=MOST_REPEATS).contains(count));
            (0..count.ok_or(format!("give a count from 1 to {MOST_REPEATS}"))?).map(Value::from).collect()
        }
        _ if key == "orders" => {
            return Err(
                "give how many random orders of the domains to play; the order inside a domain is `order`"
                    .into(),
            );
        }
        Value::Array(values) if values.is_empty() => return Err("the list is empty; leave it out".into()),
        Value::Array(values) if !is_a_list || values.iter().any(Value::is_array) => values,
        value => vec![value],
    };
    for value in &mut values {
        if let Some(names) = value.as_str().filter(|_| is_a_list) {
            *value = names.split(',').map(str::trim).collect();
        }
        check(key, value, level)
            .map_err(|error| error.to_string().replace("unknown variant", "unknown name"))?;
    }
    let is_repeated = (1..values.len()).any(|place| values[..place].contains(&values[place]));
    match key {
        _ if is_repeated => Err("the list has a value twice; keep one".into()),
        "name" | "like" | "train" | "size" | "examples" if values.len() > 1 => Err("give one value".into()),
        _ => Ok(values),
    }
}

fn check(key: &str, value: &Value, level: Level) -> Result<()> {
    match key {
        "train" => drop(Training::deserialize(value)?),
        "size" => _ = Size::deserialize(value)?,
        "seeds" | "orders" | "examples" => _ = u32::deserialize(value)?,
        "name" | "like" | "only" | "tags" | "caveat" | "preset" => drop(String::deserialize(value)?),
        "method" => {
            let (name, catalog) = (String::deserialize(value)?, driftwise_engine::catalog());
            let names = catalog.methods.iter().map(|method| &method.name);
            catalog.method(&name).ok_or_else(|| unknown_name("method", &name, names))?;
        }
        "scenario" if level == Level::Row && value != "independent" && value != "continual" => {
            anyhow::bail!("a row must meet the same samples as Source, so choose independent or continual")
        }
        _ if key.starts_with(SETTING) => anyhow::ensure!(
            value.is_string() || value.is_number() || value.is_boolean(),
            "give a number, a word, true or false, or a list of them"
        ),
        _ => anyhow::ensure!(
            Config::deserialize(json!({ key: value }))?.user != User::Person,
            "nobody is at the terminal in a benchmark; choose simulated or noisy:P"
        ),
    }
    Ok(())
}
