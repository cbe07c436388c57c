//! Texts with optional labels, from CSV or JSON Lines. The WILDS CivilComments file is such a table.

mod csv;
mod jsonl;

use std::borrow::Cow;
use std::collections::BTreeSet;

use driftwise_protocol::Input;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::labels::{ClassNames, is_at_least_half};
use super::{Dataset, Label, Sample};
use crate::{Error, Result, unknown_name};

const TEXT_COLUMNS: [&str; 7] =
    ["text", "comment_text", "comment", "sentence", "content", "review", "message"];
const LABEL_COLUMNS: [&str; 7] = ["label", "labels", "class", "target", "toxicity", "toxic", "sentiment"];
/// A share of raters, where at least a half means class 1.
const SCORE_COLUMN: &str = "toxicity";
const IDENTITIES: [&str; 8] =
    ["male", "female", "lgbtq", "christian", "muslim", "other_religions", "black", "white"];

struct Row {
    line: u64,
    cells: Vec<String>,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// A parsed file. Its labels become classes only once a model names them.
pub struct Table {
    columns: Vec<String>,
    rows: Vec<Row>,
    text: usize,
    label: Option<usize>,
}

impl Table {
    /// The format is told from the content.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let content = decode(bytes)?;
        let (columns, rows) = match content.trim_start().chars().next() {
            None => return Err(Error::Data("the file is empty".into())),
            Some('{') => jsonl::parse(&content)?,
            Some('[') if content.trim_end().ends_with(']') => {
                return Err(Error::Data(
                    "this is a JSON array; save it as JSON Lines, with one object on each line".into(),
                ));
            }
            Some(_) => csv::parse(&content)?,
        };
        let text = only_column(&columns, &TEXT_COLUMNS, "text")?.ok_or_else(|| no_text_column(&columns))?;
        let label = only_column(&columns, &LABEL_COLUMNS, "label")?;
        if rows.is_empty() {
            return Err(Error::Data("the file has a header but no rows".into()));
        }
        Ok(Self { columns, rows, text, label })
    }

    /// The values of the `split` column, if there is one.
    pub fn splits(&self) -> BTreeSet<String> {
        let column = self.column("split");
        column
            .into_iter()
            .flat_map(|column| self.rows.iter().map(move |row| column_key(row.cell(column))))
            .collect()
    }

    pub fn keep_split(&mut self, split: &str) -> Result<()> {
        let column = self
            .column("split")
            .ok_or_else(|| Error::Usage("the file has no `split` column, so leave the split out".into()))?;
        if !self.splits().contains(split) {
            return Err(unknown_name("split", split, self.splits()));
        }
        self.rows.retain(|row| column_key(row.cell(column)) == split);
        Ok(())
    }

    /// Labels may be indices or names of `classes`. An empty label is unknown.
    pub fn into_dataset(self, classes: &[String]) -> Result<Dataset> {
        let names = ClassNames::new(classes);
        let samples = self.rows.iter().map(|row| {
            Ok(Sample {
                input: Input::Text(row.cell(self.text).replace("\r\n", "\n")),
                label: self.label_of(row, &names)?,
            })
        });
        let dataset = Dataset::new(samples.collect::<Result<_>>()?, classes.to_vec())?;
        Ok(match self.label {
            Some(_) => dataset,
            None => dataset.with_note(&format!(
                "The data has no label column ({}), so nothing is scored.",
                LABEL_COLUMNS.join(", ")
            )),
        })
    }

    fn label_of(&self, row: &Row, names: &ClassNames) -> Result<Option<Label>> {
        let Some(column) = self.label.filter(|column| !row.cell(*column).trim().is_empty()) else {
            return Ok(None);
        };
        let at = |column: usize| {
            move |why: String| {
                Error::Data(format!("line {}, column `{}`: {why}", row.line, self.columns[column]))
            }
        };
        let class = if column_key(&self.columns[column]) == SCORE_COLUMN {
            names.class_of_score(row.cell(column))
        } else {
            names.class_of(row.cell(column))
        };
        let mut label = Label::of(class.map_err(at(column))?);
        for (bit, identity) in IDENTITIES.iter().enumerate() {
            if let Some(column) = self.column(identity).filter(|column| !row.cell(*column).trim().is_empty())
            {
                label.groups |= u8::from(is_at_least_half(row.cell(column)).map_err(at(column))?) << bit;
            }
        }
        Ok(Some(label))
    }

    fn column(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.trim().eq_ignore_ascii_case(key))
    }
}

/// A byte order mark decides. Without one, what is not UTF-8 is taken as Windows-1252, as Excel saves it.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    // A file that is cut in the middle of a character is still UTF-8.
    let is_utf8 = std::str::from_utf8(bytes).map_or_else(|error| error.error_len().is_none(), |_| true);
    let unmarked: &'static Encoding = if is_utf8 { UTF_8 } else { WINDOWS_1252 };
    match unmarked.decode(bytes) {
        (content, ..) if content.contains('\0') => {
            Err(Error::Data("this is not a text file; save the table as CSV in UTF-8".into()))
        }
        (_, encoding, true) => Err(Error::Data(format!(
            "the file is cut short or is not all {}; save it again as UTF-8",
            encoding.name()
        ))),
        (content, ..) => Ok(content),
    }
}

fn column_key(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

fn is_text_column(name: &str) -> bool {
    TEXT_COLUMNS.contains(&column_key(name).as_str())
}

/// The one column with a known name. Where there are several, the one called `role` wins.
fn only_column(columns: &[String], known: &[&str], role: &str) -> Result<Option<usize>> {
    let named = |names: &[&str]| {
        (0..columns.len()).filter(|i| names.contains(&column_key(&columns[*i]).as_str())).collect::<Vec<_>>()
    };
    let found = Some(named(&[role])).filter(|found| !found.is_empty()).unwrap_or_else(|| named(known));
    match found[..] {
        [] => Ok(None),
        [column] => Ok(Some(column)),
        _ => Err(Error::Data(format!(
            "the {role} could be in any of the columns {}; name only the right one `{role}`",
            found.iter().map(|i| format!("`{}`", columns[*i])).collect::<Vec<_>>().join(", ")
        ))),
    }
}

fn no_text_column(columns: &[String]) -> Error {
    let found: String = columns.join(", ").chars().take(200).collect();
    Error::Data(format!(
        "no column holds the text. The header has: {found}. Name one of them {}",
        TEXT_COLUMNS.join(", ")
    ))
}

#[cfg(test)]
mod tests;
