//! The visitor's scores: the comparison or an estimate, the guard, and the counts.

use driftwise_protocol::{Accuracies, AlertKind, Reply};
use leptos::prelude::*;

use super::Play;
use crate::comparison::Comparison;
use crate::item::percent;

/// Fewer spot checks than this say less than the chart does.
const FEWEST_CHECKS: usize = 20;

#[component]
pub fn Scores(play: Play) -> impl IntoView {
    let charted = Memo::new(move |_| play.record.with(|record| (record.charted(), record.accuracy.clone())));
    let unlabelled = Memo::new(move |_| play.record.with(|record| record.unlabelled));
    let comparison = move || {
        let (setup, accuracy) = charted.get();
        view! { <Comparison manifest=play.manifest setup accuracy /> }
    };
    view! {
        {move || if unlabelled.get() { view! { <Estimate play /> }.into_any() } else { comparison().into_any() }}
        <Guard play />
    }
}

#[component]
pub fn Counts(play: Play) -> impl IntoView {
    let simulated = move || play.record.with(|record| record.simulated);
    view! {
        <dl class="counts">
            <div><dt>"Items"</dt><dd id="seen">{move || play.record.with(|record| record.accuracy.seen)}</dd></div>
            <div><dt>"Your answers"</dt><dd id="yours">{move || play.record.with(|record| record.given.len())}</dd></div>
            <div hidden=move || simulated() == 0><dt>"The computer's"</dt><dd id="simulated">{simulated}</dd></div>
        </dl>
    }
}

/// The guard speaks only once it has noticed something, or has enough checks to go by.
#[component]
fn Guard(play: Play) -> impl IntoView {
    let estimates = move || {
        let Accuracies { checks, adapted, frozen, .. } = play.record.with(|record| record.accuracies)?;
        let text = format!(
            "By {checks} spot checks over the whole run, it is right {adapted} of the time, and the original model {frozen}."
        );
        (checks >= FEWEST_CHECKS).then(|| view! { <p id="guard" class="guard muted">{text}</p> })
    };
    let alert = move || {
        let alert = play.record.with(|record| record.alert)?;
        let what = match alert.kind {
            AlertKind::FellBack => {
                "spot checks showed that adapting did harm, so the original model took over"
            }
            AlertKind::Resumed => {
                "spot checks showed that adapting helps again, so the adapted model took over"
            }
            _ => "the model noticed that its input had changed",
        };
        Some(format!("At item {}, {what}.", alert.position))
    };
    view! { {estimates} <p id="alert" class="guard" role="status">{alert}</p> }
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
