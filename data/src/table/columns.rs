//! Which columns hold the text and the label, and how a row becomes a sample.

use driftwise_protocol::Input;

use super::reader::Row;
use crate::labels::{ClassNames, is_at_least_half, number};
use crate::limits::MOST_COLUMNS;
use crate::{Error, Label, Result, Sample};

const TEXT_COLUMNS: [&str; 7] =
    ["text", "comment_text", "comment", "sentence", "content", "review", "message"];
const LABEL_COLUMNS: [&str; 7] = ["label", "labels", "class", "target", "toxicity", "toxic", "sentiment"];
/// What `--label-column` takes to leave the labels out.
pub const NO_LABELS: &str = "none";
/// A share of raters, where at least a half means class 1.
const SCORE_COLUMN: &str = "toxicity";
const IDENTITIES: [&str; 8] =
    ["male", "female", "lgbtq", "christian", "muslim", "other_religions", "black", "white"];

pub(super) fn column_key(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

pub(super) fn place_of(names: &[String], key: &str) -> Option<usize> {
    names.iter().position(|name| column_key(name) == key)
}

pub(super) fn is_label_name(name: &str) -> bool {
    LABEL_COLUMNS.contains(&column_key(name).as_str())
}

pub(super) fn looks_like_name(cell: &str) -> bool {
    cell.chars().count() <= 40
        && cell.split_whitespace().count() <= 3
        && number(cell).is_none()
        && !cell.trim_end().ends_with(['.', '!'])
}

fn listed(names: &[String], places: impl IntoIterator<Item = usize>) -> String {
    let all: Vec<String> = places.into_iter().map(|place| format!("`{}`", names[place].trim())).collect();
    all.join(", ").chars().take(400).collect()
}

fn ambiguous(role: &str, names: &[String], places: Vec<usize>) -> Error {
    Error::Data(format!(
        "the {role} could be in any of the columns {}; choose one with --{role}-column, or name only it `{role}`",
        listed(names, places)
    ))
}

fn absent(role: &str, name: &str, names: &[String]) -> Error {
    Error::Data(format!(
        "there is no column `{name}`; give --{role}-column one of {}",
        listed(names, 0..names.len())
    ))
}

/// The one column with a known name. Where there are several, the one called `role` wins.
fn only_column(names: &[String], known: &[&str], role: &str) -> Result<Option<usize>> {
    let named = |keys: &[&str]| -> Vec<usize> {
        (0..names.len()).filter(|place| keys.contains(&column_key(&names[*place]).as_str())).collect()
    };
    let preferred = Some(named(&[role])).filter(|found| known.contains(&role) && !found.is_empty());
    match preferred.unwrap_or_else(|| named(known)) {
        found if found.len() > 1 => Err(ambiguous(role, names, found)),
        found => Ok(found.first().copied()),
    }
}

/// What the column with the text may be called: as the user says, or as is usual.
pub(super) struct TextNames(pub Option<String>);

#[derive(Clone, Copy, Default)]
pub(super) struct TextColumn {
    pub place: usize,
    /// Whether it was told by its cells, and not by its name.
    pub is_guessed: bool,
}

impl TextNames {
    pub fn has(&self, name: &str) -> bool {
        let key = column_key(name);
        self.0.as_ref().map_or(TEXT_COLUMNS.contains(&key.as_str()), |given| column_key(given) == key)
    }

    /// `rows` are the first few.
    pub fn find_in(&self, names: &[String], rows: &[Vec<String>]) -> Result<TextColumn> {
        if names.len() > MOST_COLUMNS {
            return Err(Error::Data(format!(
                "the table has over {MOST_COLUMNS} columns; keep only those that matter"
            )));
        }
        let named = match &self.0 {
            Some(given) => Some(
                only_column(names, &[&column_key(given)], "text")?
                    .ok_or_else(|| absent("text", given, names))?,
            ),
            None => only_column(names, &TEXT_COLUMNS, "text")?,
        };
        if let Some(place) = named {
            return Ok(TextColumn { place, is_guessed: false });
        }
        let mostly = |test: fn(&str) -> bool| -> Vec<usize> {
            let passes = |place: usize| {
                rows.iter().filter(|row| row.get(place).is_some_and(|cell| test(cell))).count()
            };
            let is_label = |place: usize| is_label_name(&names[place]);
            (0..names.len()).filter(|place| !is_label(*place) && 2 * passes(*place) > rows.len()).collect()
        };
        let sentences = mostly(|cell| cell.split_whitespace().filter(|word| has_letters(word)).count() > 2);
        match Some(sentences).filter(|found| !found.is_empty()).unwrap_or_else(|| mostly(has_letters)) {
            found if found.len() > 1 => Err(ambiguous("text", names, found)),
            found => {
                found.first().map(|place| TextColumn { place: *place, is_guessed: true }).ok_or_else(|| {
                    Error::Data(format!(
                        "no column holds text. The header has {}; choose one with --text-column",
                        listed(names, 0..names.len())
                    ))
                })
            }
        }
    }
}

fn has_letters(cell: &str) -> bool {
    cell.chars().any(char::is_alphabetic)
}

#[derive(Clone)]
pub(super) struct Columns {
    pub names: Vec<String>,
    pub text: usize,
    pub label: Option<usize>,
    /// Whether a column of another name may yet turn out to hold the labels.
    seeks_labels: bool,
    /// Each with its bit.
    identities: Vec<(usize, usize)>,
    pub notes: Vec<String>,
}

impl Columns {
    pub fn new(names: &[String], text: TextColumn, label_column: Option<&str>) -> Result<Self> {
        let label = match label_column.map(|given| (given, column_key(given))) {
            None => only_column(names, &LABEL_COLUMNS, "label")?.filter(|label| *label != text.place),
            Some((given, key)) => match only_column(names, &[&key], "label")? {
                None if key != NO_LABELS => return Err(absent("label", given, names)),
                Some(label) if label == text.place => {
                    return Err(Error::Data(format!(
                        "the column `{given}` holds the text; give --label-column another"
                    )));
                }
                found => found,
            },
        };
        let guess = text.is_guessed.then(|| {
            format!(
                "The text was taken from the column {}; --text-column names another.",
                listed(names, [text.place])
            )
        });
        let identities =
            IDENTITIES.iter().zip(0..).filter_map(|(key, bit)| Some((place_of(names, key)?, bit)));
        // Other files may well have one column of such a name, about something else.
        let is_wilds = label.is_some_and(|label| column_key(&names[label]) == SCORE_COLUMN);
        Ok(Self {
            names: names.to_vec(),
            text: text.place,
            label,
            seeks_labels: label.is_none() && label_column.is_none(),
            identities: identities.filter(|_| is_wilds || place_of(names, "lgbtq").is_some()).collect(),
            notes: guess.into_iter().collect(),
        })
    }

    /// Takes the one column that holds the classes' names. Numbers alone could be anything, so those are only listed.
    pub fn seek_labels(&mut self, rows: &[Row], classes: &ClassNames) {
        if !self.seeks_labels {
            return;
        }
        let cells =
            |place: usize| rows.iter().map(move |row| row.cell(place).trim()).filter(|cell| !cell.is_empty());
        let holds = |place: usize, test: &dyn Fn(&str) -> bool| {
            // A few stray cells are bad rows, and should be named as such.
            place != self.text
                && 5 * cells(place).filter(|cell| test(cell)).count() > 4 * cells(place).count()
        };
        let possible: Vec<usize> = (0..self.names.len())
            .filter(|place| holds(*place, &|cell| classes.class_of(cell).is_ok()))
            .collect();
        let named: Vec<usize> =
            possible.iter().copied().filter(|place| holds(*place, &|cell| classes.is_name(cell))).collect();
        let note = match (&named[..], listed(&self.names, possible)) {
            (&[only], _) => {
                self.label = Some(only);
                format!(
                    "The labels were taken from the column {}; --label-column names another.",
                    listed(&self.names, [only])
                )
            }
            (_, candidates) if candidates.is_empty() => {
                "The data has no label column, so nothing is scored; --label-column names one.".to_owned()
            }
            (_, candidates) => format!(
                "The data has no label column, so nothing is scored; --label-column could name one of {candidates}."
            ),
        };
        self.notes.push(note);
    }

    pub fn input(&self, row: &Row) -> Input {
        Input::Text(row.cell(self.text).replace("\r\n", "\n"))
    }

    /// Or what is wrong with the row, and where. An empty label is unknown.
    pub fn sample(&self, row: &Row, classes: &ClassNames) -> std::result::Result<Sample, String> {
        row.check()?;
        Ok(Sample { input: self.input(row), label: self.label_of(row, classes)? })
    }

    fn label_of(&self, row: &Row, classes: &ClassNames) -> std::result::Result<Option<Label>, String> {
        let is_filled = |column: &usize| !row.cell(*column).trim().is_empty();
        let Some(column) = self.label.filter(is_filled) else { return Ok(None) };
        let at =
            |column: usize| move |why| format!("line {}, column `{}`: {why}", row.line, self.names[column]);
        let class = if column_key(&self.names[column]) == SCORE_COLUMN {
            classes.class_of_score(row.cell(column))
        } else {
            classes.class_of(row.cell(column))
        };
        let (class, mut groups) = (class.map_err(at(column))?, 0);
        for (column, bit) in self.identities.iter().filter(|(column, _)| is_filled(column)) {
            groups |= u8::from(is_at_least_half(row.cell(*column)).map_err(at(*column))?) << bit;
        }
        Ok(Some(Label::Class { class, groups }))
    }
}
