//! Drawing one input. Text always goes in as text, never as markup.

use driftwise_protocol::{Example, Image, Input, Piece};
use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, HtmlElement, ImageData};

/// An image smaller than this shows its pixels, and a larger one is smoothed.
const SMOOTH_FROM: usize = 64;
/// Past this a comment is cut, which keeps a huge cell from freezing the page.
const MOST_CHARACTERS: usize = 2000;

#[component]
pub fn Picture(image: Image, #[prop(into)] label: String) -> impl IntoView {
    let (canvas, width, height) = (NodeRef::<Canvas>::new(), image.width, image.height);
    canvas.on_load(move |canvas| {
        let mut pixels = vec![u8::MAX; 4 * width * height];
        pixels
            .chunks_exact_mut(4)
            .zip(image.rgb())
            .for_each(|(pixel, colour)| pixel[..3].copy_from_slice(&colour));
        paint(&canvas, &pixels, width);
    });
    view! { <canvas node_ref=canvas class="picture" class:coarse={width < SMOOTH_FROM} width=width height=height role="img" aria-label=label></canvas> }
}

/// Draws red, green, blue and opacity for each pixel, row by row.
pub fn paint(canvas: &HtmlCanvasElement, pixels: &[u8], width: usize) -> Option<()> {
    let data = ImageData::new_with_u8_clamped_array(Clamped(pixels), width as u32).ok()?;
    let context: CanvasRenderingContext2d = canvas.get_context("2d").ok()??.unchecked_into();
    context.put_image_data(&data, 0.0, 0.0).ok()
}

/// Returns the text in runs, each with whether a noise changed it. Words are compared, and then the letters of those of equal length.
fn changes(text: &str, clean: &str) -> Vec<(String, bool)> {
    let [old, new] = [clean, text].map(|text| {
        let letters: Vec<char> = text.chars().take(MOST_CHARACTERS).collect();
        letters
            .chunk_by(|a, b| a.is_whitespace() == b.is_whitespace())
            .map(String::from_iter)
            .collect::<Vec<_>>()
    });
    let mut marked = Vec::new();
    for step in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
        let [before, after] = [&old[step.old_range()], &new[step.new_range()]]
            .map(|words| words.concat().chars().collect::<Vec<_>>());
        let is_typo = before.len() == after.len();
        marked.extend(
            after.iter().enumerate().map(|(place, letter)| (*letter, !is_typo || before[place] != *letter)),
        );
    }
    marked
        .chunk_by(|a, b| a.1 == b.1)
        .map(|run| (run.iter().map(|(letter, _)| letter).collect(), run[0].1))
        .collect()
}

/// Marks what differs from `clean`. A `veiled` comment is blurred, and hidden from screen readers.
#[component]
pub fn Comment(text: String, clean: Option<String>, #[prop(into)] veiled: Signal<bool>) -> impl IntoView {
    let runs = changes(&text, clean.as_deref().unwrap_or(&text)).into_iter();
    let runs = runs.map(
        |(run, is_changed)| if is_changed { view! { <mark>{run}</mark> }.into_any() } else { run.into_any() },
    );
    view! {
        <span class="comment" class:veiled=veiled aria-hidden=move || veiled.get().then_some("true") dir="auto">
            {runs.collect_view()} {(text.chars().count() > MOST_CHARACTERS).then_some("…")}
        </span>
        {move || veiled.get().then(|| view! { <span class="unseen">"A hidden comment that may be offensive."</span> })}
    }
}

/// Shows a word in its sentence, or an answer in its passage under the question.
#[component]
pub fn Excerpt(question: Option<String>, pieces: Vec<Piece>) -> impl IntoView {
    let (frame, is_passage) = (NodeRef::<Div>::new(), question.is_some());
    // Only the frame scrolls, never the page.
    frame.on_load(|frame| {
        request_animation_frame(move || {
            if let Ok(Some(first)) = frame.query_selector("mark, .pin") {
                frame.set_scroll_top(
                    first.unchecked_into::<HtmlElement>().offset_top() - frame.client_height() / 3,
                );
            }
        })
    });
    let piece = |piece| match piece {
        Piece::Plain(text) => text.into_any(),
        Piece::Marked(text) => view! { <mark>{text}</mark> }.into_any(),
        Piece::Pin(number) => view! { <span class="pin">{number}</span> }.into_any(),
    };
    view! {
        <div class="excerpt" class:passage=is_passage>
            {question.map(|question| view! { <p class="asked" dir="auto">{question}</p> })}
            <div node_ref=frame class="comment" dir="auto" tabindex="0">{pieces.into_iter().map(piece).collect_view()}</div>
        </div>
    }
}

/// Shows any input small: a picture, or its text.
#[component]
pub fn Thumbnail(
    input: Input,
    #[prop(into)] label: String,
    #[prop(into, default = false.into())] veiled: Signal<bool>,
) -> impl IntoView {
    let text = match input {
        Input::Image(image) => return view! { <Picture image label /> }.into_any(),
        Input::Words(words) => words.join(" "),
        input => input.text().unwrap_or_default().to_owned(),
    };
    view! { <Comment text clean=None veiled /> }.into_any()
}

#[component]
pub fn Examples(examples: Vec<Example>, label: &'static str) -> impl IntoView {
    let example = |example| match example {
        Example::Picture(address) => view! { <img class="picture" src=address alt=label /> }.into_any(),
        Example::Text(text) => view! { <q dir="auto">{text}</q> }.into_any(),
    };
    examples.into_iter().map(example).collect_view()
}

/// Returns "1 answer" or "2 answers".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn percent(share: impl Into<f64>) -> String {
    format!("{:.0}%", 100.0 * share.into())
}
