//! The chart of the race, the two gaps, and the counts.

use driftwise_protocol::{Accuracies, Reply, Task};
use leptos::prelude::*;

use super::Play;
use super::race::{Gap, Race, Runner};
use crate::chart::{Line, LineChart};
use crate::item::percent;
use crate::setup::{Setup, UNANSWERED};

#[component]
pub fn Scores(play: Play) -> impl IntoView {
    let race = Memo::new(move |_| play.record.with(|record| record.race.clone()));
    let unlabelled = Memo::new(move |_| play.record.with(|record| record.unlabelled));
    let counts = move || {
        play.record.with(|record| {
            let asked = 100.0 * record.race.asked_share();
            let counts = [
                ("seen", "Items", record.race.seen.to_string()),
                ("asked", "Asked", format!("{asked:.1}%")),
                ("yours", "Your answers", record.given.len().to_string()),
                ("simulated", "Simulated", record.simulated.to_string()),
                ("drift", "Weights moved", format!("{:.3}", record.drift)),
            ];
            counts.map(|(id, name, value)| view! { <div><dt>{name}</dt><dd id=id>{value}</dd></div> })
        })
    };
    view! {
        {move || if unlabelled.get() { view! { <Estimate play /> }.into_any() } else { view! { <Contest play race=race.get() /> }.into_any() }}
        <Show when=move || play.setup.with(Setup::is_guarded)><Guard play /></Show>
        <dl class="counts">{counts}</dl>
    }
}

#[component]
fn Contest(play: Play, race: Race) -> impl IntoView {
    let setup = play.setup.get_untracked();
    let title_of = |name: &str| {
        play.manifest.catalog.method(name).map_or(name.to_owned(), |method| method.title.clone())
    };
    let (method, own_style) = (title_of(&setup.method.name), format!("method-{}", setup.method.name));
    let (rival, rival_style, rival_in_words) = match setup.rival.as_str() {
        UNANSWERED => {
            ("no answers".to_owned(), format!("{own_style} dashed"), format!("{method} with no answers"))
        }
        name => (title_of(name), format!("method-{name}"), title_of(name)),
    };
    let lines = [
        (Runner::Frozen, "frozen".to_owned(), "method-source".to_owned()),
        (Runner::Rival, rival, rival_style),
        (Runner::Method, method, own_style),
    ];
    let lines = lines.map(|(runner, label, style)| Line { label, style, points: race.line(runner) }).into();
    let stream = setup.stream(play.manifest);
    let (score, unit) = match stream.task {
        Task::Tagging => ("Accuracy", "word"),
        Task::Answering => ("Exact answers", "question"),
        Task::Classification => (if stream.is_comments() { "Balanced accuracy" } else { "Accuracy" }, "item"),
    };
    let title = match race.covered() {
        1 => format!("{score} on one {unit}"),
        count => format!("{score} on the last {count} {unit}s"),
    };
    let span = if setup.own { 0 } else { 25 * setup.batch };
    view! {
        <h2>{title.clone()}</h2>
        <LineChart lines marks=race.marks.clone() span title />
        <ul class="gaps">
            <GapLine id="gap-frozen" gap=race.gap(Runner::Frozen) other="the frozen model".to_owned() />
            <GapLine id="gap-rival" gap=race.gap(Runner::Rival) other=rival_in_words />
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

/// What the random checks show, which needs no labels.
#[component]
fn Guard(play: Play) -> impl IntoView {
    let estimates = move || match play.record.with(|record| record.accuracies) {
        None => "no random check is answered yet.".to_owned(),
        Some(Accuracies { checks, adapted, frozen }) => {
            let noun = if checks == 1 { "check" } else { "checks" };
            format!("by {checks} random {noun}, {adapted} right, and frozen {frozen}; 90% intervals.")
        }
    };
    let alert = move || play.record.with(|record| record.alert).map(|alert| format!("Alert: {alert}."));
    view! {
        <p id="guard" class="guard muted">"Guard: " {estimates}</p>
        <p id="alert" class="guard" role="status">{alert}</p>
    }
}

/// All that can be said of accuracy without labels.
#[component]
fn Estimate(play: Play) -> impl IntoView {
    let estimate = move || {
        let (yes, all) = play.record.with(|record| {
            (record.given.iter().filter(|given| given.replies == [Reply::Yes]).count(), record.given.len())
        });
        match all {
            0 => "No estimate yet. Answer a few questions.".to_owned(),
            _ => format!("About {}: you said yes to {yes} of {all}.", percent(yes as f64 / all as f64)),
        }
    };
    view! {
        <h2>"Estimated accuracy"</h2>
        <p id="estimate" class="estimate">{estimate}</p>
        <p class="muted">
            "Your data has no labels, so this is an estimate from your answers. It is biased low: the model asks about the items that it is least sure of, and the early answers were about a model that had not yet learned."
        </p>
    }
}
