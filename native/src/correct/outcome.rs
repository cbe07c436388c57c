//! What `correct` did, as JSON and in words.

use std::path::Path;

use driftwise_engine::ScoreKind;
use serde::Serialize;

use super::Row;
use super::table::ScoreTable;
use crate::failure::printable;
use crate::gain::{Gain, Pairs};
use crate::output::table::{percent, points};

const FORMAT: u32 = 1;

#[derive(Serialize)]
pub(super) struct Outcome {
    format: u32,
    rows: usize,
    classes: Vec<String>,
    kind: ScoreKind,
    features: usize,
    /// How many labels it learned from.
    learned: usize,
    /// How many rows have another class than their highest score's.
    changed: usize,
    /// How many rows are marked to be asked about, and have no label yet.
    open: usize,
    /// The accuracy beside that of the scores as they came, if every row has a label.
    trial: Option<Gain>,
    notes: Vec<String>,
}

impl Outcome {
    pub fn of(table: &ScoreTable, rows: &[Row], learned: usize, is_trial: bool) -> Self {
        let mut pairs = Pairs::default();
        for (index, (row, label)) in rows.iter().zip(&table.labels).enumerate() {
            pairs.add(
                *label,
                index,
                [row.guess, table.original(index)].map(|guess| Some(guess.class) == *label),
            );
        }
        Self {
            format: FORMAT,
            rows: rows.len(),
            classes: table.classes.clone(),
            kind: table.kind(),
            features: table.width,
            learned,
            changed: (0..rows.len())
                .filter(|index| rows[*index].guess.class != table.original(*index).class)
                .count(),
            open: rows
                .iter()
                .zip(&table.labels)
                .filter(|(row, label)| row.is_asked && label.is_none())
                .count(),
            trial: is_trial.then(|| pairs.gain(false, 1)),
            notes: table.data.notes().iter().filter(|_| table.data.has_labels()).cloned().collect(),
        }
    }

    pub fn render(&self, out: Option<&Path>) -> String {
        let Self { rows, classes, kind, features, learned, changed, open, .. } = self;
        let kind = if *kind == ScoreKind::Logits { "logits" } else { "probabilities" };
        let first = format!(
            "Read {rows} rows, with {kind} of {} classes and {features} features. It learned from {learned} labels, and \
             changed {changed} predictions.",
            classes.len()
        );
        let second = match (self.trial, out) {
            (Some(gain), _) => format!(
                "Accuracy went from {} to {}: {} points, with a 95% interval of {}. Every row has a label, so they only \
                 answered its questions, each after its row was predicted.",
                percent(gain.frozen),
                percent(gain.score),
                points(gain.gain),
                gain.interval()
            ),
            (None, Some(out)) => format!(
                "In {}, {open} rows with no label have `yes` under `ask`. Give those their labels, and then give that \
                 file to `driftwise correct --data`.",
                out.display()
            ),
            (None, None) => {
                format!("{open} rows are worth a label; --out writes the table with those marked.")
            }
        };
        printable(&[vec![first, second], self.notes.clone()].concat().join("\n"))
    }
}
