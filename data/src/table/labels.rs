//! Finds the column that holds a table's labels, and the names that the table gives them.

use std::collections::BTreeMap;

use super::columns::{
    LABEL_COLUMNS, TAG_COLUMNS, absent, column_key, is_label_name, listed, only_column, place_of, places_of,
};
use super::inputs::{InputKind, TextColumn};
use super::row::Row;
use crate::labels::{LabelCounts, Legend, canonical, is_at_least_half, is_missing, number};
use crate::{ClassNames, Label, Result, bail};

/// The suffixes that mark a column of class names, as in `label_text`.
const NAME_ENDINGS: [&str; 7] = ["text", "name", "names", "str", "string", "desc", "description"];
/// The value of `--label-column` that leaves the labels out.
pub const NO_LABELS: &str = "none";
/// The column that holds a share of raters, where at least a half means class 1.
const SCORE_COLUMN: &str = "toxicity";
const IDENTITIES: [&str; 8] =
    ["male", "female", "lgbtq", "christian", "muslim", "other_religions", "black", "white"];

/// The class names that a file's metadata lists, by column.
pub(super) type ClassLists = BTreeMap<String, Vec<String>>;

pub(super) struct Columns {
    pub names: Vec<String>,
    pub text: TextColumn,
    pub label: Option<usize>,
    /// Whether a column of another name may yet turn out to hold the labels.
    seeks_labels: bool,
    /// The names of the labels 0, 1 and so on, where the file lists them.
    pub class_list: Vec<String>,
    /// A column that names each row's class.
    sibling: Option<usize>,
    /// The column and the bit of each WILDS identity.
    identities: Vec<(usize, usize)>,
    pub notes: Vec<String>,
}

impl Columns {
    pub fn new(
        names: &[String],
        text: TextColumn,
        label_column: Option<&str>,
        lists: &ClassLists,
    ) -> Result<Self> {
        let label = match (label_column.map(|given| (given, column_key(given))), text.kind) {
            (None, InputKind::Words) => places_of(names, &TAG_COLUMNS).next(),
            (None, InputKind::Questions(_)) => place_of(names, "answers"),
            (None, _) => {
                let only_listed = lists.keys().next().filter(|_| lists.len() == 1);
                let usual = only_column(names, &LABEL_COLUMNS, "label")?.filter(|label| *label != text.place);
                usual.or_else(|| place_of(names, &column_key(only_listed?)))
            }
            (Some((given, key)), _) => match only_column(names, &[&key], "label")? {
                None if key != NO_LABELS => return Err(absent("label", given, names)),
                Some(label) if label == text.place => {
                    bail!("the column `{given}` holds the text; give --label-column another");
                }
                found => found,
            },
        };
        let has_other_tags = places_of(names, &TAG_COLUMNS).count() > 1;
        let is_chosen = text.kind == InputKind::Words && label_column.is_none() && has_other_tags;
        let notes = [
            text.is_guessed.then(|| taken("text was", "text", names, text.place)),
            label.filter(|_| is_chosen).map(|label| taken("tags were", "label", names, label)),
        ];
        let identities =
            IDENTITIES.iter().zip(0..).filter_map(|(key, bit)| Some((place_of(names, key)?, bit)));
        let key = label.map(|label| column_key(&names[label])).unwrap_or_default();
        // Other files may well have one column of such a name, about something else.
        let is_wilds = key == SCORE_COLUMN || place_of(names, "lgbtq").is_some();
        let stem = key.trim_end_matches("_id").trim_end_matches('s');
        let is_sibling = |name: &String| {
            let own = column_key(name);
            let ending = [&key, stem, "label", "class"].iter().find_map(|stem| own.strip_prefix(stem));
            own != key && ending.is_some_and(|ending| NAME_ENDINGS.contains(&ending.trim_start_matches('_')))
        };
        Ok(Self {
            names: names.to_vec(),
            text,
            label,
            seeks_labels: label.is_none() && label_column.is_none(),
            class_list: label.and_then(|label| lists.get(&names[label])).cloned().unwrap_or_default(),
            sibling: label.and(names.iter().position(is_sibling)).filter(|place| *place != text.place),
            identities: identities.filter(|_| is_wilds).collect(),
            notes: notes.into_iter().flatten().collect(),
        })
    }

    /// Searches the first rows for a column of the model's class names. Numbers alone could be anything.
    pub fn seek_labels(&mut self, rows: &[Row], classes: &ClassNames) {
        let cells =
            |place: usize| rows.iter().map(move |row| row.cell(place)).filter(|cell| !is_missing(cell));
        let mostly = |place: usize, test: &dyn Fn(&str) -> bool| {
            // A few stray cells are bad rows, and should be named as such.
            place != self.text.place
                && 5 * cells(place).filter(|cell| test(cell)).count() > 4 * cells(place).count()
        };
        let has_names = |place: &usize| mostly(*place, &|cell| classes.is_name(cell));
        if let Some(label) = self.label {
            let is_kin = |place: &usize| {
                is_label_name(&self.names[*place]) || column_key(&self.names[*place]) == "category"
            };
            let kin = (0..self.names.len()).filter(is_kin).filter(has_names).find(|place| *place != label);
            self.sibling = self.sibling.or(kin);
        }
        if !self.seeks_labels {
            return;
        }
        let possible: Vec<usize> = (0..self.names.len())
            .filter(|place| mostly(*place, &|cell| classes.class_of(cell).is_ok()))
            .collect();
        // Our own predictions are not labels, and would make any model look right.
        let is_ours = |place: &usize| column_key(&self.names[*place]).ends_with("prediction");
        let named: Vec<usize> =
            possible.iter().copied().filter(has_names).filter(|place| !is_ours(place)).collect();
        let note = match (&named[..], listed(&self.names, possible)) {
            (&[only], _) => {
                self.label = Some(only);
                taken("labels were", "label", &self.names, only)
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

    pub fn place(&self, row: &Row, column: usize) -> String {
        format!("line {}, column `{}`", row.line, self.names[column])
    }

    /// Starts the counts with the classes that the file lists, including those that no row has.
    pub fn empty_counts(&self) -> Result<LabelCounts> {
        let mut counts = LabelCounts::default();
        for (label, name) in self.class_list.iter().enumerate() {
            counts.add(&label.to_string(), 0, Some(name), || "the file's metadata".into())?;
        }
        Ok(counts)
    }

    /// Counts the row's label and returns its total, or 0 if it has none. `classes` is empty with no model.
    pub fn count(&self, row: &Row, classes: &[String], counts: &mut LabelCounts) -> Result<usize> {
        let (Ok(()), Ok(Some((column, label)))) = (row.check(), self.written(row, classes)) else {
            return Ok(0);
        };
        // Under a heading such as `spam`, 1 and `true` mean spam, whichever class that is.
        let is_heading = |class: &String| column_key(class) == column_key(&self.names[column]);
        let headed = classes.iter().position(is_heading).filter(|_| classes.len() == 2).and_then(|class| {
            let is_it = is_at_least_half(&label)
                .ok()
                .filter(|_| number(&label).is_none_or(|own| own.fract() == 0.0))?;
            Some(classes[if is_it { class } else { 1 - class }].as_str())
        });
        let sibling = self.sibling.filter(|_| number(&label).is_some()).map(|sibling| row.cell(sibling));
        counts.add(&label, 1, sibling.or(headed), || self.place(row, column))
    }

    /// Returns the label's column and its cell. A share of raters becomes 0 or 1.
    fn written(&self, row: &Row, classes: &[String]) -> Result<Option<(usize, String)>, String> {
        let Some(column) = self.label.filter(|column| !row.cell(*column).trim().is_empty()) else {
            return Ok(None);
        };
        let label = canonical(row.cell(column));
        let is_score =
            column_key(&self.names[column]) == SCORE_COLUMN && number(&label).is_some() && label != "-1";
        let label = match classes.len() {
            _ if !is_score => Ok(label),
            0 | 2 => is_at_least_half(&label).map(|is_toxic| u8::from(is_toxic).to_string()),
            count => Err(format!("a score makes two classes, but the model has {count}")),
        };
        label.map(|label| Some((column, label))).map_err(|why| format!("{}: {why}", self.place(row, column)))
    }

    /// Returns the row's label, or what is wrong with the row and where.
    pub fn label_of(&self, row: &Row, classes: &[String], legend: &Legend) -> Result<Option<Label>, String> {
        row.check()?;
        let Some((column, label)) = self.written(row, classes)? else { return Ok(None) };
        let at = |column: usize| move |why| format!("{}: {why}", self.place(row, column));
        let Some(class) = legend.class_of(&label).map_err(at(column))? else { return Ok(None) };
        let mut groups = 0;
        for (column, bit) in self.identities.iter().filter(|(column, _)| !is_missing(row.cell(*column))) {
            groups |= u8::from(is_at_least_half(row.cell(*column)).map_err(at(*column))?) << bit;
        }
        Ok(Some(Label::Class { class, groups }))
    }
}

/// Returns the note on a column that was chosen for the user.
fn taken(subject: &str, flag: &str, names: &[String], place: usize) -> String {
    format!("The {subject} taken from the column {}; --{flag}-column names another.", listed(names, [place]))
}
