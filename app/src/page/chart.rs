//! A line chart of shares along the stream, and labelled bars.

use leptos::prelude::*;

use crate::item::percent;

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 290.0;
const LEFT: f64 = 46.0;
/// Room on the right for each line's own label.
const RIGHT: f64 = WIDTH - 140.0;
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

/// `marks` are where domains begin. The x axis runs to at least `span` items.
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
    // A domain's name is left out where the next one would run into it.
    let ends = marks.iter().skip(1).map(|(start, _)| x(*start)).chain([WIDTH]);
    let marks = marks.iter().zip(ends).map(|((start, name), end)| {
        let (at, name) = (x(*start), name.clone());
        view! {
            <line class="change" x1=at x2=at y1=TOP - 16.0 y2=BOTTOM />
            {(end - at > 7.5 * name.len() as f64).then(|| view! { <text class="tick" x=at + 5.0 y=TOP - 7.0>{name}</text> })}
        }
    });
    let marks = marks.collect_view();

    let mut drawn: Vec<(Line, (usize, f64))> =
        lines.into_iter().filter_map(|line| line.points.last().copied().map(|last| (line, last))).collect();
    drawn.sort_by(|a, b| a.1.1.total_cmp(&b.1.1));
    let readings: Vec<String> =
        drawn.iter().map(|(line, (_, share))| format!("{} {}", line.label, percent(*share))).collect();
    let (mut floor, count) = (BOTTOM + LABEL_GAP, drawn.len());
    let paths = drawn.into_iter().enumerate().map(|(below, (line, (items, share)))| {
        // Each label sits above the one before, and leaves room for those still to come.
        floor = y(share).max(TOP + LABEL_GAP * (count - 1 - below) as f64).min(floor - LABEL_GAP);
        let points: String =
            line.points.iter().map(|(items, share)| format!("{:.1},{:.1} ", x(*items), y(*share))).collect();
        view! {
            <g class=format!("series {}", line.style)>
                <polyline points=points />
                <circle cx=x(items) cy=y(share) r="3" />
                <text x=x(items) + 8.0 y=floor + 4.0>{format!("{} {}", percent(share), line.label)}</text>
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
