//! Defines a suite's keys: where each may appear, and which values it takes.

use anyhow::Result;
use driftwise_engine::{Config, User, unknown_name};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::results::{Size, Training};

/// These decide which samples come, so each of their values makes a stream, with a Source of its own.
pub const STREAM_KEYS: [&str; 16] = [
    "data",
    "split",
    "text_column",
    "label_column",
    "label_map",
    "encoding",
    "sheet",
    "model",
    "preprocessing",
    "clean_data",
    "domains",
    "shifts",
    "scenario",
    "rounds",
    "order",
    "limit",
];
/// Each value of these keys, and of a method's settings, makes a row.
pub const ROW_KEYS: [&str; 4] = ["method", "preset", "user", "batch"];
/// The prefix of the key of a method's setting.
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
/// The most values that one key may take.
const MOST_VALUES: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Suite,
    Stream,
    Row,
}

/// Returns the canonical spelling of a key that has two.
pub fn usual_spelling(written: &str) -> &str {
    SPELLINGS.iter().find(|(other, _)| *other == written).map_or(written, |(_, key)| key)
}

impl Level {
    pub fn keys(self) -> Vec<&'static str> {
        let own: &[&[&str]] = match self {
            Self::Suite => &[&STREAM_KEYS, &OF_STREAMS, &["method"]],
            Self::Stream => &[&STREAM_KEYS, &OF_STREAMS, &["name", "like"]],
            Self::Row => &[&["name", "only", "method", "scenario"]],
        };
        [own.concat(), ROW_KEYS[1..].into(), ANYWHERE.into()].concat()
    }

    pub fn misplaced(self, key: &str) -> String {
        let methods = driftwise_engine::catalog().methods;
        let is_setting =
            methods.iter().flat_map(|method| &method.settings).any(|setting| setting.name == key);
        match self {
            _ if is_setting => format!("`{key}` is a method's setting; write it as settings.{key}"),
            Self::Row | Self::Stream if Self::Suite.keys().contains(&key) => {
                format!("`{key}` does not belong here; move it above the first [[stream]] and [[row]]")
            }
            Self::Suite => {
                let top = ["summary", "stream", "row", "published", "figure", "claim"];
                unknown_name("key", key, self.keys().into_iter().chain(top)).to_string()
            }
            _ => unknown_name("key", key, self.keys()).to_string(),
        }
    }
}

/// Checks a key's value, and returns the list of values that the key takes in turn.
pub fn choices(key: &str, value: Value, level: Level) -> Result<Vec<Value>, String> {
    let is_a_list = ["shifts", "domains"].contains(&key);
    let mut values: Vec<Value> = match value {
        Value::Number(count) if ["seeds", "orders"].contains(&key) => {
            let count = count.as_u64().filter(|count| (1..=MOST_VALUES as u64).contains(count));
            (0..count.ok_or(format!("give a count from 1 to {MOST_VALUES}"))?).map(Value::from).collect()
        }
        _ if key == "orders" => {
            return Err(
                "give how many random orders of the domains to play; the order inside a domain is `order`"
                    .into(),
            );
        }
        Value::Array(values) if values.is_empty() => return Err("the list is empty; leave it out".into()),
        Value::Array(values) if values.len() > MOST_VALUES => {
            return Err(format!("the list has over {MOST_VALUES} values; shorten it"));
        }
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
