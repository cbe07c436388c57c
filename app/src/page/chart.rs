//! A line chart of shares along the stream, and labelled bars.

use leptos::prelude::*;

use crate::item::percent;

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 260.0;
const LEFT: f64 = 46.0;
/// Room on the right for each line's own label.
const RIGHT: f64 = WIDTH - 165.0;
const TOP: f64 = 26.0;
const BOTTOM: f64 = HEIGHT - 30.0;
const LABEL_GAP: f64 = 19.0;

#[derive(Clone, PartialEq)]
pub struct Line {
    pub label: String,
    /// CSS classes that give its colour and dashes.
    pub style: String,
    /// (Items so far, share)
    pub points: Vec<(usize, f64)>,
}

/// `marks` are where something changed. The x axis runs to at least `span` items.
#[component]
pub fn LineChart(lines: Vec<Line>, marks: Vec<(usize, String)>, span: usize, title: String) -> impl IntoView {
    let end = lines
        .iter()
        .filter_map(|line| line.points.last())
        .map(|(items, _)| *items)
        .max()
        .unwrap_or(0)
        .max(span)
        .max(1);
    let x = move |items: usize| LEFT + (RIGHT - LEFT) * items as f64 / end as f64;
    let y = |share: f64| BOTTOM - (BOTTOM - TOP) * share;

    let grid = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| {
        view! {
            <line class="grid" x1=LEFT x2=RIGHT y1=y(share) y2=y(share) />
            <text class="tick" x=LEFT - 7.0 y=y(share) + 4.0 text-anchor="end">{percent(share)}</text>
        }
    });
    // A name that the next one would run into stands upright along its mark, if there is room even for that.
    let ends = marks.iter().skip(1).map(|(start, _)| x(*start)).chain([WIDTH]);
    let marks = marks.iter().zip(ends).map(|((start, name), end)| {
        let (at, room, name) = (x(*start), end - x(*start), name.clone());
        let place = match () {
            () if room > 9.0 * name.len() as f64 => Some(format!("translate({} {})", at + 5.0, TOP - 7.0)),
            () => (room > 14.0).then(|| format!("translate({} {}) rotate(-90)", at + 13.0, BOTTOM - 4.0)),
        };
        let label = place.map(|place| view! { <text class="tick" transform=place>{name}</text> });
        view! { <line class="change" x1=at x2=at y1=TOP - 16.0 y2=BOTTOM /> {label} }
    });
    let marks = marks.collect_view();

    let mut drawn: Vec<(Line, (usize, f64))> =
        lines.into_iter().filter_map(|line| line.points.last().copied().map(|last| (line, last))).collect();
    drawn.sort_by(|a, b| a.1.1.total_cmp(&b.1.1));
    let readings: Vec<String> =
        drawn.iter().map(|(line, (_, share))| format!("{} {}", line.label, percent(*share))).collect();
    // A line that ended earlier has its label there, and takes no room from the others.
    let has_ended = |line: &Line| line.style.contains("retired");
    let (mut floor, mut to_come) =
        (BOTTOM + LABEL_GAP, drawn.iter().filter(|(line, _)| !has_ended(line)).count());
    let paths = drawn.into_iter().map(|(line, (items, share))| {
        let (label_x, label_y, anchor) = if has_ended(&line) {
            (x(items).max(LEFT + 110.0) - 4.0, y(share) + LABEL_GAP, "end")
        } else {
            // Each label sits above the one before, and leaves room for those still to come.
            to_come -= 1;
            floor = y(share).max(TOP + LABEL_GAP * to_come as f64).min(floor - LABEL_GAP);
            (x(items) + 8.0, floor + 4.0, "start")
        };
        let points: String =
            line.points.iter().map(|(items, share)| format!("{:.1},{:.1} ", x(*items), y(*share))).collect();
        view! {
            <g class=format!("series {}", line.style)>
                <polyline points=points />
                <circle cx=x(items) cy=y(share) r="3" />
                <text x=label_x y=label_y text-anchor=anchor>{format!("{} {}", percent(share), line.label)}</text>
            </g>
        }
    });
    view! {
        <svg class="chart" viewBox=format!("0 0 {WIDTH} {HEIGHT}") role="img" aria-label=format!("{title}. {}", readings.join(", "))>
            {grid} {marks} {paths.collect_view()}
            <text class="tick" x=LEFT y=HEIGHT - 8.0>"0"</text>
            <text class="tick" x=RIGHT y=HEIGHT - 8.0 text-anchor="end">{format!("{end} items")}</text>
        </svg>
    }
}

#[derive(Clone)]
pub struct Bar {
    pub label: String,
    /// The length is from 0 to 1.
    pub length: f64,
    pub reading: String,
    pub style: String,
}

impl Bar {
    pub fn share(label: impl Into<String>, share: impl Into<f64>, style: &str) -> Self {
        let length = share.into();
        Self { label: label.into(), length, reading: percent(length), style: style.to_owned() }
    }
}

#[component]
pub fn Bars(bars: Vec<Bar>) -> impl IntoView {
    let row = |bar: Bar| {
        view! {
            <li class=bar.style>
                <span>{bar.label}</span>
                <span class="track"><span class="fill" style:width=format!("{:.1}%", 100.0 * bar.length)></span></span>
                <span class="reading">{bar.reading}</span>
            </li>
        }
    };
    view! { <ul class="bars">{bars.into_iter().map(row).collect_view()}</ul> }
}
