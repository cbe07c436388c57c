//! The different labels of some data, counted, with any names that the data gives them.

use std::collections::BTreeMap;

use super::names::{key, shorten, whole_number};
use super::{LabelMap, is_missing};
use crate::limits::MOST_LABELS;
use crate::{Error, Result};

/// Makes ` 1`, `1.0` and `+1` one label.
pub(crate) fn canonical(cell: &str) -> String {
    whole_number(cell).map_or_else(|| cell.trim().to_owned(), |number| number.to_string())
}

#[derive(Clone)]
pub(super) struct Tally {
    pub count: usize,
    /// As it was first written. `01` sorts before `1` does.
    pub spelling: String,
    /// Where it first stands, as a message begins.
    pub place: String,
    /// Its class's name, as the file's metadata or another column has it.
    pub name: Option<String>,
}

/// By [`canonical`] label.
#[derive(Clone, Default)]
pub(crate) struct Census(pub(super) BTreeMap<String, Tally>);

impl Census {
    /// Counts a label so many more times, and gives its count.
    pub fn add(
        &mut self,
        cell: &str,
        times: usize,
        name: Option<&str>,
        place: impl Fn() -> String,
    ) -> Result<usize> {
        let (label, name) = (canonical(cell), name.map(str::trim).filter(|name| !is_missing(name)));
        if self.0.len() == MOST_LABELS && !self.0.contains_key(&label) {
            return Err(Error::Data(format!(
                "{}: there are over {MOST_LABELS} different labels; check that these are the labels",
                place()
            )));
        }
        let tally = self.0.entry(label).or_insert_with(|| Tally {
            count: 0,
            spelling: cell.trim().into(),
            place: place(),
            name: None,
        });
        if tally.count == 0 && times > 0 {
            tally.place = place();
        }
        tally.count += times;
        match (&tally.name, name) {
            (Some(known), Some(name)) if key(known) != key(name) => Err(Error::Data(format!(
                "{}: the label `{}` is named `{}` here and `{}` above; correct one, or choose the column of names with \
                 --label-column",
                place(),
                shorten(cell),
                shorten(name),
                shorten(known)
            ))),
            (None, Some(name)) => {
                tally.name = Some(name.to_owned());
                Ok(tally.count)
            }
            _ => Ok(tally.count),
        }
    }

    /// Whether the labels so far are numbers whose meaning a later one may change, as a 2 changes that of a 1.
    pub fn is_unsettled(&self, map: &LabelMap) -> bool {
        let numbers =
            self.0.iter().filter(|(label, tally)| tally.name.is_none() && map.class_for(label).is_none());
        let numbers: Vec<i64> = numbers.filter_map(|(label, _)| whole_number(label)).collect();
        !numbers.is_empty() && !numbers.contains(&0)
    }

    /// The classes of a model that is trained on these labels: numbers in their order, and then words in theirs.
    pub fn classes(&self, map: &LabelMap) -> Vec<String> {
        let mut labels: Vec<(&String, &Tally)> =
            self.0.iter().filter(|(label, _)| !is_missing(label)).collect();
        let are_signs = labels.iter().map(|(label, _)| label.as_str()).eq(["-1", "1"]);
        if !map.is_sorted {
            labels.sort_by_key(|(label, _)| (whole_number(label).unwrap_or(i64::MAX), label.to_lowercase()));
        }
        let mut classes: Vec<String> = Vec::new();
        for (label, tally) in labels {
            let class = match map.class_for(label).or(tally.name.as_deref()) {
                Some(LabelMap::NO_CLASS) if map.class_for(label).is_some() => continue,
                None if label == "-1" && !are_signs => continue,
                given => given.unwrap_or(label),
            };
            let is_alike = |own: &String| own.to_lowercase() == class.to_lowercase();
            classes.extend((!classes.iter().any(is_alike)).then(|| class.to_owned()));
        }
        classes
    }
}
