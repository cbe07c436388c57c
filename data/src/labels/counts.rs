//! Counts the distinct labels of a dataset, with any names that the data gives them.

use std::collections::BTreeMap;

use super::LabelMap;
use super::names::{canonical, is_missing, key, shorten, whole_number};
use crate::limits::MOST_LABELS;
use crate::{Result, bail};

#[derive(Clone)]
pub(super) struct Occurrences {
    pub count: usize,
    /// The label as it was first written, which matters because `01` sorts before `1`.
    pub spelling: String,
    /// The location of its first occurrence, as the prefix of an error message.
    pub place: String,
    /// The class name that the file's metadata or another column gives it.
    pub name: Option<String>,
}

/// The count of each [`canonical`] label.
#[derive(Clone, Default)]
pub(crate) struct LabelCounts(pub(super) BTreeMap<String, Occurrences>);

impl LabelCounts {
    /// Counts `times` more occurrences of a label, and returns its total.
    pub fn add(
        &mut self,
        cell: &str,
        times: usize,
        name: Option<&str>,
        place: impl Fn() -> String,
    ) -> Result<usize> {
        let (label, name) = (canonical(cell), name.map(str::trim).filter(|name| !is_missing(name)));
        if self.0.len() == MOST_LABELS && !self.0.contains_key(&label) {
            bail!(
                "{}: there are over {MOST_LABELS} different labels; check that these are the labels",
                place()
            );
        }
        let tally = self.0.entry(label).or_insert_with(|| Occurrences {
            count: 0,
            spelling: cell.trim().into(),
            place: place(),
            name: None,
        });
        if tally.count == 0 && times > 0 {
            tally.place = place();
        }
        tally.count += times;
        tally.name = tally.name.take().or_else(|| name.map(Into::into));
        if let Some((known, name)) = tally.name.as_deref().zip(name)
            && key(known) != key(name)
        {
            let [cell, name, known] = [cell, name, known].map(shorten);
            bail!(
                "{}: the label `{cell}` is named `{name}` here and `{known}` above; correct one, or choose the column \
                 of names with --label-column",
                place()
            );
        }
        Ok(tally.count)
    }

    /// Returns whether a later label could change what the numbers so far mean, as a 2 does for a 1.
    pub fn is_unsettled(&self, map: &LabelMap) -> bool {
        let numbers =
            self.0.iter().filter(|(label, tally)| tally.name.is_none() && map.class_for(label).is_none());
        let numbers: Vec<i64> = numbers.filter_map(|(label, _)| whole_number(label)).collect();
        !numbers.is_empty() && !numbers.contains(&0)
    }

    /// Returns the classes of a model trained on these labels: sorted numbers first, then sorted words.
    pub fn classes(&self, map: &LabelMap) -> Vec<String> {
        let mut labels: Vec<(&String, &Occurrences)> =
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
