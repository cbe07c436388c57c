//! Describes what a stream's figures were measured on.

use std::collections::BTreeSet;

use super::gather::{Repeat, Results, View};
use crate::results::Record;

fn distinct(values: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(values)).join(", ")
}

/// Returns a paragraph for each stream, and a line for each row that has notes of its own.
pub fn describe(results: &Results) -> Vec<String> {
    let mut lines = Vec::new();
    for view in results.streams() {
        let all = |part: fn(&Record) -> String| distinct(view.records().map(part));
        let samples: usize =
            view.repeats().take(1).flat_map(Repeat::domains).map(|domain| domain.samples).sum();
        let shared: BTreeSet<&String> =
            view.source_records().flat_map(|record| &record.summary.notes).collect();
        let repeated = view.records().map(|record| record.summary.repeated).fold(0.0, f64::max);
        let sentences = [
            format!(
                "{}: {}, through {}.",
                view.stream.name,
                all(data),
                all(|record| record.summary.config.model.clone().unwrap_or_default())
            ),
            format!(
                "{samples} samples ({}) in {}.",
                all(|record| record.summary.config.scenario.to_string()),
                view.domains().join(", ")
            ),
            format!(
                "Repeats: {}, from the seeds {}.",
                view.cells().map(|(_, cell)| cell.repeats().count()).max().unwrap_or(0),
                all(|record| record.summary.config.seed.to_string())
            ),
            format!("Run by {}.", all(machine)),
        ];
        let repeats = (repeated > 0.0)
            .then(|| format!("{:.0}% of the samples had been in the stream before.", 100.0 * repeated));
        let remarks = repeats.into_iter().chain(shared.iter().map(|note| (*note).clone()));
        lines.push(sentences.into_iter().chain(remarks).collect::<Vec<_>>().join(" "));
        for (row, cell) in view.cells() {
            // Counts differ by seed, so the first repeat's notes stand for all, except those on a collapse.
            let mut notes = Vec::new();
            for (place, record) in cell.repeats().flat_map(Repeat::records).enumerate() {
                let own = record
                    .summary
                    .notes
                    .iter()
                    .filter(|note| !shared.contains(note) && (place == 0 || note.contains("collapsed")));
                notes.extend(own.map(|note| format!("Seed {}: {note}", record.summary.config.seed)));
            }
            lines.extend(
                (!notes.is_empty())
                    .then(|| format!("{}, {}. {}", view.stream.name, row.name, notes.join(" "))),
            );
        }
    }
    lines
}

fn data(record: &Record) -> String {
    let config = &record.summary.config;
    let split = config.split.as_ref().map_or(String::new(), |split| format!(" ({split})"));
    config.data.clone().unwrap_or_default() + &split
}

fn machine(record: &Record) -> String {
    let threads = if record.trace.threads == 1 {
        "1 thread".into()
    } else {
        format!("{} threads", record.trace.threads)
    };
    format!("driftwise {} on {} with {threads}", record.identity.version, record.summary.device)
}

/// Warns of a stream whose runs are from before and after a change of data, weights or version.
pub fn mixture(view: View) -> Option<String> {
    let origin = |record: &Record| {
        let checksum = |name: &str| record.identity.checksums.get(name).cloned();
        (record.identity.version.clone(), checksum("data"), checksum("weights"), checksum("supplies"))
    };
    let origins: BTreeSet<Vec<_>> =
        view.repeats().map(|repeat| repeat.records().map(origin).collect()).collect();
    (origins.len() > 1).then(|| {
        format!(
            "{} mixes runs of different data, weights or versions; run the suite again to mend that.",
            view.stream.name
        )
    })
}
