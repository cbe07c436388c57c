//! `--label-map`: the user's own word on what each label means.

use super::canonical;
use super::names::{key, number};
use crate::{Error, Result};

#[derive(Clone, Default)]
pub struct LabelMap {
    /// A label as the data has it, and its class's name or index.
    pub(crate) pairs: Vec<(String, String)>,
    /// Whether the labels, sorted as strings, are the classes in their order, as in torchvision's `ImageFolder`.
    pub(crate) is_sorted: bool,
    /// Whether the user vouches for the reading of every label.
    pub(crate) is_vouched: bool,
}

impl LabelMap {
    /// What a label is mapped to, to leave its samples unlabelled.
    pub(crate) const NO_CLASS: &str = "none";

    /// `LABEL=CLASS,...`, `sorted` or `as-is`. A label may hold commas.
    pub fn parse(spec: Option<&str>) -> Result<Self> {
        let mut map = Self::default();
        let mut rest = match spec.map(str::trim) {
            None => return Ok(map),
            Some("as-is") => return Ok(Self { is_vouched: true, ..map }),
            Some("sorted") => return Ok(Self { is_sorted: true, is_vouched: true, ..map }),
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

    /// The class that the user gave a [`canonical`] label, as they wrote it.
    pub(crate) fn class_for(&self, label: &str) -> Option<&str> {
        let is_alike = |own: &str| {
            number(own).or(number(label)).is_none() && !key(own).is_empty() && key(own) == key(label)
        };
        let exact = self.pairs.iter().find(|(own, _)| own == label);
        exact.or_else(|| self.pairs.iter().find(|(own, _)| is_alike(own))).map(|(_, class)| class.as_str())
    }
}
