//! Drawing one input. Text always goes in as text, never as markup.

use driftwise_protocol::Image;
use leptos::html::Canvas;
use leptos::prelude::*;
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

/// Past this a comment is cut, which keeps a huge cell from freezing the page.
const MOST_CHARACTERS: usize = 2000;

#[component]
pub fn Picture(image: Image, #[prop(into)] label: String) -> impl IntoView {
    let (canvas, width, height) = (NodeRef::<Canvas>::new(), image.width, image.height);
    canvas.on_load(move |canvas| {
        paint(&canvas, &image);
    });
    view! { <canvas node_ref=canvas class="picture" width=width height=height role="img" aria-label=label></canvas> }
}

fn paint(canvas: &HtmlCanvasElement, image: &Image) -> Option<()> {
    let pixels: Vec<u8> = image.rgb().flat_map(|[red, green, blue]| [red, green, blue, u8::MAX]).collect();
    let data = ImageData::new_with_u8_clamped_array(Clamped(&pixels), image.width as u32).ok()?;
    let context: CanvasRenderingContext2d = canvas.get_context("2d").ok()??.unchecked_into();
    context.put_image_data(&data, 0.0, 0.0).ok()
}

/// Marks the characters that differ from `clean`. A `veiled` comment is blurred, and hidden from screen readers.
#[component]
pub fn Comment(text: String, clean: Option<String>, #[prop(into)] veiled: Signal<bool>) -> impl IntoView {
    let mut originals = clean.as_deref().unwrap_or_default().chars();
    let marked: Vec<(char, bool)> = text
        .chars()
        .take(MOST_CHARACTERS)
        .map(|shown| (shown, originals.next().is_some_and(|original| original != shown)))
        .collect();
    let runs = marked.chunk_by(|a, b| a.1 == b.1).map(|run| {
        let letters: String = run.iter().map(|(letter, _)| letter).collect();
        if run[0].1 { view! { <mark>{letters}</mark> }.into_any() } else { letters.into_any() }
    });
    view! {
        <span class="comment" class:veiled=veiled aria-hidden=move || veiled.get().then_some("true") dir="auto">
            {runs.collect_view()} {(text.chars().count() > MOST_CHARACTERS).then_some("…")}
        </span>
        {move || veiled.get().then(|| view! { <span class="unseen">"A hidden comment that may be offensive."</span> })}
    }
}

pub fn percent(share: impl Into<f64>) -> String {
    format!("{:.0}%", 100.0 * share.into())
}

/// `gaussian_noise:5 (round 2)` as `gaussian noise 5`.
pub fn domain_title(name: &str) -> String {
    name.split(" (").next().unwrap_or(name).replace(['_', ':'], " ")
}
