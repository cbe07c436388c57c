//! One question at a time, with its keys.

use driftwise_protocol::class::Open;
use driftwise_protocol::{Focus, Gate, Input, MOST_LISTED, Query, Reason, Reply, Round, StreamInfo};
use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent};

use crate::item::{Comment, Excerpt, Picture, percent};

/// What the card shows, and where its replies go.
#[derive(Clone, Copy)]
pub struct Asking {
    pub current: Memo<Option<Open>>,
    pub stream: Signal<&'static StreamInfo>,
    /// Why there is no question.
    pub idle: Signal<&'static str>,
    pub shows_offensive: Signal<bool>,
    pub reply: Callback<Reply>,
    /// Whether there is anything to undo, and how to.
    pub undo: Option<(Signal<bool>, Callback<()>)>,
}

/// A button, the key that presses it, and the replies that it gives.
#[derive(Clone)]
struct Choice {
    key: Option<char>,
    label: String,
    replies: Vec<Reply>,
}

fn choices(question: &Query, classes: &[String]) -> Vec<Choice> {
    let choice = |key, label: &str, replies: &[Reply]| Choice {
        key,
        label: label.to_owned(),
        replies: replies.to_vec(),
    };
    match (question.round, &question.candidates[..]) {
        // With two classes, one tap gives both rounds.
        (Round::Confirm, &[other]) if classes.len() == 2 => {
            vec![
                choice(Some('Y'), "Yes", &[Reply::Yes]),
                choice(Some('N'), &format!("No, it's {}", classes[other]), &[Reply::No, Reply::Pick(other)]),
            ]
        }
        (Round::Confirm, _) => {
            vec![choice(Some('Y'), "Yes", &[Reply::Yes]), choice(Some('N'), "No", &[Reply::No])]
        }
        (Round::Choose, candidates) => {
            let picks = candidates.iter().zip(1..=MOST_LISTED).map(|(class, number)| {
                choice(
                    char::from_digit(number as u32, 10),
                    &question.name_of(number, classes),
                    &[Reply::Pick(*class)],
                )
            });
            picks.chain([choice(Some('0'), "None of these", &[Reply::NoneOfThese])]).collect()
        }
    }
}

#[component]
pub fn QuestionCard(asking: Asking) -> impl IntoView {
    let Asking { current, stream, idle, shows_offensive, reply, undo } = asking;
    let shows_clean = RwSignal::new(false);
    let give = move |choice: &Choice| choice.replies.iter().for_each(|given| reply.run(*given));

    let key_down = window_event_listener(ev::keydown, move |event| {
        let Some(key) = shortcut(&event) else { return };
        let offered = untrack(|| current.get().map(|open| choices(&open.query, &stream.get().classes)));
        match key {
            'C' => shows_clean.set(true),
            'U' => undo.into_iter().for_each(|(_, undo)| undo.run(())),
            'S' => reply.run(Reply::Skip),
            _ => offered.iter().flatten().filter(|choice| choice.key == Some(key)).for_each(give),
        }
    });
    let key_up = window_event_listener(ev::keyup, move |event| {
        if event.key().eq_ignore_ascii_case("c") {
            shows_clean.set(false);
        }
    });
    on_cleanup(move || [key_down, key_up].into_iter().for_each(|listener| listener.remove()));

    let title = move || match current.get().map(|open| open.query) {
        Some(question) => wording(&question, &stream.get().classes),
        None => idle.get().into_any(),
    };
    // Buttons are kept by place, so that the focus stays on one from question to question.
    let offered = Memo::new(move |_| current.get().map(|open| open.query));
    let nth = move |place: usize| {
        offered.get().and_then(|question| choices(&question, &stream.get().classes).into_iter().nth(place))
    };
    let count = move || offered.get().map_or(0, |question| choices(&question, &stream.get().classes).len());
    let button = move |place: usize| {
        let key = move || nth(place).and_then(|choice| choice.key).map(String::from);
        view! {
            <button aria-keyshortcuts=key on:click=move |_| untrack(|| nth(place)).iter().for_each(give)>
                {move || key().map(|key| view! { <kbd aria-hidden="true">{key}</kbd> })}
                {move || nth(place).map(|choice| choice.label)}
            </button>
        }
    };
    let has_clean = move || current.with(|open| open.as_ref().is_some_and(|open| open.query.clean.is_some()));
    view! {
        <div class="subject">{move || current.get().map(|open| view! { <Subject shows_offensive open shows_clean /> })}</div>
        <h2 id="question" aria-live="polite" data-item=move || current.get().map(|open| open.query.id)>{title}</h2>
        <div class="choices" class:many=move || { count() > 2 } role="group" aria-labelledby="question">
            <For each=move || 0..count() key=|place| *place children=button />
        </div>
        {move || current.get().map(|open| view! { <Why question=open.query /> })}
        <div class="row minor">
            <button class="quiet" aria-keyshortcuts="S" disabled=move || count() == 0 on:click=move |_| reply.run(Reply::Skip)>
                <kbd aria-hidden="true">"S"</kbd> "Skip"
            </button>
            {undo.map(|(is_possible, undo)| view! {
                <button class="quiet" aria-keyshortcuts="U" disabled=move || !is_possible.get() on:click=move |_| undo.run(())>
                    <kbd aria-hidden="true">"U"</kbd> "Undo"
                </button>
            })}
            <button
                class="quiet"
                aria-keyshortcuts="C"
                aria-pressed=move || shows_clean.get().to_string()
                disabled=move || !has_clean()
                on:pointerdown=move |_| shows_clean.set(true)
                on:pointerup=move |_| shows_clean.set(false)
                on:pointerleave=move |_| shows_clean.set(false)
                on:pointercancel=move |_| shows_clean.set(false)
                // A click with no pointer comes from a keyboard or a screen reader, which can't hold.
                on:click=move |event| shows_clean.update(|shows| *shows = event.detail() == 0 && !*shows)
            >
                <kbd aria-hidden="true">"C"</kbd> "Hold for the original"
            </button>
        </div>
    }
}

fn wording(question: &Query, classes: &[String]) -> AnyView {
    let guess = view! { <strong>{question.name_of(0, classes)}</strong> };
    match (question.round, &question.focus) {
        (Round::Confirm, None) => view! { "The model says " {guess} ". Is this right?" }.into_any(),
        (Round::Confirm, Some(Focus::Word(_))) => {
            view! { "The model tags the marked word " {guess} ". Is this right?" }.into_any()
        }
        (Round::Confirm, Some(Focus::Start(_))) => {
            view! { "Does the answer " <strong>"start"</strong> " where the marked one does?" }.into_any()
        }
        (Round::Confirm, Some(Focus::End(_))) => {
            view! { "Does the answer " <strong>"end"</strong> " where the marked one does?" }.into_any()
        }
        (Round::Choose, Some(Focus::Start(_))) => "Then where does it start?".into_any(),
        (Round::Choose, Some(Focus::End(_))) => "Then where does it end?".into_any(),
        (Round::Choose, _) => "Then which is it?".into_any(),
    }
}

/// Returns the key in upper case, unless it was meant for a field or for the browser.
fn shortcut(event: &KeyboardEvent) -> Option<char> {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    let in_field =
        target.is_some_and(|target| ["INPUT", "SELECT", "TEXTAREA"].contains(&target.tag_name().as_str()));
    let is_ours = !(in_field || event.repeat() || event.ctrl_key() || event.meta_key() || event.alt_key());
    event.key().to_uppercase().parse().ok().filter(|_| is_ours)
}

#[component]
fn Subject(shows_offensive: Signal<bool>, open: Open, shows_clean: RwSignal<bool>) -> impl IntoView {
    let Open { query: question, sensitive } = open;
    let revealed = RwSignal::new(false);
    let veiled = Signal::derive(move || sensitive && !revealed.get() && !shows_offensive.get());
    let shown = move || {
        let original = question.clean.as_ref().filter(|_| shows_clean.get());
        match original.unwrap_or(&question.input) {
            Input::Image(image) => {
                let label = if original.is_some() { "The original image" } else { "The image in question" };
                view! { <Picture image=image.clone() label /> }.into_any()
            }
            Input::Text(text) => {
                let clean = question.clean.as_ref().and_then(Input::text).map(str::to_owned);
                view! { <Comment text=text.clone() clean veiled /> }.into_any()
            }
            input => {
                view! { <Excerpt question=input.text().map(str::to_owned) pieces=question.excerpt(input) /> }
                    .into_any()
            }
        }
    };
    view! {
        {shown}
        {move || veiled.get().then(|| view! { <button class="reveal" on:click=move |_| revealed.set(true)>"May be offensive. Show it"</button> })}
    }
}

/// Shows the model's confidence against the gate.
#[component]
fn Why(question: Query) -> impl IntoView {
    let sure = percent(question.guess.confidence);
    let threshold = if let Some(Gate::Threshold(threshold)) = question.gate { Some(threshold) } else { None };
    let gate = percent(threshold.unwrap_or(1.0));
    let reason = match question.reason {
        Reason::WarmUp => {
            format!("It is {sure} sure. It is still warming up: eight yeses will set its gate.")
        }
        Reason::Unsure => format!("It is {sure} sure, which is under its gate of {gate}."),
        Reason::Budget => {
            format!("It is {sure} sure, over its gate of {gate}, but the budget had a question to spare.")
        }
        Reason::Shaky => format!("It is {sure} sure, and this is among the shakiest guesses of its batch."),
        Reason::Novel => format!("It is {sure} sure, and has no answer yet for any input like this one."),
        Reason::Close => format!("It is {sure} sure, and this is among its closest calls of late."),
        Reason::Chosen => format!("It is {sure} sure."),
        Reason::Audit => format!("It is {sure} sure. This one was drawn at random, to measure its accuracy."),
    };
    view! {
        <div class="why">
            <span class="track" aria-hidden="true">
                <span class="fill" style:width=sure></span>
                {threshold.map(|_| view! { <span class="gate" style:left=gate></span> })}
            </span>
            <p>{reason}</p>
        </div>
    }
}
