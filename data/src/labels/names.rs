//! Reading one class, number or share as people write it.

use std::collections::HashMap;

use crate::{IMAGENET_CLASSES, imagenet_ids};

const MOST_NAMES_SHOWN: usize = 20;

/// The names of classes that have none.
pub fn numbered_classes(count: usize) -> Vec<String> {
    (0..count).map(|class| class.to_string()).collect()
}

/// Whether they are only their indices, or the `LABEL_0` that `transformers` makes of those.
pub(crate) fn are_unnamed(classes: &[String]) -> bool {
    classes.iter().enumerate().all(|(class, name)| name.trim_start_matches("LABEL_") == class.to_string())
}

/// A model's class names, ready to be matched against cells.
#[derive(Clone)]
pub struct ClassNames {
    pub(super) names: Vec<String>,
    /// The classes of each exact name, of each [`key`], and of each key of a part of a name.
    lookups: [HashMap<String, Vec<usize>>; 3],
}

impl ClassNames {
    pub fn new(names: &[String]) -> Self {
        let (mut lookups, ids): ([HashMap<String, Vec<usize>>; 3], _) = (Default::default(), imagenet_ids());
        for (class, name) in names.iter().enumerate() {
            // `tench, Tinca tinca` lists synonyms, and `crane (bird)` tells two cranes apart.
            let head = name.split(" (").next().unwrap_or_default();
            let id = ids.get(class).copied().filter(|_| names.len() == IMAGENET_CLASSES);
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

    /// The classes of this name. A number must be spelled as the name is, or `-1` would pass for `1`.
    pub(crate) fn called(&self, cell: &str) -> &[usize] {
        let [exact, whole, part] = &self.lookups;
        let loose = || Some(key(cell)).filter(|_| number(cell).is_none());
        let found =
            exact.get(cell.trim()).or_else(|| loose().and_then(|key| whole.get(&key).or(part.get(&key))));
        found.map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_name(&self, cell: &str) -> bool {
        number(cell).is_none() && !self.called(cell).is_empty()
    }

    /// A name in any letter case, an index, or with two classes a truth value.
    pub fn class_of(&self, cell: &str) -> Result<usize, String> {
        let count = self.names.len();
        let class = match self.called(cell) {
            [class] => Some(*class),
            [] => index(cell).or(truth(cell).filter(|_| count == 2).map(usize::from)),
            several => {
                let all: Vec<_> =
                    several.iter().map(|class| format!("{class}, {}", self.names[*class])).collect();
                return Err(format!(
                    "`{}` could be the class {}",
                    shorten(cell),
                    all.join(", or the class ")
                ));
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

    /// How `--label-map` can name a class, in one word of a shell.
    pub(super) fn word_for(&self, class: usize) -> String {
        let name = &self.names[class];
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || " _-".contains(letter));
        if is_plain && self.called(name) == [class] { name.replace(' ', "_") } else { class.to_string() }
    }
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

/// Takes a decimal comma, a typographic minus, full-width digits and a percentage.
pub(crate) fn number(cell: &str) -> Option<f64> {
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

/// Makes `Non-Toxic`, `not_toxic` and `not toxic` one name, and `neg` and `negative` another.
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
