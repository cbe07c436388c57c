//! What the labels gained on the rows that were held out, as JSON and in words.

use std::collections::BTreeMap;
use std::path::Path;

use driftwise_engine::{Config, HeldOut, OperatingPoint, Threshold};
use serde::Serialize;

use crate::failure::printable;
use crate::flags::CommandLine;
use crate::gain::{Gain, Pairs};
use crate::output::table::{finish, percent, points, table};

const FORMAT: u32 = 1;
const FEWEST: usize = 10;

/// Accuracies on the randomly drawn rows, each predicted by a model that has not seen its label.
#[derive(Serialize)]
pub(super) struct Estimate {
    held_out: usize,
    #[serde(flatten)]
    gain: Gain,
    /// The part of the gain that thrift has with no labels.
    gain_without_labels: f64,
    /// What always predicting the commonest label scores.
    majority: f64,
}

impl Estimate {
    pub fn of(held_out: &[HeldOut], threshold: Threshold) -> Option<Self> {
        let gain = |model: fn(&HeldOut) -> &Vec<f32>| {
            let mut pairs = Pairs::default();
            for (index, own) in held_out.iter().enumerate() {
                let right = [model(own), &own.frozen].map(|row| threshold.guess(row).class == own.label);
                pairs.add(Some(own.label), index, right);
            }
            pairs.gain(false, 1)
        };
        let mut counts = BTreeMap::<usize, usize>::new();
        held_out.iter().for_each(|own| *counts.entry(own.label).or_default() += 1);
        let commonest = counts.into_values().max().filter(|_| held_out.len() >= FEWEST)?;
        Some(Self {
            held_out: held_out.len(),
            gain: gain(|own| &own.learned),
            gain_without_labels: gain(|own| &own.unlabelled).gain,
            majority: commonest as f64 / held_out.len() as f64,
        })
    }

    fn render(&self) -> String {
        let Self { held_out, gain, gain_without_labels, majority } = self;
        let mut rows = table(["", "Accuracy", "Gain", "95% interval"]);
        rows.add_row(["Always the commonest class".to_owned(), percent(*majority)]);
        rows.add_row(["Frozen model".to_owned(), percent(gain.frozen)]);
        let alone = [
            "Adapted with no labels".to_owned(),
            percent(gain.frozen + gain_without_labels),
            points(*gain_without_labels),
        ];
        rows.add_row(alone);
        rows.add_row(["With the labels".to_owned(), percent(gain.score), points(gain.gain), gain.interval()]);
        let verdict = match () {
            () if gain.low > 0.0 => "The learned model is better than the frozen one.",
            () if gain.high < 0.0 => {
                "The learned model is worse than the frozen one. Keep that, and check the labels."
            }
            () => {
                "These labels can't tell the learned model from the frozen one. More will narrow the interval."
            }
        };
        format!(
            "{}\n\n{verdict}\nThe figures are over the {held_out} rows that were drawn at random, each predicted by a \
             model that had not seen its label.",
            finish(rows)
        )
    }
}

#[derive(Serialize)]
pub(super) struct Outcome {
    format: u32,
    snapshot: String,
    /// How many labels the files gave, and how many the snapshot holds with any earlier ones.
    labels: usize,
    labels_in_all: usize,
    estimate: Option<Estimate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operating_point: Option<OperatingPoint>,
    notes: Vec<String>,
}

impl Outcome {
    pub fn new(
        snapshot: &Path,
        [labels, labels_in_all]: [usize; 2],
        estimate: Option<Estimate>,
        operating_point: Option<OperatingPoint>,
        notes: Vec<String>,
    ) -> Self {
        let snapshot = snapshot.display().to_string();
        Self { format: FORMAT, snapshot, labels, labels_in_all, estimate, operating_point, notes }
    }

    pub fn render(&self, config: &Config) -> String {
        let Self { snapshot, labels, labels_in_all, .. } = self;
        let in_all = if labels_in_all == labels {
            String::new()
        } else {
            format!(", which make {labels_in_all} different ones in all")
        };
        let threshold = config.threshold.map_or(String::new(), |own| format!(" Its threshold is {own}."));
        let none = || {
            format!(
                "There is no estimate of the gain. That needs labels on {FEWEST} rows that were drawn at random."
            )
        };
        let resumed = |command| CommandLine::new(command).flag("--resume", Some(snapshot));
        let next = format!(
            "Serve it, take its weights, or label more:\n  {}\n  {}\n  {}",
            resumed("serve").flag("--state", Some(Path::new(snapshot).with_extension("service").display())),
            CommandLine::new("export").path(snapshot).flag("--out", Some("adapted")),
            resumed("ask")
                .flag("--data", Some("YOUR_DATA"))
                .flag("--out", Some(format!("to-label-{labels_in_all}.xlsx"))),
        );
        let blocks = [
            format!("Learned from {labels} labels{in_all}, and wrote {snapshot}.{threshold}"),
            self.estimate.as_ref().map_or_else(none, Estimate::render),
            self.notes.join("\n"),
            next,
        ];
        printable(&blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n"))
    }
}
