//! The columns that tables are made of.

use std::collections::BTreeMap;

use driftwise_engine::{AlertKind, GuardReport};

use crate::report::estimate::{Estimate, mean};
use crate::report::gather::{Cell, Repeat, Results, View};
use crate::report::table::{Number, Style};
use crate::results::{Published, Record, Row};

/// What text results add. Accuracy alone flatters a model on unbalanced data.
const TEXT_METRICS: [(&str, &str); 6] = [
    ("exact_match", "Exact match"),
    ("balanced_accuracy", "Balanced accuracy"),
    ("worst_group_accuracy", "Worst group"),
    ("auc", "AUC"),
    ("calibration_error", "Calibration error"),
    ("predicted_positive", "Said class 1"),
];
type Finding = fn(&GuardReport) -> Option<f64>;
/// What guarded runs add. The estimates are from the random checks alone.
const GUARD_FINDINGS: [(&str, Style, Finding); 5] = [
    ("Checked accuracy", Style::Plain, |guard| Some(100.0 * guard.accuracies?.adapted.estimate)),
    ("Its 90% margin", Style::Plain, |guard| {
        guard.accuracies.map(|found| 50.0 * (found.adapted.high - found.adapted.low))
    }),
    ("Source's, checked", Style::Plain, |guard| Some(100.0 * guard.accuracies?.frozen.estimate)),
    ("Drifts", Style::Whole, |guard| Some(guard.count(AlertKind::Drift) as f64)),
    ("Fallbacks", Style::Whole, |guard| Some(guard.count(AlertKind::FellBack) as f64)),
];

/// A heading, and the entry for each row.
pub struct Column<'a>(pub String, pub Box<dyn Fn(&'a Row) -> Number + 'a>);

pub fn shows_gains(results: &Results) -> bool {
    results.plan.published.as_ref().is_some_and(|published| published.gains)
}

type Figures = BTreeMap<String, Vec<Option<f64>>>;

/// The paper's figure for a stream or for one of its domains, with whether ours can be held against it.
fn published(view: View, row: &Row, domain: Option<&str>, which: fn(&Published) -> &Figures) -> Number {
    let plan = view.results.plan;
    let values = plan.published.as_ref().and_then(|published| which(published).get(&row.name));
    let value = values.and_then(|values| match domain {
        None if plan.streams.len() == 1 => values.last(),
        None => values.get(view.place),
        Some(name) => {
            let domains = view.domains();
            let fits = plan.streams.len() == 1 && values.len() == domains.len() + 1;
            values.get(domains.iter().position(|own| *own == name).filter(|_| fits)?)
        }
    });
    let is_comparable = view.results.stand_in().is_none() && view.stream.caveats.is_empty();
    let is_partial = view.cell(row).is_some_and(|cell| cell.is_partial);
    Number { published: value.copied().flatten(), is_comparable, is_partial, ..Number::default() }
}

fn is_source(row: &Row) -> bool {
    row.method == driftwise_protocol::SOURCE
}

pub fn score_column<'a>(view: View<'a>, heading: String, domain: Option<&'a str>) -> Column<'a> {
    let entry = move |row: &'a Row| {
        let (cell, score) = (view.cell(row), view.score(domain));
        let (estimate, style) = match cell {
            _ if shows_gains(view.results) && !is_source(row) => {
                (cell.and_then(|cell| cell.over(view.source(), score)), Style::Signed)
            }
            _ => (cell.and_then(|cell| cell.estimate(score)), Style::Plain),
        };
        let asked =
            cell.and_then(|cell| cell.mean(Repeat::asked)).filter(|asked| *asked > 0.0 && domain.is_none());
        Number { estimate, style, asked, ..published(view, row, domain, |published| &published.scores) }
    };
    Column(heading, Box::new(entry))
}

pub fn seconds_column<'a>(view: View<'a>, heading: String) -> Column<'a> {
    let entry = move |row| Number {
        estimate: view.cell(row).and_then(|cell| cell.estimate(Repeat::seconds)),
        // The paper's are of its own GPU.
        is_comparable: false,
        ..published(view, row, None, |published| &published.seconds)
    };
    Column(heading, Box::new(entry))
}

type Estimator<'a> = Box<dyn Fn(&Cell) -> Option<Estimate> + 'a>;

pub fn with_cost<'a>(view: View<'a>) -> Vec<Column<'a>> {
    let column = |heading: &str, style, estimate: Estimator<'a>| {
        let entry = move |row| {
            let cell = view.cell(row).filter(|_| style != Style::Signed || !is_source(row));
            Number {
                is_partial: cell.is_some_and(|cell| cell.is_partial),
                ..Number::new(cell.and_then(&estimate), style)
            }
        };
        Column(heading.to_owned(), Box::new(entry))
    };
    let alone = |mean: Option<f64>| mean.map(|mean| Estimate { mean, margin: None });
    let count = |heading, amount: fn(&Record) -> usize| {
        column(
            heading,
            Style::Whole,
            Box::new(move |cell| alone(cell.mean(|repeat| repeat.sum(|record| amount(record) as f64)))),
        )
    };
    let name = view.score_name();
    let mut columns = vec![
        column(
            &(name[..1].to_uppercase() + &name[1..]),
            Style::Plain,
            Box::new(move |cell| cell.estimate(view.score(None))),
        ),
        column(
            "Less Source's",
            Style::Signed,
            Box::new(move |cell| cell.over(view.source(), view.score(None))),
        ),
    ];
    for (key, heading) in
        TEXT_METRICS.into_iter().filter(|(key, _)| !view.is_images() && view.has_metric(key))
    {
        columns.push(column(
            heading,
            Style::Plain,
            Box::new(move |cell| cell.estimate(|repeat| repeat.metric(key))),
        ));
        if key == "balanced_accuracy" {
            let change = move |cell: &Cell| cell.over(view.source(), |repeat| repeat.metric(key));
            columns.push(column("Balanced, less Source's", Style::Signed, Box::new(change)));
        }
    }
    let asked = move |row| Number {
        estimate: alone(view.cell(row).and_then(|cell| cell.mean(Repeat::asked))),
        style: Style::Whole,
        ..published(view, row, None, |published| &published.asked)
    };
    let peak = |repeat: &Repeat| {
        Some(repeat.records().filter_map(|record| record.trace.peak_bytes).max()? as f64 / 1e6)
    };
    columns.extend([
        Column("Asked, %".into(), Box::new(asked)),
        count("Answers", |record| record.summary.answers.simulated),
        count("Forward passes", |record| record.summary.cost.forward_passes),
        count("Backward passes", |record| record.summary.cost.backward_passes),
        column("Seconds", Style::Plain, Box::new(move |cell| alone(cell.mean(Repeat::seconds)))),
        column("Peak MB", Style::Whole, Box::new(move |cell| alone(cell.mean(peak)))),
    ]);
    if view.records().any(|record| record.summary.guard.is_some()) {
        for (heading, style, finding) in GUARD_FINDINGS {
            let of_record = move |record: &Record| finding(record.summary.guard.as_ref()?);
            let of_repeat = move |repeat: &Repeat| mean(repeat.records().filter_map(of_record));
            columns.push(column(heading, style, Box::new(move |cell| alone(cell.mean(of_repeat)))));
        }
    }
    columns
}
