//! The chart that compares a method with the frozen model and a baseline, and what it comes to in words.

use driftwise_protocol::Manifest;
use driftwise_protocol::rolling::{Gap, RollingAccuracy, Runner, score_name};
use driftwise_protocol::setup::{Setup, UNANSWERED};
use leptos::prelude::*;

use crate::chart::{Line, LineChart};

/// A new chart has room for so many batches.
const BATCHES_IN_VIEW: usize = 40;

pub fn method_title(manifest: &Manifest, name: &str) -> String {
    match manifest.catalog.method(name) {
        None if name == UNANSWERED => "no answers".to_owned(),
        found => found.map_or(name, |method| &method.title).to_owned(),
    }
}

/// The set-up's baseline must be the one that made the accuracy's latest outcomes.
#[component]
pub fn Comparison(manifest: &'static Manifest, setup: Setup, accuracy: RollingAccuracy) -> impl IntoView {
    let (stream, method) = (setup.stream(manifest), &setup.method.name);
    let is_usual = *method == Setup::usual(manifest, stream).method.name;
    let label = if is_usual { "with answers".to_owned() } else { method_title(manifest, method) };
    let baseline_line = |name: &str, points, more: &str| {
        let style =
            if name == UNANSWERED { format!("method-{method} dashed") } else { format!("method-{name}") };
        Line { label: method_title(manifest, name), style: style + more, points }
    };
    let retired =
        accuracy.retired.iter().map(|(name, points)| baseline_line(name, points.clone(), " retired"));
    let lines = retired.chain([
        Line {
            label: "original".to_owned(),
            style: "method-source".to_owned(),
            points: accuracy.line(Runner::Frozen),
        },
        baseline_line(&setup.baseline, accuracy.line(Runner::Baseline), ""),
        Line { label, style: format!("method-{method}"), points: accuracy.line(Runner::Method) },
    ]);
    let title = match (score_name(stream), accuracy.covered(Runner::Method)) {
        ((score, _), 0 | 1) => score.to_owned(),
        ((score, unit), count) => format!("{score} on the last {count} {unit}s"),
    };
    let mut marks = [&accuracy.marks[..], &accuracy.changes[..]].concat();
    marks.sort_by_key(|(at, _)| *at);
    // The story has already said what the stream starts with.
    marks.retain(|(at, _)| *at > 0 || accuracy.marks.len() > 1);
    let span = if setup.own { 0 } else { BATCHES_IN_VIEW * setup.batch };
    view! {
        <h2>{title.clone()}</h2>
        <LineChart lines=lines.collect() marks span title />
        <ul class="gaps">{gaps(manifest, &setup, &accuracy).map(|(id, text, gap)| view! { <GapLine id text gap /> })}</ul>
    }
}

/// Returns each gap with an id and the words that follow its size. What the answers added comes first.
pub fn gaps(
    manifest: &Manifest,
    setup: &Setup,
    accuracy: &RollingAccuracy,
) -> [(&'static str, String, Option<Gap>); 2] {
    let rival = accuracy.gap(Runner::Method, Runner::Baseline);
    // A rival that joined late is compared on the items that it has met.
    let since = if accuracy.covered(Runner::Baseline) < accuracy.covered(Runner::Method) {
        " since the change"
    } else {
        ""
    };
    if setup.baseline == UNANSWERED {
        let alone = accuracy.gap(Runner::Baseline, Runner::Frozen);
        return [
            ("gap-rival", format!("from the answers{since}"), rival),
            ("gap-alone", format!("from adapting alone{since}"), alone),
        ];
    }
    [
        ("gap-frozen", "against the original model".into(), accuracy.gap(Runner::Method, Runner::Frozen)),
        ("gap-rival", format!("against {}{since}", method_title(manifest, &setup.baseline)), rival),
    ]
}

/// Returns a gap's size in points, and whether chance could have made it.
pub fn in_words(Gap { size, margin }: Gap) -> (String, String) {
    let verdict = match () {
        () if size.abs() <= margin => "may be chance",
        () if size > 0.0 => "a clear gain",
        () => "a clear loss",
    };
    // Adding zero turns a negative zero into a plain one.
    (format!("{:+.1}", (1000.0 * size).round() / 10.0 + 0.0), format!("{verdict} (±{:.1})", 100.0 * margin))
}

#[component]
pub fn GapLine(
    #[prop(optional_no_strip, into)] id: Option<&'static str>,
    text: String,
    gap: Option<Gap>,
) -> impl IntoView {
    let (figure, verdict) = gap.map_or(("…".to_owned(), "too few items to tell".to_owned()), in_words);
    view! { <li id=id><strong>{figure}</strong> <span>" points " {text} ": " <em>{verdict}</em></span></li> }
}
