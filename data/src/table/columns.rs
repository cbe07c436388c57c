//! Finds a table's columns by their names.

use crate::{Error, Result, bail};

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

/// Returns the column of each key that has one, in the order of the keys.
pub(super) fn places_of(names: &[String], keys: &[&str]) -> impl Iterator<Item = usize> {
    keys.iter().filter_map(|key| place_of(names, key))
}

pub(super) fn listed(names: &[String], places: impl IntoIterator<Item = usize>) -> String {
    let all: Vec<String> = places.into_iter().map(|place| format!("`{}`", names[place].trim())).collect();
    all.join(", ").chars().take(400).collect()
}

/// Returns the one column that was found for a role, if any, and refuses several.
pub(super) fn at_most_one(role: &str, names: &[String], found: Vec<usize>) -> Result<Option<usize>> {
    if found.len() > 1 {
        bail!(
            "the {role} could be in any of the columns {}; choose one with --{role}-column, or name only it `{role}`",
            listed(names, found)
        );
    }
    Ok(found.first().copied())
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
    at_most_one(role, names, preferred.unwrap_or_else(|| named(known)))
}
