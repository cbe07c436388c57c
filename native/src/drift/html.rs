//! A drift report as one HTML file.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use super::report::{BINS, Example, Report};
use crate::output::html::document;
use crate::output::png::preview;
use crate::output::table::percent;

const SETS: [&str; 2] = ["reference", "recent"];
const LONGEST_EXAMPLE: usize = 400;

pub(super) fn render(report: &Report) -> Result<String> {
    let Report { verdict, reference, recent, words, notes, next, .. } = report;
    let classes = report.most_changed().iter().map(|own| (&own.class, [own.reference, own.recent]));
    let body = html! {
        p.verdict { (verdict.describe()) }
        p { (report.heading()) }
        p.legend { span.reference { "Reference" } span.recent { "Recent" } }
        .panels {
            section {
                h3 { "How far the inputs moved" }
                (histogram([reference.score_histogram, recent.score_histogram], "How much an input looks like a recent one"))
            }
            section {
                h3 { "Mean confidence: " (percent(reference.confidence)) " → " (percent(recent.confidence)) }
                (histogram([reference.confidence_histogram, recent.confidence_histogram], "Probability of the predicted class"))
            }
            section { h3 { "Predicted classes" } (bars(classes.collect())) }
            @for (heading, all) in [("Words in more texts", &words.more), ("Words in fewer texts", &words.less)] {
                @if !all.is_empty() {
                    section { h3 { (heading) } (bars(all.iter().map(|own| (&own.word, [own.reference, own.recent])).collect())) }
                }
            }
        }
        @for (heading, side) in [("Typical of the recent data", recent), ("Typical of the reference", reference)] {
            @if verdict.drifted {
                h2 { (heading) }
                .examples { @for own in &side.typical { (example(own)?) } }
            }
        }
        h2 { "What next" }
        p { (notes.join(" ")) " This picks some rows to label:" }
        pre { code { (next) } }
    };
    Ok(document("Drift report", body))
}

fn example(example: &Example) -> Result<Markup> {
    let (name, image) = (example.name(), example.image.as_ref().map(preview).transpose()?);
    Ok(html! {
        figure {
            @if let Some((bytes, kind)) = image { img src={ "data:" (kind) ";base64," (BASE64_STANDARD.encode(bytes)) } alt=""; }
            p dir="auto" { (format!("{name:.LONGEST_EXAMPLE$}")) @if name.chars().count() > LONGEST_EXAMPLE { "…" } }
            figcaption.notes { "Predicted " (example.prediction) }
        }
    })
}

/// Draws both sets' shares over 0 to 1.
fn histogram(sets: [[f64; BINS]; 2], axis: &str) -> Markup {
    const LEFT: f64 = 40.0;
    const TOP: f64 = 10.0;
    const STEP: f64 = 36.0;
    const HEIGHT: f64 = 160.0;
    let most = (sets.as_flattened().iter().fold(0.1, |most: f64, share| most.max(*share)) * 10.0 - 1e-9)
        .ceil()
        / 10.0;
    let (x, y) =
        (|bin: usize| LEFT + STEP * bin as f64, |share: f64| (TOP + HEIGHT * (1.0 - share / most)).round());
    html! {
        svg.histogram viewBox="0 0 412 212" role="img" aria-label=(axis) {
            @for share in [0.0, most / 2.0, most] {
                line x1=(x(0)) x2=(x(BINS)) y1=(y(share)) y2=(y(share)) {}
                text x=(LEFT - 6.0) y=(y(share) + 4.0) text-anchor="end" { (format!("{:.0}%", 100.0 * share)) }
            }
            @for (set, shares) in sets.iter().enumerate() {
                @for (bin, share) in shares.iter().enumerate() {
                    rect class=(SETS[set]) x=(x(bin) + 3.0 + 15.0 * set as f64) y=(y(*share)) width="15" height=(y(0.0) - y(*share)) {
                        title { (SETS[set]) ": " (percent(*share)) }
                    }
                }
            }
            @for bin in (0..=BINS).step_by(2) {
                text x=(x(bin)) y="186" text-anchor="middle" { (bin as f64 / BINS as f64) }
            }
            text x=(x(BINS / 2)) y="206" text-anchor="middle" { (axis) }
        }
    }
}

/// Draws a pair of bars for each name.
fn bars(rows: Vec<(&String, [f64; 2])>) -> Markup {
    let most = rows.iter().flat_map(|(_, shares)| *shares).fold(1e-9, f64::max);
    html! {
        table.bars {
            @for (name, shares) in rows {
                tr {
                    th scope="row" dir="auto" { (name) }
                    td { @for (set, share) in SETS.iter().zip(shares) {
                        div title=(set) { span class=(set) style=(format!("width: {:.1}%", 78.0 * share / most)) {} (percent(share)) }
                    } }
                }
            }
        }
    }
}
