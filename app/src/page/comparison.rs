//! The chart that compares a method with the frozen model and a baseline, and the two gaps.

use driftwise_protocol::rolling::{Gap, RollingAccuracy, Runner};
use driftwise_protocol::setup::UNANSWERED;
use driftwise_protocol::{Manifest, StreamInfo, Task};
use leptos::prelude::*;

use crate::chart::{Line, LineChart};

/// A new chart has room for so many batches.
pub const BATCHES_IN_VIEW: usize = 25;

/// The x axis runs to at least `span` items.
#[component]
pub fn Comparison(
    manifest: &'static Manifest,
    stream: &'static StreamInfo,
    method: String,
    baseline: String,
    accuracy: RollingAccuracy,
    span: usize,
) -> impl IntoView {
    let title_of =
        |name: &str| manifest.catalog.method(name).map_or(name.to_owned(), |method| method.title.clone());
    let (method, own_style) = (title_of(&method), format!("method-{method}"));
    let (baseline, baseline_style, baseline_in_words) = match baseline.as_str() {
        UNANSWERED => {
            ("no answers".to_owned(), format!("{own_style} dashed"), format!("{method} with no answers"))
        }
        name => (title_of(name), format!("method-{name}"), title_of(name)),
    };
    let lines = [
        (Runner::Frozen, "frozen".to_owned(), "method-source".to_owned()),
        (Runner::Baseline, baseline, baseline_style),
        (Runner::Method, method, own_style),
    ];
    let lines =
        lines.map(|(runner, label, style)| Line { label, style, points: accuracy.line(runner) }).into();
    let (score, unit) = match stream.task {
        Task::Tagging => ("Accuracy", "word"),
        Task::Answering => ("Exact answers", "question"),
        Task::Classification => (if stream.is_comments() { "Balanced accuracy" } else { "Accuracy" }, "item"),
    };
    let title = match accuracy.covered() {
        1 => format!("{score} on one {unit}"),
        count => format!("{score} on the last {count} {unit}s"),
    };
    view! {
        <h2>{title.clone()}</h2>
        <LineChart lines marks=accuracy.marks.clone() span title />
        <ul class="gaps">
            <GapLine id="gap-frozen" gap=accuracy.gap(Runner::Frozen) other="the frozen model".to_owned() />
            <GapLine id="gap-rival" gap=accuracy.gap(Runner::Baseline) other=baseline_in_words />
        </ul>
    }
}

#[component]
fn GapLine(id: &'static str, gap: Option<Gap>, other: String) -> impl IntoView {
    let (figure, verdict) = match gap {
        None => ("…".to_owned(), "too few items to tell".to_owned()),
        Some(Gap { size, margin }) => {
            let verdict = match () {
                () if size.abs() <= margin => "still within noise",
                () if size > 0.0 => "clearly ahead",
                () => "clearly behind",
            };
            (format!("{:+.1}", 100.0 * size), format!("{verdict} (±{:.1})", 100.0 * margin))
        }
    };
    view! { <li id=id><strong>{figure}</strong> <span>" points against " {other} ": " <em>{verdict}</em></span></li> }
}
