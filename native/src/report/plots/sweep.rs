//! Lines through the rows that differ in one key.

use driftwise_engine::User;
use serde_json::Value;

use super::colours::Look;
use super::draw::{Chart, Series};
use crate::report::gather::{Cell, Repeat, View};
use crate::results::{Measure, Record};

pub(super) fn chart(view: View, along: &str, x: Option<Measure>, y: Option<Measure>) -> Chart {
    let setting = |record: &Record, name| record.summary.config.settings.get(name)?.as_f64();
    // The highest cut in a suite is taken to be the model's last layer.
    let layers = view.records().filter_map(|record| setting(record, "cut_layer")).fold(1.0, f64::max);
    let measure = |measure: Measure| {
        move |repeat: &Repeat| match measure {
            Measure::Asked => repeat.asked(),
            Measure::Seconds => repeat.seconds(),
            Measure::Saved => {
                let record = repeat.records().next()?;
                Some(100.0 * setting(record, "cut")? * setting(record, "cut_layer")? / layers)
            }
        }
    };
    let height =
        |cell: &Cell| y.map_or_else(|| cell.estimate(view.score(None)), |y| cell.estimate(measure(y)));

    let (mut lines, mut drawn) = (Vec::<Series>::new(), Vec::new());
    let mut look = |method: &String| {
        drawn.push(method.clone());
        Look::of(method, drawn.iter().filter(|other| *other == method).count() - 1)
    };
    for (row, cell) in view.cells() {
        let Some((value, name)) = row.varied.get(along) else { continue };
        let point = x.map_or_else(|| as_number(value), |x| cell.mean(measure(x))).zip(height(cell));
        let name = if name.is_empty() { row.method.clone() } else { name.clone() };
        match lines.iter_mut().find(|line| line.name == name) {
            Some(line) => line.points.extend(point),
            None => lines.push(Series { name, look: look(&row.method), points: Vec::from_iter(point) }),
        }
    }
    lines.iter_mut().for_each(|line| line.points.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let across = || lines.iter().flat_map(|line| &line.points).map(|(x, _)| *x);
    let ends = [across().reduce(f64::min), across().reduce(f64::max)];
    // Source, and any other row without the key, is a level line.
    let levels = view.cells().filter(|(row, _)| !row.varied.contains_key(along));
    let levels = levels.map(|(row, cell)| Series {
        name: row.name.clone(),
        look: look(&row.method),
        points: ends.into_iter().filter_map(|x| x.zip(height(cell))).collect(),
    });
    let lines = levels.collect::<Vec<_>>().into_iter().chain(lines).collect();

    let own = if along == "user" { "the share of spoiled answers" } else { along };
    let (x, y) = (x.map(describe).unwrap_or(own), y.map_or(view.score_name(), describe));
    let unit =
        |name: &str| if name == own || name == "seconds" { name.to_owned() } else { format!("{name}, %") };
    Chart::new(&format!("{y} against {x}"), &unit(x), &unit(y), lines)
}

fn describe(measure: Measure) -> &'static str {
    match measure {
        Measure::Asked => "the share asked",
        Measure::Seconds => "seconds",
        Measure::Saved => "the backward work saved",
    }
}

fn as_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| match value.as_str()?.parse().ok()? {
        User::Noisy(share) => Some(share),
        _ => Some(0.0),
    })
}
