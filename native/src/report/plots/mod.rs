//! Chooses a suite's plots: two for every stream, and the figures that the suite asks for.

mod colours;
mod draw;
mod pdf;
mod sweep;
mod threshold;

use std::collections::BTreeMap;

use anyhow::Result;
use driftwise_protocol::SOURCE;

use super::estimate::{Estimate, mean};
use super::gather::{Cell, Repeat, Results, View};
use crate::failure::tell;
use crate::results::{Figure, Row, slug};
use colours::Look;
use draw::{Chart, Series};

pub struct Plot {
    /// The stem of the plot's file name.
    pub name: String,
    pub title: String,
    pub svg: String,
    pub pdf: Vec<u8>,
}

/// The most lines that a legend has room for.
const MOST_LINES: usize = 28;

pub fn all(results: &Results) -> Result<Vec<Plot>> {
    let mut charts: Vec<(Option<View>, Chart)> = Vec::new();
    for figure in &results.plan.figures {
        if matches!(figure, Figure::Streams) {
            charts.push((None, across_streams(results)));
        }
        for view in results.streams() {
            let own = match figure {
                Figure::Sweep { along, x, y } => vec![sweep::chart(view, along, *x, *y)],
                Figure::Entropy => vec![by_entropy(view)],
                Figure::Gain => vec![gain_along_stream(view)],
                Figure::Radar => vec![radar(view)],
                Figure::Streams => Vec::new(),
                Figure::Threshold => threshold::charts(view).unwrap_or_else(|error| {
                    tell(&format!("warning: {}: {error:#}", results.plan.name));
                    Vec::new()
                }),
            };
            charts.extend(own.into_iter().map(|chart| (Some(view), chart)));
        }
    }
    for view in results.streams().filter(|view| view.cells().count() > 1) {
        charts.extend([over_time(view), against_answers(view)].map(|chart| (Some(view), chart)));
    }

    let mut plots = Vec::new();
    for (view, mut chart) in charts {
        chart.series.retain(|series| !series.points.is_empty());
        if !chart.series.is_empty() {
            let parts = [Some(results.plan.stem()), view.map(View::file_name), Some(slug(&chart.title))];
            chart.title =
                format!("{}: {}", view.map_or(&results.plan.name, |view| &view.stream.name), chart.title);
            let footnote = results.stand_in().unwrap_or_default();
            let (svg, pdf) = (chart.to_svg(&footnote)?, chart.to_pdf(&footnote)?);
            let name = parts.into_iter().flatten().collect::<Vec<_>>().join("-");
            plots.push(Plot { name, title: chart.title, svg, pdf });
        }
    }
    Ok(plots)
}

/// Builds a row's series, which looks the same in all of a suite's plots.
fn of_row(results: &Results, row: &Row, points: Vec<(f64, Estimate)>) -> Series {
    let earlier = results.plan.rows.iter().take_while(|other| other.name != row.name);
    let look = Look::of(&row.method, earlier.filter(|other| other.method == row.method).count());
    Series { name: row.name.clone(), look, points }
}

fn by_row(view: View, points: impl Fn(&Cell) -> Vec<(f64, Estimate)>) -> Vec<Series> {
    view.cells().take(MOST_LINES).map(|(row, cell)| of_row(view.results, row, points(cell))).collect()
}

fn over_time(view: View) -> Chart {
    let points = |cell: &Cell| {
        let mut stretches: BTreeMap<usize, Vec<(f64, f64)>> = BTreeMap::new();
        for repeat in cell.repeats() {
            let mut position = 0;
            for (place, stretch) in repeat.records().flat_map(|record| &record.trace.timeline).enumerate() {
                position += stretch.samples;
                let wrong =
                    (stretch.judged > 0).then(|| 100.0 * stretch.wrong as f64 / stretch.judged as f64);
                stretches.entry(place).or_default().extend(wrong.map(|wrong| (position as f64, wrong)));
            }
        }
        let point = |own: &Vec<(f64, f64)>| {
            Some((mean(own.iter().map(|(x, _)| *x))?, Estimate::point(mean(own.iter().map(|(_, y)| *y))?)))
        };
        stretches.values().filter_map(point).collect()
    };
    let wrong = match view.records().next().map(|record| record.summary.task.as_str()) {
        Some("question-answering") => "Answers that are not exact, %",
        Some("token-classification") => "Wrong tags, %",
        _ => "Error, %",
    };
    Chart::new("error over time", "Samples", wrong, by_row(view, points))
}

/// Rows that differ only in how much they ask make one line. Each line's name has its mean time.
fn against_answers(view: View) -> Chart {
    let answers =
        |cell: &Cell| cell.mean(|repeat| repeat.sum(|record| record.summary.answers.simulated as f64));
    let mut lines: Vec<(&str, Vec<(&Row, &Cell)>)> = Vec::new();
    for (row, cell) in view.cells().filter(|_| view.cells().any(|(_, cell)| answers(cell) > Some(0.0))) {
        let varied = ["budget", "questions", "clusters"].iter().find_map(|key| row.varied.get(*key));
        let name = varied.map_or(&row.name, |(_, name)| if name.is_empty() { &row.method } else { name });
        match lines.iter_mut().find(|(own, _)| own == name) {
            Some((_, rows)) => rows.push((row, cell)),
            None => lines.push((name, vec![(row, cell)])),
        }
    }
    let series = |(name, rows): (&str, Vec<(&Row, &Cell)>)| {
        let point = |(_, cell): &(_, &Cell)| answers(cell).zip(cell.estimate(|repeat| repeat.error(None)));
        let mut points: Vec<_> = rows.iter().filter_map(point).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let seconds = mean(rows.iter().filter_map(|(_, cell)| cell.mean(Repeat::seconds))).unwrap_or(0.0);
        Series { name: format!("{name}, {seconds:.0} s"), ..of_row(view.results, rows[0].0, points) }
    };
    let error = if view.score_name() == "F1" { "100 − F1" } else { "Error, %" };
    let series = lines.into_iter().take(MOST_LINES).map(series).collect();
    Chart::new("error against questions asked", "Questions answered", error, series)
}

fn by_entropy(view: View) -> Chart {
    let series = |(place, k): (usize, usize)| {
        let mut bins: BTreeMap<u64, (f64, Vec<f64>)> = BTreeMap::new();
        for bin in view.source_records().flat_map(|record| &record.summary.scores.by_entropy) {
            let (_, shares) =
                bins.entry(bin.from.to_bits()).or_insert(((bin.from + bin.to) / 2.0, Vec::new()));
            shares.extend(bin.metrics.get(&format!("top{k}")).map(|share| 100.0 * share));
        }
        let points = bins.into_values().filter_map(|(middle, shares)| Some((middle, Estimate::of(shares)?)));
        Series { name: format!("Top {k}"), look: Look::of(SOURCE, place), points: points.collect() }
    };
    let series = [1, 3, 5, 10].into_iter().enumerate().map(series).collect();
    Chart::new("Source's top-K accuracy by entropy", "Entropy, in nats", "Accuracy, %", series)
}

/// Plots the gain over Source in each domain, signed so that higher is better on every task.
fn gain_along_stream(view: View) -> Chart {
    let points = |cell: &Cell| {
        let gain = |place: usize| {
            cell.over(view.source(), |repeat| Some(-100.0 * repeat.domains().nth(place)?.error?))
        };
        (0..view.domains().len()).filter_map(|place| Some((place as f64, gain(place)?))).collect()
    };
    let names = |repeat: &Repeat| repeat.domains().map(|domain| domain.name.clone()).collect::<Vec<_>>();
    let ticks = match view.repeats().next().map(names) {
        Some(first) if view.repeats().map(names).all(|other| other == first) => first,
        _ => (1..=view.domains().len()).map(|number| number.to_string()).collect(),
    };
    let series = by_row(view, points);
    Chart { ticks, ..Chart::new("gain along the stream", "Domain", "Points better than Source", series) }
}

fn radar(view: View) -> Chart {
    let domains = view.domains();
    let points = |cell: &Cell| {
        let gain = |name: &str| cell.over(view.source(), |repeat| Some(-repeat.error(Some(name))?));
        domains.iter().enumerate().filter_map(|(place, name)| Some((place as f64, gain(name)?))).collect()
    };
    let ticks = domains.iter().map(|name| (*name).to_owned()).collect();
    Chart { ticks, is_radar: true, ..Chart::new("points better than Source", "", "", by_row(view, points)) }
}

fn across_streams(results: &Results) -> Chart {
    let views: Vec<View> = results.streams().collect();
    let series = results.plan.rows.iter().take(MOST_LINES).map(|row| {
        let point =
            |(place, view): (usize, &View)| Some((place as f64, view.cell(row)?.estimate(view.score(None))?));
        of_row(results, row, views.iter().enumerate().filter_map(point).collect())
    });
    let score = format!("{}, %", views.first().map_or("", |view| view.score_name()));
    let ticks = views.iter().map(|view| view.stream.name.clone()).collect();
    Chart { ticks, ..Chart::new("scores by stream", "", &score, series.collect()) }
}
