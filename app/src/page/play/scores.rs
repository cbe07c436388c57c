//! The visitor's scores: the comparison or an estimate, the guard, and the counts.

use driftwise_protocol::setup::Setup;
use driftwise_protocol::{Accuracies, Reply};
use leptos::prelude::*;

use super::Play;
use crate::comparison::{BATCHES_IN_VIEW, Comparison};
use crate::item::percent;

#[component]
pub fn Scores(play: Play) -> impl IntoView {
    let accuracy = Memo::new(move |_| play.record.with(|record| record.accuracy.clone()));
    let unlabelled = Memo::new(move |_| play.record.with(|record| record.unlabelled));
    let counts = move || {
        play.record.with(|record| {
            let asked = 100.0 * record.accuracy.asked_share();
            let counts = [
                ("seen", "Items", record.accuracy.seen.to_string()),
                ("asked", "Asked", format!("{asked:.1}%")),
                ("yours", "Your answers", record.given.len().to_string()),
                ("simulated", "Simulated", record.simulated.to_string()),
                ("drift", "Weights moved", format!("{:.3}", record.distance_from_source)),
            ];
            counts.map(|(id, name, value)| view! { <div><dt>{name}</dt><dd id=id>{value}</dd></div> })
        })
    };
    let comparison = move || {
        let (manifest, setup) = (play.manifest, play.setup.get_untracked());
        let (stream, span) =
            (setup.stream(manifest), if setup.own { 0 } else { BATCHES_IN_VIEW * setup.batch });
        view! { <Comparison manifest stream method=setup.method.name baseline=setup.baseline accuracy=accuracy.get() span /> }
    };
    view! {
        {move || if unlabelled.get() { view! { <Estimate play /> }.into_any() } else { comparison().into_any() }}
        <Show when=move || play.setup.with(Setup::is_guarded)><Guard play /></Show>
        <dl class="counts">{counts}</dl>
    }
}

/// Shows what the random checks show, which needs no labels.
#[component]
fn Guard(play: Play) -> impl IntoView {
    let estimates = move || match play.record.with(|record| record.accuracies) {
        None => "no random check is answered yet.".to_owned(),
        Some(Accuracies { checks, adapted, frozen, .. }) => {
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
