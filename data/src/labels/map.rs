//! Parses `--label-map`, with which the user states the class of each label.

use super::names::{canonical, key, number};
use crate::{Error, Result};

#[derive(Clone, Default)]
pub struct LabelMap {
    /// A label as the data has it, and its class's name or index.
    pub(crate) pairs: Vec<(String, String)>,
    /// Whether the labels, sorted as strings, are the classes in order, as in torchvision's `ImageFolder`.
    pub(crate) is_sorted: bool,
    /// Whether the user has confirmed how every label is read.
    pub(crate) is_confirmed: bool,
}

impl LabelMap {
    /// The class name that leaves a label's samples unlabelled.
    pub(crate) const NO_CLASS: &str = "none";

    /// Parses `LABEL=CLASS,...`, `sorted` or `as-is`. A label may contain commas.
    pub fn parse(spec: Option<&str>) -> Result<Self> {
        let mut map = Self::default();
        let mut rest = match spec.map(str::trim) {
            None => return Ok(map),
            Some("as-is") => return Ok(Self { is_confirmed: true, ..map }),
            Some("sorted") => return Ok(Self { is_sorted: true, is_confirmed: true, ..map }),
            Some(pairs) => pairs,
        };
        loop {
            let (label, after) = rest.split_once('=').ok_or_else(|| {
                Error::Usage(format!(
                    "--label-map can't read `{rest}`; write it as in 0=positive,1=negative,2=none, or as sorted or as-is"
                ))
            })?;
            let (class, later) = after.split_once(',').unwrap_or((after, ""));
            let label = canonical(label);
            if map.pairs.iter().any(|(own, _)| *own == label) {
                return Err(Error::Usage(format!("--label-map has `{label}` twice; give it one class")));
            }
            map.pairs.push((label, class.trim().to_owned()));
            rest = later.trim();
            if rest.is_empty() {
                return Ok(map);
            }
        }
    }

    /// Returns the class that the user gave a [`canonical`] label, as they wrote it.
    pub(crate) fn class_for(&self, label: &str) -> Option<&str> {
        let is_alike = |own: &str| {
            number(own).or(number(label)).is_none() && !key(own).is_empty() && key(own) == key(label)
        };
        let exact = self.pairs.iter().find(|(own, _)| own == label);
        exact.or_else(|| self.pairs.iter().find(|(own, _)| is_alike(own))).map(|(_, class)| class.as_str())
    }
}
