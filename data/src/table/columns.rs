//! Finds a table's columns by their names.

use crate::{Error, Result};

pub(super) const LABEL_COLUMNS: [&str; 7] =
    ["label", "labels", "class", "target", "toxicity", "toxic", "sentiment"];
/// The usual names of a column of tags. The first that a table has is used.
pub(super) const TAG_COLUMNS: [&str; 7] = ["ner_tags", "tags", "labels", "label", "ner", "upos", "pos_tags"];

pub(super) fn column_key(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

pub(super) fn is_label_name(name: &str) -> bool {
    LABEL_COLUMNS.contains(&column_key(name).as_str())
}

pub(super) fn place_of(names: &[String], key: &str) -> Option<usize> {
    names.iter().position(|name| column_key(name) == key)
}

pub(super) fn listed(names: &[String], places: impl IntoIterator<Item = usize>) -> String {
    let all: Vec<String> = places.into_iter().map(|place| format!("`{}`", names[place].trim())).collect();
    all.join(", ").chars().take(400).collect()
}

pub(super) fn ambiguous(role: &str, names: &[String], places: Vec<usize>) -> Error {
    Error::Data(format!(
        "the {role} could be in any of the columns {}; choose one with --{role}-column, or name only it `{role}`",
        listed(names, places)
    ))
}

pub(super) fn absent(role: &str, name: &str, names: &[String]) -> Error {
    Error::Data(format!(
        "there is no column `{name}`; give --{role}-column one of {}",
        listed(names, 0..names.len())
    ))
}

/// Finds the one column with a known name. Where there are several, the one called `role` wins.
pub(super) fn only_column(names: &[String], known: &[&str], role: &str) -> Result<Option<usize>> {
    let named = |keys: &[&str]| -> Vec<usize> {
        (0..names.len()).filter(|place| keys.contains(&column_key(&names[*place]).as_str())).collect()
    };
    let preferred = Some(named(&[role])).filter(|found| known.contains(&role) && !found.is_empty());
    match preferred.unwrap_or_else(|| named(known)) {
        found if found.len() > 1 => Err(ambiguous(role, names, found)),
        found => Ok(found.first().copied()),
    }
}
