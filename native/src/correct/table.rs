//! Reads a table of scores, and writes it again with the corrected predictions.

use std::path::PathBuf;

use anyhow::{Context, Result};
use driftwise_data::{ReadOptions, Table, number};
use driftwise_engine::{Dataset, Guess, ScoreKind, Scored, Threshold};
use driftwise_protocol::spreadsheet::inert;

use super::Row;
use crate::failure::{bad_input, refuse};
use crate::store::TextFile;

/// A column of scores is named by one of these and then its class. Those that `run --probabilities` writes are first.
const SCORE_PREFIXES: [&str; 6] = ["p(", "p_", "prob_", "probability_", "logit_", "score_"];
/// A column of features is named by one of these and then a number.
const FEATURE_PREFIXES: [&str; 6] = ["f", "f_", "feature", "feature_", "emb_", "embedding_"];
const ASK: &str = "ask";
const OURS: [&str; 3] = ["corrected_prediction", "corrected_confidence", ASK];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Logits,
    Probabilities,
}

#[derive(clap::Args)]
pub struct TableFlags {
    /// A table with a row for each input, in the order that they came
    #[arg(long, value_name = "FILE")]
    pub data: PathBuf,
    /// The column of each class's score [default: those named p_CLASS, logit_CLASS or the like]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    scores: Vec<String>,
    /// What the scores are [default: told from their values]
    #[arg(long)]
    kind: Option<Kind>,
    /// How the names of the features' columns begin [default: f0, feature_0, emb_0 and the like]
    #[arg(long, value_name = "PREFIX")]
    features: Option<String>,
    /// The column that holds the labels, or `none` [default: found by its name]
    #[arg(long, value_name = "NAME")]
    label_column: Option<String>,
    /// What the labels mean, as in 0=positive,1=negative,2=none
    #[arg(long, value_name = "LABEL=CLASS,...", allow_hyphen_values = true)]
    label_map: Option<String>,
    /// The encoding of a text file, such as windows-1251 [default: detected]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of a workbook [default: the only one that holds a table]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

pub(super) struct ScoreTable {
    pub data: Dataset,
    pub classes: Vec<String>,
    pub labels: Vec<Option<usize>>,
    /// Whether an earlier round marked each row to be asked about.
    pub was_asked: Vec<bool>,
    pub width: usize,
    all: Rows,
}

pub(super) struct Rows {
    scores: Vec<f32>,
    kind: ScoreKind,
    features: Vec<f32>,
}

impl Rows {
    pub fn scored(&self) -> Scored<'_> {
        Scored { scores: &self.scores, kind: self.kind, features: &self.features }
    }
}

fn key(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// Returns the class that a column's name has after this prefix.
fn class_in(name: &str, prefix: &str) -> Option<String> {
    let class =
        name.trim().get(prefix.len()..).filter(|rest| key(name).starts_with(prefix) && !rest.is_empty())?;
    Some(if prefix.ends_with('(') { class.strip_suffix(')')? } else { class }.to_owned())
}

/// Returns each column of scores with its class.
fn score_columns(names: &[String], given: &[String]) -> Result<Vec<(usize, String)>> {
    let named = |wanted: &String| {
        let place = names.iter().position(|name| key(name) == key(wanted));
        let place = place.ok_or_else(|| {
            bad_input(format!("it has no column `{wanted}`; give --scores the names in its header"))
        })?;
        let class = SCORE_PREFIXES.iter().find_map(|prefix| class_in(&names[place], prefix));
        Ok((place, class.unwrap_or_else(|| names[place].trim().to_owned())))
    };
    let with = |prefix| {
        Vec::from_iter(
            names.iter().enumerate().filter_map(|(place, name)| Some((place, class_in(name, prefix)?))),
        )
    };
    let mut groups: Vec<_> = SCORE_PREFIXES.into_iter().map(with).filter(|group| group.len() > 1).collect();
    match (given.len(), groups.pop()) {
        (2.., _) => given.iter().map(named).collect(),
        (0, Some(only)) if groups.is_empty() => Ok(only),
        _ => refuse!(
            "it is not clear which columns hold the scores; give --scores one for each class, as in --scores cat,dog"
        ),
    }
}

impl ScoreTable {
    pub fn read(flags: &TableFlags) -> Result<Self> {
        let [label_column, label_map, encoding, sheet] =
            [&flags.label_column, &flags.label_map, &flags.encoding, &flags.sheet].map(Option::as_deref);
        let options = ReadOptions {
            label_column,
            label_map,
            encoding,
            sheet,
            // This finds a header whose names are numbers, as pandas writes for an array.
            text_column: flags.scores.first().map(String::as_str),
            is_numeric: true,
            ..ReadOptions::default()
        };
        let table = TextFile::open(&flags.data)?.into_table(options)?;
        Self::of(table, flags).with_context(|| flags.data.display().to_string())
    }

    fn of(table: Table, flags: &TableFlags) -> Result<Self> {
        let names = table.columns().to_vec();
        let (of_scores, classes): (Vec<usize>, Vec<String>) =
            score_columns(&names, &flags.scores)?.into_iter().unzip();
        let is_feature = |place: &usize| {
            let name = key(&names[*place]);
            let is_usual = FEATURE_PREFIXES
                .iter()
                .any(|prefix| name.strip_prefix(prefix).is_some_and(|rest| rest.parse::<u32>().is_ok()));
            !of_scores.contains(place)
                && flags.features.as_ref().map_or(is_usual, |prefix| name.starts_with(&key(prefix)))
        };
        let of_features: Vec<usize> = (0..names.len()).filter(is_feature).collect();
        if let Some(prefix) = flags.features.as_ref().filter(|_| of_features.is_empty()) {
            refuse!("no column's name begins with `{prefix}`; correct --features, or leave it out");
        }

        let (data, of_ask) =
            (table.into_dataset(&classes, None)?, names.iter().position(|name| key(name) == ASK));
        let (mut scores, mut features, mut was_asked) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..data.count() {
            let cells = data.cells(data.index(row))?;
            let cell = |place: usize| cells.get(place).map_or("", |cell| cell.trim());
            for (values, places) in [(&mut scores, &of_scores), (&mut features, &of_features)] {
                for place in places {
                    let why = || {
                        format!(
                            "row {}, column `{}`: `{:.40}` is no number; correct it",
                            row + 1,
                            names[*place],
                            cell(*place)
                        )
                    };
                    values.push(
                        number(cell(*place))
                            .map(|own| own as f32)
                            .filter(|own| own.is_finite())
                            .ok_or_else(|| bad_input(why()))?,
                    );
                }
            }
            was_asked.push(of_ask.is_some_and(|place| cell(place).eq_ignore_ascii_case("yes")));
        }
        let kind = match flags.kind {
            Some(Kind::Logits) => ScoreKind::Logits,
            Some(Kind::Probabilities) => ScoreKind::Probabilities,
            None => told_kind(&scores, classes.len(), &key(&names[of_scores[0]]))?,
        };
        let labels = data.labels().map(|label| label?.class()).collect();
        Ok(Self {
            data,
            classes,
            labels,
            was_asked,
            width: of_features.len(),
            all: Rows { scores, kind, features },
        })
    }

    pub fn kind(&self) -> ScoreKind {
        self.all.kind
    }

    pub fn rows(&self, places: impl IntoIterator<Item = usize> + Clone) -> Rows {
        let pick = |all: &[f32], width: usize| {
            places.clone().into_iter().flat_map(|row| &all[row * width..][..width]).copied().collect()
        };
        Rows {
            scores: pick(&self.all.scores, self.classes.len()),
            kind: self.all.kind,
            features: pick(&self.all.features, self.width),
        }
    }

    /// Returns the class with the highest score.
    pub fn original(&self, row: usize) -> Guess {
        Threshold::default().guess(&self.all.scores[row * self.classes.len()..][..self.classes.len()])
    }

    /// Returns the table as CSV. It gains a column for labels if it has none, and loses those of an earlier round.
    pub fn with_columns(&self, rows: &[Row]) -> Result<Vec<u8>> {
        let Some(sheet) = self.data.sheet() else { return Ok(Vec::new()) };
        let delimiter = if sheet.delimiter == b';' { b';' } else { b',' };
        let mark = if sheet.is_marked || delimiter == b';' { "\u{feff}" } else { "" };
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::from(mark));
        let kept: Vec<usize> =
            (0..sheet.columns.len()).filter(|place| !OURS.contains(&&*key(&sheet.columns[*place]))).collect();
        let needs_labels = !self.data.has_labels() && sheet.columns.iter().all(|name| key(name) != "label");
        let mut write = |own: &[String], ours: [&str; 3], label| {
            let own = kept.iter().map(|place| own.get(*place).map_or("", String::as_str));
            writer.write_record(own.chain(ours).chain(needs_labels.then_some(label)).map(inert))
        };
        write(&sheet.columns, OURS, "label")?;
        for (place, Row { guess, is_asked }) in rows.iter().enumerate() {
            let confidence =
                format!("{:.6}", guess.confidence).replace('.', if delimiter == b';' { "," } else { "." });
            let ours = [self.classes[guess.class].as_str(), &confidence, if *is_asked { "yes" } else { "" }];
            write(&self.data.cells(self.data.index(place))?, ours, "")?;
        }
        Ok(writer.into_inner()?)
    }
}

/// Tells logits from probabilities by their values, unless the name of a `column` of theirs says otherwise.
fn told_kind(scores: &[f32], classes: usize, column: &str) -> Result<ScoreKind> {
    let is_named_probability = SCORE_PREFIXES[..4].iter().any(|prefix| column.starts_with(prefix));
    match ScoreKind::of(scores, classes) {
        _ if column.starts_with("logit") => Ok(ScoreKind::Logits),
        Some(ScoreKind::Logits) if is_named_probability => {
            refuse!(
                "its scores are named as probabilities, but are not from 0 to 1; scale them, or give --kind logits"
            )
        }
        Some(kind) => Ok(kind),
        None => refuse!(
            "its scores look like probabilities, but do not sum to 1; scale them, or give --kind probabilities or --kind logits"
        ),
    }
}
