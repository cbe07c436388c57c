//! The latest batch, which shows that the model keeps predicting between questions.

use driftwise_protocol::{Detail, Guess, Input, ItemReport, Modality, explained};
use leptos::prelude::*;

use super::Play;
use crate::item::Thumbnail;

const MOST_SHOWN: usize = 16;

/// Returns the names that a tagger found, each with its kind in words.
fn names(words: &[String], guesses: &[Guess], tags: &[String]) -> String {
    let mut found: Vec<(String, &str)> = Vec::new();
    let mut last_kind = None;
    for (word, guess) in words.iter().zip(guesses) {
        let tag = tags[guess.class].as_str();
        let (mark, kind) = tag.split_once('-').unwrap_or(("B", tag));
        match found.last_mut() {
            _ if tag == "O" => {}
            Some((name, _)) if mark == "I" && last_kind == Some(kind) => *name += &format!(" {word}"),
            _ => found.push((word.clone(), kind)),
        }
        last_kind = Some(kind);
    }
    let named = found.iter().map(|(name, kind)| format!("{name}: {}", explained(kind)));
    Some(named.collect::<Vec<_>>().join("; "))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| "no names".to_owned())
}

#[component]
pub fn Strip(play: Play) -> impl IntoView {
    let entry = move |position: usize| {
        let item: ItemReport = play.recent.with_untracked(|recent| recent.get(&position).cloned())?;
        let classes = &untrack(|| play.stream()).classes;
        let called = match (&item.detail, &item.input) {
            (Some(Detail::Answer { span, .. }), _) => span.text.clone(),
            (Some(Detail::Tags { guesses, .. }), Some(Input::Words(words))) => names(words, guesses, classes),
            _ => classes.get(item.guess.class).cloned().unwrap_or_default(),
        };
        let (style, sign) = match &item.right[0][..] {
            // A question's answer is not given away.
            _ if item.asked => ("asked", "? "),
            [] => ("", ""),
            right if right.contains(&false) => ("wrong", "✗ "),
            _ => ("right", "✓ "),
        };
        let veiled = play.veils(item.may_offend());
        let input =
            item.input.map(|input| view! { <Thumbnail input label="An image of the stream" veiled /> });
        Some(view! { <li>{input} <span class=format!("called {style}")>{sign} {called}</span></li> })
    };
    let is_text = move || play.stream().modality == Modality::Text;
    let positions = move || {
        play.recent.with(|recent| {
            recent
                .keys()
                .rev()
                .take(if is_text() { MOST_SHOWN / 2 } else { MOST_SHOWN })
                .copied()
                .collect::<Vec<_>>()
        })
    };
    view! {
        <section class="strip" class:texts=is_text aria-labelledby="strip-title">
            <h2 id="strip-title">"The latest items, and what the model called each"</h2>
            <ul><For each=positions key=|position| *position children=entry /></ul>
        </section>
    }
}
