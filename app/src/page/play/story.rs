//! The scenarios to choose from, and what has happened to the model in the chosen one.

use driftwise_protocol::rolling::shift_title;
use driftwise_protocol::{Example, Input, StreamInfo, Task};
use leptos::prelude::*;

use super::Play;
use crate::item::{Examples, Thumbnail};

/// Returns the streams that have a card, and the others. A server's own come first.
pub fn carded(play: Play) -> (Vec<&'static StreamInfo>, Vec<&'static StreamInfo>) {
    let (mut cards, mut others) = (Vec::<&StreamInfo>::new(), Vec::new());
    for stream in &play.manifest.streams {
        let is_first =
            stream.story.card.is_some() && cards.iter().all(|card| card.story.card != stream.story.card);
        if is_first { &mut cards } else { &mut others }.push(stream);
    }
    cards.sort_by_key(|stream| stream.slice.is_some());
    (cards, others)
}

/// A button that opens a stream.
#[component]
pub fn Scenario(play: Play, stream: &'static StreamInfo, title: &'static str) -> impl IntoView {
    let is_open = move || play.setup.with(|setup| setup.data == stream.name && !setup.own);
    let open = move |_| {
        if !untrack(is_open) {
            play.open(stream);
        }
    };
    let cover = match (stream.story.now_sees.first(), stream.task) {
        (Some(Example::Picture(address)), _) => view! { <img src=address.as_str() alt="" /> }.into_any(),
        (_, Task::Classification) => {
            view! { <span class="bubble">"h" <mark>"w"</mark> "llo"</span> }.into_any()
        }
        (_, Task::Tagging) => view! { <span class="lines"><mark>"Ada"</mark></span> }.into_any(),
        (_, Task::Answering) => view! { <span class="lines">"Who?"</span> }.into_any(),
    };
    view! {
        <button class="scenario" aria-pressed=move || is_open().to_string() on:click=open>
            <span class="cover" aria-hidden="true">{cover}</span>
            {title}
        </button>
    }
}

#[component]
pub fn Scenarios(play: Play) -> impl IntoView {
    let card = |stream: &'static StreamInfo| view! { <Scenario play stream title=stream.story.card.as_deref().unwrap_or_default() /> };
    view! {
        <nav class="scenarios" aria-label="Scenarios">
            {carded(play).0.into_iter().map(card).collect_view()}
            <a class="scenario" href="#own"><span class="cover plus" aria-hidden="true">"+"</span>"Your own files"</a>
        </nav>
    }
}

#[component]
pub fn Story(play: Play) -> impl IntoView {
    let input = Memo::new(move |_| play.setup.with(|setup| (setup.own, setup.shifts.clone())));
    let meets = move || {
        let (own, shifts) = input.get();
        let added = match &shifts[..] {
            [one] => {
                one.split_once(':').map_or(String::new(), |(name, _)| format!(" with {}", shift_title(name)))
            }
            _ => " with one trouble after another".to_owned(),
        };
        format!("{}{added}", if own { "your files" } else { &play.stream().story.meets })
    };
    let is_usual =
        Memo::new(move |_| input.with(|(own, shifts)| !own && *shifts == [play.stream().usual_shift()]));
    // The site's own examples show the same classes on both sides. After a change, the stream's items stand in.
    let latest = Memo::new(move |_| {
        play.recent.with(|recent| {
            let harmless =
                recent.values().rev().filter(|item| !(play.stream().is_comments() && item.may_offend()));
            harmless
                .filter_map(|item| item.input.clone())
                .take(play.stream().modality.pick(3, 1))
                .collect::<Vec<Input>>()
        })
    });
    let now_sees = move || match &play.stream().story.now_sees {
        examples if is_usual.get() && !examples.is_empty() => {
            view! { <Examples examples=examples.clone() label="What the model now sees" /> }.into_any()
        }
        _ => latest
            .get()
            .into_iter()
            .map(|input| view! { <Thumbnail input label="What the model now sees" /> })
            .collect_view()
            .into_any(),
    };
    let trained_on = move || {
        let examples =
            Some(play.stream().story.trained_on.clone()).filter(|examples| !examples.is_empty())?;
        Some(
            view! { <figure><div><Examples examples label="What the model was trained on" /></div><figcaption>"Trained on"</figcaption></figure> },
        )
    };
    view! {
        <section class="story" class:wordy=move || play.stream().images.is_none()>
            <div>
                <h2 id="story">"This model learned " {move || play.stream().story.learned.as_str()} ". Now it meets " {meets} "."</h2>
                <p>"Help it learn on the job. That is " <a href="#learn">"test-time adaptation"</a> "."</p>
            </div>
            {trained_on}
            <figure><div>{now_sees}</div><figcaption>"Now sees"</figcaption></figure>
        </section>
    }
}
