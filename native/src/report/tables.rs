//! Which tables a suite's results make.

use std::collections::BTreeMap;

use driftwise_engine::{AlertKind, GuardReport};

use super::estimate::{Estimate, mean};
use super::gather::{Cell, Repeat, Results, View};
use super::provenance;
use super::table::{Entry, NOT_COMPARABLE, Number, PARTIAL, Style, Table};
use crate::results::{Published, Record, Row, slug};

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
/// Up to so many domains fit across a page, as in the papers.
const MOST_ACROSS: usize = 8;

/// A heading, and the entry for each row.
struct Column<'a>(String, Box<dyn Fn(&'a Row) -> Number + 'a>);

/// A column a stream. A suite of one stream has a column a domain.
pub fn main(results: &Results) -> Vec<Table> {
    let views: Vec<View> = results.streams().collect();
    if let Some(examples) = examples(results) {
        return vec![examples];
    }
    let mut tables = match views[..] {
        [] => return Vec::new(),
        [view] if is_shown_by_domain(view) => vec![by_domain(view, "scores")],
        _ => {
            let columns = views.iter().map(|view| {
                score_column(*view, format!("{}, {}", view.stream.name, view.score_name()), None)
            });
            vec![table(
                results,
                "scores",
                &format!("scores in percent{}", gains_caption(results)),
                &views,
                columns.collect(),
            )]
        }
    };
    if results.plan.published.as_ref().is_some_and(|published| !published.seconds.is_empty()) {
        let columns = views.iter().map(|view| seconds_column(*view, view.stream.name.clone()));
        tables.push(table(results, "seconds", "seconds", &views, columns.collect()));
    }
    tables
}

/// For each stream: every score with its cost, and the scores by domain.
pub fn details(results: &Results) -> Vec<Table> {
    let mut tables = Vec::new();
    for view in results.streams().filter(|_| examples(results).is_none()) {
        let name = file_name(view);
        let caption = format!("{}, scores in percent and their cost", view.stream.name);
        tables.push(table(results, &format!("{name}-cost"), &caption, &[view], with_cost(view)));
        if view.domains().len() > 1 && !is_shown_by_domain(view) {
            tables.push(by_domain(view, &format!("{name}-domains")));
        }
    }
    tables
}

/// Its place keeps two streams apart whose names differ only in punctuation.
pub fn file_name(view: View) -> String {
    format!("{}-{}", view.place + 1, slug(&view.stream.name))
}

fn is_shown_by_domain(view: View) -> bool {
    view.results.plan.streams.len() == 1 && (2..=MOST_ACROSS).contains(&view.domains().len())
}

fn shows_gains(results: &Results) -> bool {
    results.plan.published.as_ref().is_some_and(|published| published.gains)
}

fn gains_caption(results: &Results) -> &'static str {
    if shows_gains(results) { " for Source, and points over it for the others" } else { "" }
}

fn by_domain(view: View, name: &str) -> Table {
    let domains =
        view.domains().into_iter().map(|domain| score_column(view, domain.to_owned(), Some(domain)));
    let columns = domains.chain([score_column(view, "Mean".into(), None)]).collect();
    let caption =
        format!("{}, {} in percent{}", view.stream.name, view.score_name(), gains_caption(view.results));
    table(view.results, name, &caption, &[view], columns)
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
    row.method == "source"
}

fn score_column<'a>(view: View<'a>, heading: String, domain: Option<&'a str>) -> Column<'a> {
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

fn seconds_column<'a>(view: View<'a>, heading: String) -> Column<'a> {
    let entry = move |row| Number {
        estimate: view.cell(row).and_then(|cell| cell.estimate(Repeat::seconds)),
        // The paper's are of its own GPU.
        is_comparable: false,
        ..published(view, row, None, |published| &published.seconds)
    };
    Column(heading, Box::new(entry))
}

type Estimator<'a> = Box<dyn Fn(&Cell) -> Option<Estimate> + 'a>;

fn with_cost<'a>(view: View<'a>) -> Vec<Column<'a>> {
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

fn table<'a>(
    results: &'a Results,
    name: &str,
    caption: &str,
    views: &[View<'a>],
    columns: Vec<Column<'a>>,
) -> Table {
    let is_planned = |row: &&Row| {
        results
            .plan
            .runs
            .iter()
            .any(|run| run.row == row.name && views.iter().any(|view| view.stream.name == run.stream))
    };
    let entries = |row: &'a Row| {
        let numbers = columns.iter().map(|Column(_, entry)| Entry::Number(entry(row)));
        [Entry::Text(row.name.clone())].into_iter().chain(numbers).collect()
    };
    let mut table = Table {
        name: format!("{}-{name}", results.plan.stem()),
        caption: format!("{}: {caption}", results.title()),
        headings: ["Method".to_owned()]
            .into_iter()
            .chain(columns.iter().map(|column| column.0.clone()))
            .collect(),
        rows: results.plan.rows.iter().filter(is_planned).map(entries).collect(),
        notes: Vec::new(),
    };
    table.notes = notes(&table, results, views);
    table
}

/// Explains the marks that the table has, and no others.
fn notes(table: &Table, results: &Results, views: &[View]) -> Vec<String> {
    let any = |has: fn(&Number) -> bool| table.numbers().any(has);
    let paper = results.plan.published.as_ref().map_or("", |published| &published.table);
    let intervals = match any(|number| number.estimate.is_some_and(|estimate| estimate.margin.is_some())) {
        true => "± is a 95% interval over the seeds and orders; a difference from Source is paired by them.",
        false => "With one seed and one order, there are no intervals.",
    };
    let mut notes = Vec::from_iter(results.stand_in());
    notes.push(intervals.into());
    notes.extend(any(|number| number.asked.is_some()).then(|| "( ) is the share asked.".into()));
    notes.extend(any(|number| number.published.is_some()).then(|| format!("[ ] is published, in {paper}.")));
    if any(|number| number.published.is_some() && !number.is_comparable) {
        notes.push(format!("{NOT_COMPARABLE} is not comparable with ours."));
        for view in
            views.iter().filter(|view| !view.stream.caveats.is_empty() && results.stand_in().is_none())
        {
            notes.push(format!("{}: {}", view.stream.name, view.stream.caveats.join(" ")));
        }
    }
    notes.extend(
        any(|number| number.is_partial && number.estimate.is_some())
            .then(|| format!("{PARTIAL} lacks some of its runs.")),
    );
    notes.extend(views.iter().filter_map(|view| provenance::mixture(*view)));
    for view in views {
        let majority = view.source().and_then(|cell| cell.mean(|repeat| repeat.metric("majority_accuracy")));
        notes.extend(majority.map(|share| {
            format!("On {}, always giving the commonest class scores {share:.1}.", view.stream.name)
        }));
    }
    notes
}

/// The inputs that each stream began with, if the suite keeps them.
fn examples(results: &Results) -> Option<Table> {
    let rows = results.streams().flat_map(|view| {
        let texts = view.records().next().map_or(&[][..], |record| &record.trace.examples);
        texts.iter().enumerate().map(move |(place, text)| {
            (place, vec![Entry::Text(view.stream.name.clone()), Entry::Text(text.clone())])
        })
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|(place, _)| *place);
    (!rows.is_empty()).then(|| Table {
        name: format!("{}-examples", results.plan.stem()),
        caption: format!("{}: what the model reads", results.title()),
        headings: vec!["Stream".into(), "Text".into()],
        rows: rows.into_iter().map(|(_, row)| row).collect(),
        notes: Vec::from_iter(results.stand_in()),
    })
}
