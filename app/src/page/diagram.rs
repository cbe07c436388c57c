//! A picture of the model, with the part in question lit up.

use driftwise_protocol::{Example, Manifest};
use leptos::prelude::*;

use crate::item::Examples;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Batch,
    BatchNorm,
    Features,
    Head,
    Prediction,
}

#[component]
pub fn ModelDiagram(manifest: &'static Manifest, #[prop(optional)] lit: &'static [Part]) -> impl IntoView {
    let batch: &[Example] = &manifest.streams[0].story.now_sees;
    let marks = |count: usize| (0..count).map(|_| view! { <i></i> }).collect_view();
    let steps = [
        (
            Part::Batch,
            "batch",
            "Batch",
            "a few items at a time",
            view! { <Examples examples=batch.to_vec() label="A photograph" /> }.into_any(),
        ),
        (Part::BatchNorm, "layers", "Layers", "each with a BatchNorm", marks(4).into_any()),
        (Part::Features, "features", "Features", "numbers that sum an item up", marks(12).into_any()),
        (Part::Head, "head", "Head", "weighs the features", marks(1).into_any()),
        (Part::Prediction, "chances", "Prediction", "a chance for each class", marks(3).into_any()),
    ];
    let step = |(part, style, name, meaning, drawing): (Part, &str, &'static str, &'static str, AnyView)| {
        view! {
            <li class:lit=lit.contains(&part)>
                <span class=format!("drawing {style}") aria-hidden="true">{drawing}</span>
                <strong>{name}</strong> <small>{meaning}</small>
            </li>
        }
    };
    view! { <ol class="diagram" aria-label="The parts of the model, from input to prediction">{steps.map(step)}</ol> }
}
