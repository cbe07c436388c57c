//! Reading a label as people write it.

const MOST_NAMES_SHOWN: usize = 20;

/// The names of classes that have none.
pub fn numbered_classes(count: usize) -> Vec<String> {
    (0..count).map(|class| class.to_string()).collect()
}

/// A model's class names, ready to be matched against cells.
pub struct ClassNames {
    names: Vec<String>,
    keys: Vec<String>,
}

impl ClassNames {
    pub fn new(names: &[String]) -> Self {
        Self { names: names.to_vec(), keys: names.iter().map(|name| key(name)).collect() }
    }

    pub(crate) fn is_name(&self, cell: &str) -> bool {
        number(cell).is_none() && self.keys.contains(&key(cell))
    }

    /// A name in any letter case, an index, or with two classes a truth value.
    pub fn class_of(&self, cell: &str) -> Result<usize, String> {
        let (cell, count) = (cell.trim(), self.names.len());
        let class = match (self.names.iter().position(|name| name == cell), number(cell)) {
            (Some(class), _) => Some(class),
            (None, Some(index)) => (index >= 0.0 && index.fract() == 0.0).then_some(index as usize),
            (None, None) => {
                let key = key(cell);
                self.keys.iter().position(|known| *known == key).or(match key.as_str() {
                    "false" | "no" if count == 2 => Some(0),
                    "true" | "yes" if count == 2 => Some(1),
                    _ => None,
                })
            }
        };
        class.filter(|class| *class < count).ok_or_else(|| {
            format!(
                "`{}` is not a class of the model; write an index from 0 to {} or one of {}{}",
                shorten(cell),
                count.saturating_sub(1),
                self.names[..count.min(MOST_NAMES_SHOWN)].join(", "),
                if count > MOST_NAMES_SHOWN { ", …" } else { "" }
            )
        })
    }

    /// A share of raters, where at least a half means class 1. Names are taken too.
    pub(crate) fn class_of_score(&self, cell: &str) -> Result<usize, String> {
        match (self.names.len(), number(cell)) {
            (2, Some(_)) => is_at_least_half(cell).map(usize::from),
            (2, None) => self.class_of(cell),
            (count, _) => Err(format!("a score makes two classes, but the model has {count}")),
        }
    }
}

pub(crate) fn is_at_least_half(cell: &str) -> Result<bool, String> {
    match (number(cell), key(cell).as_str()) {
        (Some(share), _) if (0.0..=1.0).contains(&share) => Ok(share >= 0.5),
        (None, "true" | "yes") => Ok(true),
        (None, "false" | "no") => Ok(false),
        _ => Err(format!("`{}` is not a share from 0 to 1", shorten(cell))),
    }
}

/// Takes a decimal comma, and a percentage.
pub(crate) fn number(cell: &str) -> Option<f64> {
    let cell = cell.trim().replace(',', ".");
    let (digits, scale) =
        cell.strip_suffix('%').map_or((cell.as_str(), 1.0), |digits| (digits.trim_end(), 100.0));
    digits.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number / scale)
}

/// Makes `Non-Toxic`, `not_toxic` and `not toxic` one name.
fn key(name: &str) -> String {
    let letters: String =
        name.to_lowercase().chars().filter(|character| character.is_alphanumeric()).collect();
    letters.strip_prefix("non").map_or_else(|| letters.clone(), |rest| format!("not{rest}"))
}

fn shorten(cell: &str) -> String {
    cell.chars().take(40).flat_map(char::escape_debug).collect()
}
