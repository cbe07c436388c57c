//! The columns that tables are made of.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use driftwise_engine::{AlertKind, GuardReport};

use crate::report::estimate::{Estimate, mean};
use crate::report::gather::{Cell, Repeat, Results, View};
use crate::report::lead;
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
pub const BY_SAMPLE: &str = "Lead by sample";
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

pub struct Column {
    pub heading: String,
    /// An entry for each of the plan's rows.
    pub entries: Vec<Number>,
}

impl Column {
    fn new<'a>(view: View<'a>, heading: &str, entry: impl Fn(&'a Row) -> Number) -> Self {
        Self { heading: heading.to_owned(), entries: view.results.plan.rows.iter().map(entry).collect() }
    }
}

pub fn shows_gains(results: &Results) -> bool {
    results.plan.published.as_ref().is_some_and(|published| published.gains)
}

type Figures = BTreeMap<String, Vec<Option<f64>>>;

/// Returns the paper's figure for a stream or for one of its domains, with whether ours can be held against it.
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

pub fn score_column(view: View, heading: &str, domain: Option<&str>) -> Column {
    let mut column = Column::new(view, heading, |row| {
        let (cell, score) = (view.cell(row), view.score(domain));
        let (estimate, style) = if shows_gains(view.results) && !is_source(row) {
            (cell.and_then(|cell| cell.over(view.source(), score)), Style::Signed)
        } else {
            (cell.and_then(|cell| cell.estimate(score)), Style::Plain)
        };
        let asked =
            cell.and_then(|cell| cell.mean(Repeat::asked)).filter(|asked| *asked > 0.0 && domain.is_none());
        Number { estimate, style, asked, ..published(view, row, domain, |published| &published.scores) }
    });
    // Where the others are gains over Source, its own score is not among them.
    let ranked = &mut column.entries[usize::from(shows_gains(view.results))..];
    let merit =
        |number: &Number| number.estimate.map(|own| if view.is_images() { -own.mean } else { own.mean });
    let printed = |number: &Number| number.estimate.map(|own| number.style.write(own.mean));
    let scored = || ranked.iter().filter(|number| number.estimate.is_some());
    let best =
        scored().max_by(|a, b| merit(a).partial_cmp(&merit(b)).unwrap_or(Ordering::Equal)).and_then(printed);
    if scored().any(|number| printed(number) != best) {
        ranked.iter_mut().for_each(|number| number.is_best = printed(number) == best);
    }
    column
}

pub fn seconds_column(view: View) -> Column {
    Column::new(view, &view.stream.name, |row| Number {
        estimate: view.cell(row).and_then(|cell| cell.estimate(Repeat::seconds)),
        // The paper's are of its own GPU.
        is_comparable: false,
        ..published(view, row, None, |published| &published.seconds)
    })
}

pub fn with_cost(view: View) -> Vec<Column> {
    type Measure<'a> = &'a dyn Fn(&Repeat) -> Option<f64>;
    let column = |heading: &str, style, estimate: &dyn Fn(&Cell) -> Option<Estimate>| {
        Column::new(view, heading, |row| {
            let cell = view.cell(row).filter(|_| style != Style::Signed || !is_source(row));
            let is_partial = cell.is_some_and(|cell| cell.is_partial);
            Number { estimate: cell.and_then(estimate), style, is_partial, ..Number::default() }
        })
    };
    let score =
        |heading: &str, measure: Measure| column(heading, Style::Plain, &|cell| cell.estimate(measure));
    let gain =
        |heading, measure: Measure| column(heading, Style::Signed, &|cell| cell.over(view.source(), measure));
    let average = |heading, style, measure: Measure| {
        column(heading, style, &|cell| cell.mean(measure).map(Estimate::point))
    };
    let count = |heading, amount: fn(&Record) -> usize| {
        average(heading, Style::Whole, &|repeat| repeat.sum(|record| amount(record) as f64))
    };

    let name = view.score_name();
    let heading = name[..1].to_uppercase() + &name[1..];
    let mut columns = vec![score(&heading, &view.score(None)), gain("Less Source's", &view.score(None))];
    let leads =
        column(BY_SAMPLE, Style::Signed, &|cell| lead::by_sample(view, [cell, view.source()?], false).ok());
    columns.extend(Some(leads).filter(|leads| leads.entries.iter().any(|number| number.estimate.is_some())));
    for (key, heading) in TEXT_METRICS {
        if !view.is_images() && view.has_metric(key) {
            let metric = |repeat: &Repeat| repeat.metric(key);
            columns.push(score(heading, &metric));
            columns.extend((key == "balanced_accuracy").then(|| gain("Balanced, less Source's", &metric)));
        }
    }
    let peak = |repeat: &Repeat| {
        Some(repeat.records().filter_map(|record| record.trace.peak_bytes).max()? as f64 / 1e6)
    };
    columns.extend([
        Column::new(view, "Asked, %", |row| Number {
            estimate: view.cell(row).and_then(|cell| cell.mean(Repeat::asked)).map(Estimate::point),
            style: Style::Whole,
            ..published(view, row, None, |published| &published.asked)
        }),
        count("Answers", |record| record.summary.answers.simulated),
        count("Forward passes", |record| record.summary.cost.forward_passes),
        count("Backward passes", |record| record.summary.cost.backward_passes),
        average("Seconds", Style::Plain, &Repeat::seconds),
        average("Peak MB", Style::Whole, &peak),
    ]);
    if view.records().any(|record| record.summary.guard.is_some()) {
        for (heading, style, finding) in GUARD_FINDINGS {
            let of_record = |record: &Record| finding(record.summary.guard.as_ref()?);
            columns.push(average(heading, style, &|repeat| mean(repeat.records().filter_map(of_record))));
        }
    }
    columns
}
