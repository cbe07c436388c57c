use super::columns::BY_SAMPLE;
use crate::report::gather::{Results, View};
use crate::report::provenance;
use crate::report::table::{NOT_COMPARABLE, Number, PARTIAL, Table};

/// Returns the notes under a table, which explain the marks that it has, and no others.
pub fn notes(table: &Table, results: &Results, views: &[View]) -> Vec<String> {
    let any = |has: fn(&Number) -> bool| table.numbers().any(has);
    let paper = results.plan.published.as_ref().map_or("", |published| &published.table);
    let by_sample = table.headings.iter().position(|heading| heading == BY_SAMPLE);
    let has_repeats = views.iter().flat_map(|view| view.cells()).any(|(_, cell)| cell.repeats().count() > 1);
    let intervals = match has_repeats {
        true => "± is a 95% interval over the seeds and orders; a difference from Source is paired by them.",
        false => "With one seed and one order, there are no intervals over those.",
    };
    let mut notes = Vec::from_iter(results.stand_in());
    notes.push(intervals.into());
    notes.extend(by_sample.map(|_| {
        format!(
            "{BY_SAMPLE} is in points of accuracy over Source, with a 95% interval that is paired by sample."
        )
    }));
    notes.extend(any(|number| number.asked.is_some()).then(|| "( ) is the share asked.".into()));
    notes.extend(any(|number| number.published.is_some()).then(|| format!("[ ] is published, in {paper}.")));
    if any(|number| number.published.is_some() && !number.is_comparable) {
        notes.push(format!("{NOT_COMPARABLE} is not comparable with ours."));
        let streams = views.iter().map(|view| view.stream).filter(|_| results.stand_in().is_none());
        for stream in streams.filter(|stream| !stream.caveats.is_empty()) {
            notes.push(format!("{}: {}", stream.name, stream.caveats.join(" ")));
        }
    }
    if any(|number| number.is_partial && number.estimate.is_some()) {
        notes.push(format!("{PARTIAL} lacks some of its runs."));
    }
    notes.extend(views.iter().filter_map(|view| provenance::mixture(*view)));
    for view in views {
        let majority = view.source().and_then(|cell| cell.mean(|repeat| repeat.metric("majority_accuracy")));
        notes.extend(majority.map(|share| {
            format!("On {}, always giving the commonest class scores {share:.1}.", view.stream.name)
        }));
    }
    notes
}
