//! Describes what a stream's figures were measured on.

use std::collections::BTreeSet;

use super::gather::{Repeat, Results, View};
use crate::results::Record;

/// Returns a paragraph for each stream, and a line for each row that has notes of its own.
pub fn describe(results: &Results) -> Vec<String> {
    let mut lines = Vec::new();
    for view in results.streams() {
        let shared: BTreeSet<&String> =
            view.source_records().flat_map(|record| &record.summary.notes).collect();
        lines.push(paragraph(view, &shared));
        for (row, cell) in view.cells() {
            // Counts differ by seed, so the first repeat's notes stand for all, except those on a collapse.
            let mut notes = Vec::new();
            for (place, Record { summary, .. }) in cell.repeats().flat_map(Repeat::records).enumerate() {
                let own = summary.notes.iter().filter(|note| !shared.contains(note));
                let shown = own.filter(|note| place == 0 || note.contains("collapsed"));
                notes.extend(shown.map(|note| format!("Seed {}: {note}", summary.config.seed)));
            }
            if !notes.is_empty() {
                lines.push(format!("{}, {}. {}", view.stream.name, row.name, notes.join(" ")));
            }
        }
    }
    lines
}

fn paragraph(view: View, notes: &BTreeSet<&String>) -> String {
    let distinct = |part: fn(&Record) -> String| {
        Vec::from_iter(BTreeSet::from_iter(view.records().map(part))).join(", ")
    };
    let models = distinct(|record| record.summary.config.model.clone().unwrap_or_default());
    let scenarios = distinct(|record| record.summary.config.scenario.to_string());
    let seeds = distinct(|record| record.summary.config.seed.to_string());
    let samples: usize = view.repeats().take(1).flat_map(Repeat::domains).map(|domain| domain.samples).sum();
    let repeats = view.cells().map(|(_, cell)| cell.repeats().count()).max().unwrap_or(0);
    let mut sentences = vec![
        format!("{}: {}, through {models}.", view.stream.name, distinct(data)),
        format!("{samples} samples ({scenarios}) in {}.", view.domains().join(", ")),
        format!("Repeats: {repeats}, from the seeds {seeds}."),
        format!("Run by {}.", distinct(machine)),
    ];
    let repeated = view.records().map(|record| record.summary.repeated).fold(0.0, f64::max);
    if repeated > 0.0 {
        sentences.push(format!("{:.0}% of the samples had been in the stream before.", 100.0 * repeated));
    }
    sentences.extend(notes.iter().copied().cloned());
    sentences.join(" ")
}

fn data(record: &Record) -> String {
    let config = &record.summary.config;
    let split = config.split.as_ref().map_or(String::new(), |split| format!(" ({split})"));
    config.data.clone().unwrap_or_default() + &split
}

fn machine(Record { summary, identity, trace }: &Record) -> String {
    let (threads, plural) = (trace.threads, if trace.threads == 1 { "" } else { "s" });
    format!("driftwise {} on {} with {threads} thread{plural}", identity.version, summary.device)
}

/// Warns of a stream whose runs are from before and after a change of data, weights or version.
pub fn mixture(view: View) -> Option<String> {
    let origin = |record: &Record| {
        let checksum = |name: &str| record.identity.checksums.get(name).cloned();
        (record.identity.version.clone(), checksum("data"), checksum("weights"), checksum("supplies"))
    };
    let origins: BTreeSet<Vec<_>> =
        view.repeats().map(|repeat| repeat.records().map(origin).collect()).collect();
    let warning = "mixes runs of different data, weights or versions; run the suite again to mend that.";
    (origins.len() > 1).then(|| format!("{} {warning}", view.stream.name))
}
