//! Texts with optional labels, from CSV or JSON Lines. The WILDS CivilComments file is such a table.

mod copy;
mod csv;
mod jsonl;

use std::collections::BTreeSet;

use driftwise_protocol::Input;

use super::labels::{ClassNames, is_at_least_half};
use super::{Dataset, Label, Sample, decode_text};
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

/// The names of the columns, and the rows.
type Cells = (Vec<String>, Vec<Row>);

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
    form: Form,
}

/// What a copy is written as.
enum Form {
    /// With its delimiter.
    Csv(u8),
    /// With the whole file.
    JsonLines(String),
    Lines,
}

impl Table {
    /// The format is told from the content.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_with(bytes, None)
    }

    /// With no `text_column`, the text is in the column that has one of the usual names.
    pub fn parse_with(bytes: &[u8], text_column: Option<&str>) -> Result<Self> {
        let names = TextNames::new(text_column);
        let content = decode_text(bytes)?;
        let ((columns, rows), form) = match content.trim_start().chars().next() {
            None => return Err(Error::Data("the file is empty".into())),
            Some('{') => (jsonl::parse(&content, &names)?, Form::JsonLines(content.to_string())),
            Some('[') if content.trim_end().ends_with(']') => {
                return Err(Error::Data(
                    "this is a JSON array; save it as JSON Lines, with one object on each line".into(),
                ));
            }
            Some(_) => {
                csv::parse(&content, &names).map(|(table, delimiter)| (table, Form::Csv(delimiter)))?
            }
        };
        Self::new(columns, rows, form, &names)
    }

    /// From a file that has no lines, such as Parquet. Messages count its rows as if they were.
    pub fn from_cells(
        columns: Vec<String>,
        rows: Vec<Vec<String>>,
        text_column: Option<&str>,
    ) -> Result<Self> {
        let rows = rows.into_iter().zip(1..).map(|(cells, line)| Row { line, cells }).collect();
        Self::new(columns, rows, Form::Csv(b','), &TextNames::new(text_column))
    }

    fn new(columns: Vec<String>, rows: Vec<Row>, form: Form, names: &TextNames) -> Result<Self> {
        let text = names.find_in(&columns)?;
        let label = only_column(&columns, &LABEL_COLUMNS, "label")?;
        if rows.is_empty() {
            return Err(Error::Data("the file has a header but no rows".into()));
        }
        Ok(Self { columns, rows, text, label, form })
    }

    pub fn count(&self) -> usize {
        self.rows.len()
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

    pub fn keep_last(&mut self, count: usize) {
        self.rows.drain(..self.rows.len().saturating_sub(count));
    }

    pub fn keep_short(&mut self, most_characters: usize) {
        self.rows.retain(|row| row.cell(self.text).chars().count() <= most_characters);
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
        let (class, mut groups) = (class.map_err(at(column))?, 0);
        for (bit, identity) in IDENTITIES.iter().enumerate() {
            if let Some(column) = self.column(identity).filter(|column| !row.cell(*column).trim().is_empty())
            {
                groups |= u8::from(is_at_least_half(row.cell(column)).map_err(at(column))?) << bit;
            }
        }
        Ok(Some(Label::Class { class, groups }))
    }

    fn column(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.trim().eq_ignore_ascii_case(key))
    }
}

fn column_key(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// What the column with the text may be called.
struct TextNames(Vec<String>);

impl TextNames {
    fn new(given: Option<&str>) -> Self {
        Self(given.map_or_else(|| TEXT_COLUMNS.map(Into::into).into(), |name| vec![column_key(name)]))
    }

    fn has(&self, column: &str) -> bool {
        self.0.contains(&column_key(column))
    }

    fn find_in(&self, columns: &[String]) -> Result<usize> {
        let names: Vec<&str> = self.0.iter().map(String::as_str).collect();
        only_column(columns, &names, names[0])?.ok_or_else(|| self.absent_from(columns))
    }

    fn absent_from(&self, columns: &[String]) -> Error {
        let found: String = columns.join(", ").chars().take(200).collect();
        Error::Data(format!(
            "no column holds the text. The header has: {found}. Name one of them {}",
            self.0.join(", ")
        ))
    }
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

#[cfg(test)]
mod tests;
