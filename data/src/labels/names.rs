//! Parses class names, numbers and fractions as people write them.

use std::collections::HashMap;

use crate::{IMAGENET_CLASSES, imagenet_classes, imagenet_ids};

const MOST_NAMES_SHOWN: usize = 20;

/// Returns the names `0`, `1` and so on, for classes that have none.
pub fn numbered_classes(count: usize) -> Vec<String> {
    (0..count).map(|class| class.to_string()).collect()
}

/// Returns whether the names are only indices, or the `LABEL_0` placeholders of `transformers`.
pub(crate) fn are_unnamed(classes: &[String]) -> bool {
    classes.iter().enumerate().all(|(class, name)| name.trim_start_matches("LABEL_") == class.to_string())
}

/// A model's class names, ready to be matched against cells.
#[derive(Clone)]
pub struct ClassNames {
    pub(super) names: Vec<String>,
    /// The classes by exact name, by [`key`], and by the key of each part of a name.
    lookups: [HashMap<String, Vec<usize>>; 3],
}

impl ClassNames {
    pub fn new(names: &[String]) -> Self {
        let (mut lookups, ids): ([HashMap<String, Vec<usize>>; 3], _) = (Default::default(), imagenet_ids());
        // A model that is limited to some of ImageNet's classes has only their names to go by.
        let imagenet: HashMap<String, usize> = imagenet_classes().into_iter().zip(0..).collect();
        let is_part = names.iter().all(|name| imagenet.contains_key(name));
        for (class, name) in names.iter().enumerate() {
            // `tench, Tinca tinca` lists synonyms, and `crane (bird)` tells two cranes apart.
            let head = name.split(" (").next().unwrap_or_default();
            let place =
                if names.len() == IMAGENET_CLASSES { Some(class) } else { is_part.then(|| imagenet[name]) };
            let id = place.map(|place| ids[place]);
            let parts = head.split(',').chain(id).map(key).collect();
            for (lookup, words) in lookups.iter_mut().zip([vec![name.clone()], vec![key(name)], parts]) {
                for word in words.into_iter().filter(|word| !word.is_empty()) {
                    let classes = lookup.entry(word).or_default();
                    classes.extend((classes.last() != Some(&class)).then_some(class));
                }
            }
        }
        Self { names: names.to_vec(), lookups }
    }

    /// Returns the classes with this name. A number must match exactly, or `-1` would pass for `1`.
    pub(crate) fn lookup(&self, cell: &str) -> &[usize] {
        let [exact, whole, part] = &self.lookups;
        let loose = || Some(key(cell)).filter(|_| number(cell).is_none());
        let found =
            exact.get(cell.trim()).or_else(|| loose().and_then(|key| whole.get(&key).or(part.get(&key))));
        found.map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_name(&self, cell: &str) -> bool {
        number(cell).is_none() && !self.lookup(cell).is_empty()
    }

    /// Resolves a name in any letter case, an index, or a truth value if there are two classes.
    pub fn class_of(&self, cell: &str) -> Result<usize, String> {
        let count = self.names.len();
        let class = match self.lookup(cell) {
            [class] => Some(*class),
            [] => index(cell).or(truth(cell).filter(|_| count == 2).map(usize::from)),
            several => {
                let named = |class: &usize| format!("the class {class}, {}", self.names[*class]);
                let all: Vec<_> = several.iter().map(named).collect();
                return Err(format!("`{}` could be {}", shorten(cell), all.join(", or ")));
            }
        };
        class.filter(|class| *class < count).ok_or_else(|| self.no_class(cell))
    }

    pub(super) fn no_class(&self, cell: &str) -> String {
        let count = self.names.len();
        format!(
            "`{}` is not a class of the model, which takes an index from 0 to {} or one of {}{}",
            shorten(cell),
            count.saturating_sub(1),
            self.names[..count.min(MOST_NAMES_SHOWN)].join(", "),
            if count > MOST_NAMES_SHOWN { ", …" } else { "" }
        )
    }

    /// Returns a single shell word with which a flag can name this class.
    pub fn word_for(&self, class: usize) -> String {
        let name = &self.names[class];
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || " _-".contains(letter));
        if is_plain && self.lookup(name) == [class] { name.replace(' ', "_") } else { class.to_string() }
    }
}

/// Returns a label's canonical form, in which ` 1`, `1.0` and `+1` are equal.
pub(crate) fn canonical(cell: &str) -> String {
    whole_number(cell).map_or_else(|| cell.trim().to_owned(), |number| number.to_string())
}

/// Returns whether a cell is empty, or holds the missing value of R, pandas, SQL or a spreadsheet.
pub(crate) fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"]
        .iter()
        .any(|mark| cell.trim().eq_ignore_ascii_case(mark))
}

fn index(cell: &str) -> Option<usize> {
    whole_number(cell.trim().trim_start_matches("LABEL_"))?.try_into().ok()
}

pub(super) fn whole_number(cell: &str) -> Option<i64> {
    number(cell).filter(|number| number.fract() == 0.0 && number.abs() < 1e15).map(|number| number as i64)
}

pub(super) fn truth(cell: &str) -> Option<bool> {
    match cell.trim().to_lowercase().as_str() {
        "true" | "yes" => Some(true),
        "false" | "no" => Some(false),
        _ => None,
    }
}

pub(crate) fn is_at_least_half(cell: &str) -> Result<bool, String> {
    let share = number(cell).filter(|share| (0.0..=1.0).contains(share));
    share
        .map(|share| share >= 0.5)
        .or(truth(cell))
        .ok_or_else(|| format!("`{}` is not a share from 0 to 1", shorten(cell)))
}

/// Parses a number, allowing a decimal comma, a typographic minus, full-width digits and a percentage.
pub fn number(cell: &str) -> Option<f64> {
    let plain = |character| match character {
        ',' => '.',
        '−' => '-',
        '０'..='９' => char::from(b'0' + (u32::from(character) - u32::from('０')) as u8),
        other => other,
    };
    let cell: String = cell.trim().chars().map(plain).collect();
    let (digits, scale) =
        cell.strip_suffix('%').map_or((cell.as_str(), 1.0), |digits| (digits.trim_end(), 100.0));
    digits.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number / scale)
}

/// Normalises a name, so that `Non-Toxic` equals `not_toxic` and `neg` equals `negative`.
pub(super) fn key(name: &str) -> String {
    let letters: String =
        name.to_lowercase().chars().filter(|character| character.is_alphanumeric()).collect();
    match letters.as_str() {
        "neg" => "negative".into(),
        "neu" => "neutral".into(),
        "pos" => "positive".into(),
        _ => letters.strip_prefix("non").map_or_else(|| letters.clone(), |rest| format!("not{rest}")),
    }
}

pub(super) fn shorten(cell: &str) -> String {
    cell.trim().chars().take(40).flat_map(char::escape_debug).collect()
}
