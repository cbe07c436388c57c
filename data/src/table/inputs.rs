//! Finds the column that holds a table's inputs, and their kind.

use super::columns::{
    TAG_COLUMNS, absent, at_most_one, column_key, is_label_name, listed, only_column, places_of,
};
use crate::labels::number;
use crate::limits::MOST_COLUMNS;
use crate::{Result, bail};

const TEXT_COLUMNS: [&str; 7] =
    ["text", "comment_text", "comment", "sentence", "content", "review", "message"];
const WORD_COLUMNS: [&str; 2] = ["tokens", "words"];

/// The kind of input in a column: plain text, or another layout that `datasets` saves.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum InputKind {
    #[default]
    Text,
    /// A list of words in each row.
    Words,
    /// A question, whose passage is in this other column.
    Questions(usize),
    /// The name of a file, whose bytes come with the row.
    Images,
}

pub(super) fn looks_like_name(cell: &str) -> bool {
    cell.chars().count() <= 40
        && cell.split_whitespace().count() <= 3
        && number(cell).is_none()
        && !cell.trim_end().ends_with(['.', '!'])
}

pub(super) struct TextNames {
    /// The text column's name as the user gave it. `None` accepts the usual names.
    pub given: Option<String>,
    /// Whether a column of numbers stands in for the text.
    pub is_numeric: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct TextColumn {
    pub place: usize,
    /// Whether the column was inferred from its cells, and not from its name.
    pub is_guessed: bool,
    pub kind: InputKind,
}

impl TextNames {
    pub fn has(&self, name: &str) -> bool {
        let key = column_key(name);
        self.given.as_ref().map_or(TEXT_COLUMNS.contains(&key.as_str()), |given| column_key(given) == key)
    }

    /// Finds the input column from the column names and the first few rows.
    pub fn find_in(&self, names: &[String], rows: &[Vec<String>]) -> Result<TextColumn> {
        if names.len() > MOST_COLUMNS {
            bail!("the table has over {MOST_COLUMNS} columns; keep only those that matter");
        }
        if self.is_numeric {
            let is_fraction = |row: &Vec<String>, place: usize| {
                row.get(place).and_then(|cell| number(cell)).is_some_and(|own| own.fract() != 0.0)
            };
            let others = || (0..names.len()).rev().filter(|place| !is_label_name(&names[*place]));
            let place =
                others().find(|place| rows.iter().any(|row| is_fraction(row, *place))).or(others().next());
            return Ok(TextColumn { place: place.unwrap_or(0), ..TextColumn::default() });
        }
        let named = match &self.given {
            Some(given) => match only_column(names, &[&column_key(given)], "text")? {
                None => return Err(absent("text", given, names)),
                found => found,
            },
            None => only_column(names, &TEXT_COLUMNS, "text")?,
        };
        let first = rows.first().map_or(&[][..], Vec::as_slice);
        if let Some((place, kind)) =
            self.layout(names, first, named)?.or(named.map(|place| (place, InputKind::Text)))
        {
            return Ok(TextColumn { place, is_guessed: false, kind });
        }
        let mostly = |test: fn(&str) -> bool| -> Vec<usize> {
            let passes = |place: usize| {
                rows.iter().filter(|row| row.get(place).is_some_and(|cell| test(cell))).count()
            };
            let is_label = |place: usize| is_label_name(&names[place]);
            (0..names.len()).filter(|place| !is_label(*place) && 2 * passes(*place) > rows.len()).collect()
        };
        let sentences = mostly(|cell| cell.split_whitespace().filter(|word| has_letters(word)).count() > 2);
        let found = if sentences.is_empty() { mostly(has_letters) } else { sentences };
        let Some(place) = at_most_one("text", names, found)? else {
            let header = listed(names, 0..names.len());
            bail!("no column holds text. The header has {header}; choose one with --text-column");
        };
        Ok(TextColumn { place, is_guessed: true, kind: InputKind::Text })
    }

    /// Detects words or questions, and returns `None` for plain texts. `named` is the text column.
    fn layout(
        &self,
        names: &[String],
        first: &[String],
        named: Option<usize>,
    ) -> Result<Option<(usize, InputKind)>> {
        let cell = |place: usize| first.get(place).map_or("", String::as_str);
        let any_of = |keys: &[&str]| places_of(names, keys).next();
        let is_list = |place: &usize| serde_json::from_str::<Vec<String>>(cell(*place)).is_ok();
        if self.given.is_some() {
            return Ok(named.filter(is_list).map(|place| (place, InputKind::Words)));
        }
        let has_tags = places_of(names, &TAG_COLUMNS).any(|place| cell(place).starts_with('['));
        let is_plain = named.is_some() || names.iter().any(|name| is_label_name(name));
        let (words, answers) = (any_of(&WORD_COLUMNS), any_of(&["answers"]));
        let is_python =
            |place: Option<usize>, start| place.is_some_and(|place| cell(place).starts_with(start));
        if has_tags && is_python(words, "['") || is_python(answers, "{'") {
            bail!("its lists were saved as Python prints them; save the data with to_json() or to_parquet()");
        }
        Ok(match (words.filter(is_list), any_of(&["question"]).zip(any_of(&["context"]))) {
            (Some(words), _) if has_tags || !is_plain => Some((words, InputKind::Words)),
            (_, Some((question, context))) if answers.is_some() || !is_plain => {
                Some((question, InputKind::Questions(context)))
            }
            _ => None,
        })
    }
}

fn has_letters(cell: &str) -> bool {
    cell.chars().any(char::is_alphabetic)
}
