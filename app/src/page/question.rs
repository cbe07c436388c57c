//! One question at a time, with its keys. It goes through both rounds, and passes on the reply that they come to.

use driftwise_protocol::class::Open;
use driftwise_protocol::{Focus, Gate, Input, MOST_LISTED, Outcome, Query, Reason, Reply, Round, StreamInfo};
use leptos::ev;
use leptos::prelude::*;

use crate::item::{Comment, Excerpt, Picture, percent};
use crate::keys::on_shortcut;
use crate::steady::Steady;

/// With so few classes, each has a digit in round 2.
const FEW_CLASSES: usize = 10;

/// What the card shows, and where its replies go.
#[derive(Clone, Copy)]
pub struct Asking {
    pub current: Memo<Option<Open>>,
    pub stream: Signal<&'static StreamInfo>,
    /// Why there is no question.
    pub idle: Signal<&'static str>,
    pub shows_offensive: Signal<bool>,
    /// Whether round 2 goes on to the classes that the method left off its list.
    pub offers_every_class: Signal<bool>,
    pub reply: Callback<Reply>,
    pub can_undo: Signal<bool>,
    pub undo: Callback<()>,
}

/// A button, the key that presses it, and the reply that it gives.
#[derive(Clone, PartialEq)]
struct Choice {
    key: Option<char>,
    label: String,
    reply: Reply,
}

fn choices(question: &Query, stream: &StreamInfo, offers_every_class: bool) -> Vec<Choice> {
    let (choice, classes) =
        (|key, label: &str, reply| Choice { key, label: label.to_owned(), reply }, &stream.classes);
    if question.round == Round::Confirm {
        let no = match question.only_alternative(classes.len()).filter(|_| question.focus.is_none()) {
            // With two classes, one tap gives both rounds.
            Some(other) => choice(Some('N'), &format!("No, it's {}", classes[other]), Reply::Pick(other)),
            None => choice(Some('N'), "No", Reply::No),
        };
        return vec![choice(Some('Y'), "Yes", Reply::Yes), no];
    }
    let listed =
        question.candidates.iter().zip(1..).map(|(class, place)| (*class, question.name_of(place, classes)));
    let lists_all = offers_every_class && question.focus.is_none() && classes.len() <= FEW_CLASSES;
    let others = classes
        .iter()
        .cloned()
        .enumerate()
        .filter(|(class, _)| lists_all && !question.listed().contains(class));
    let picks = listed.chain(others).zip(1..=MOST_LISTED as u32);
    let picks =
        picks.map(|((class, name), number)| choice(char::from_digit(number, 10), &name, Reply::Pick(class)));
    picks.chain([choice(Some('0'), "None of these", Reply::NoneOfThese)]).collect()
}

/// The children go beside the item.
#[component]
pub fn QuestionCard(asking: Asking, #[prop(optional)] children: Option<Children>) -> impl IntoView {
    let Asking { stream, idle, shows_offensive, offers_every_class, reply, can_undo, undo, .. } = asking;
    let (shows_clean, refused) = (RwSignal::new(false), RwSignal::new(None::<Query>));
    let is_halfway = move || {
        refused.with(|own| {
            own.is_some() && asking.current.with(|open| own.as_ref() == open.as_ref().map(|open| &open.query))
        })
    };
    let current = Memo::new(move |_| {
        let mut open = asking.current.get()?;
        open.query.round = if is_halfway() { Round::Choose } else { open.query.round };
        Some(open)
    });
    let offered = Memo::new(move |_| {
        current.with(|open| {
            open.as_ref()
                .map_or(Vec::new(), |open| choices(&open.query, stream.get(), offers_every_class.get()))
        })
    });
    let steady = Steady::new(move || current.with(|open| open.as_ref().map(|open| open.query.id)));
    let give = move |given: Reply| {
        let Some(Open { query, .. }) = current.get_untracked() else { return };
        let goes_on = matches!(query.apply(given), Ok(Outcome::NextRound(_)));
        refused.set(goes_on.then_some(query));
        if !goes_on {
            reply.run(given);
        }
    };
    let take_back =
        move || steady.then(|| if untrack(is_halfway) { refused.set(None) } else { undo.run(()) });

    on_shortcut(move |key| {
        match (key, offered.get_untracked().into_iter().find(|choice| choice.key == Some(key))) {
            ('C', _) => shows_clean.set(true),
            ('U', _) => take_back(),
            ('S', _) => steady.then(|| give(Reply::Skip)),
            // A digit can't be the echo of the N that led to round 2.
            ('0'..='9', Some(choice)) => give(choice.reply),
            (_, Some(choice)) => steady.then(|| give(choice.reply)),
            _ => {}
        }
    });
    let key_up = window_event_listener(ev::keyup, move |event| {
        if event.key().eq_ignore_ascii_case("c") {
            shows_clean.set(false);
        }
    });
    on_cleanup(move || key_up.remove());

    let title = move || {
        current.with(|open| {
            open.as_ref().map_or(idle.get().into_any(), |open| wording(&open.query, &stream.get().classes))
        })
    };
    let is_settling = move || (!steady.is_steady()).then_some("true");
    // Buttons are kept by place, so that the focus stays on one from question to question.
    let button = move |place: usize| {
        let choice = move || offered.with(|offered| offered.get(place).cloned());
        let key = move || choice().and_then(|choice| choice.key).map(String::from);
        let click =
            move |_| steady.then(|| untrack(choice).into_iter().for_each(|choice| give(choice.reply)));
        view! {
            <button aria-keyshortcuts=key aria-disabled=is_settling on:click=click>
                {move || key().map(|key| view! { <kbd aria-hidden="true">{key}</kbd> })}
                {move || choice().map(|choice| choice.label)}
            </button>
        }
    };
    let has = move |test: fn(&Query) -> bool| {
        move || current.with(|open| open.as_ref().is_some_and(|open| test(&open.query)))
    };
    let (count, has_pins) =
        (move || offered.with(Vec::len), has(|query| matches!(query.input, Input::Passage(_))));
    let revealed = RwSignal::new(None);
    view! {
        <div class="scene" class:wordy=move || stream.get().images.is_none()>
            <div class="subject">{move || current.get().map(|open| view! { <Subject shows_offensive open shows_clean revealed /> })}</div>
            {children.map(|children| view! { <div class="aside">{children()}</div> })}
        </div>
        <h2 id="question" aria-live="polite" data-item=move || current.with(|open| open.as_ref().map(|open| open.query.id))>{title}</h2>
        <div class="replies">
            <div class="choices" class:many=has(|query| query.round == Round::Choose) class:pinned=has_pins role="group" aria-labelledby="question">
                <For each=move || 0..count() key=|place| *place children=button />
            </div>
            {move || current.with(|open| open.as_ref().filter(|open| open.query.round == Round::Confirm).map(|open| why(&open.query)))}
        </div>
        <div class="row minor">
            <button class="quiet" aria-keyshortcuts="S" aria-disabled=is_settling disabled=move || count() == 0 on:click=move |_| steady.then(|| give(Reply::Skip))>
                <kbd aria-hidden="true">"S"</kbd> "Skip"
            </button>
            <button class="quiet" aria-keyshortcuts="U" aria-disabled=is_settling disabled=move || !(is_halfway() || can_undo.get()) on:click=move |_| take_back()>
                <kbd aria-hidden="true">"U"</kbd> "Undo"
            </button>
            <Show when=has(|query| query.clean.is_some())>
                <button
                    class="quiet"
                    aria-keyshortcuts="C"
                    aria-pressed=move || shows_clean.get().to_string()
                    on:pointerdown=move |_| shows_clean.set(true)
                    on:pointerup=move |_| shows_clean.set(false)
                    on:pointerleave=move |_| shows_clean.set(false)
                    on:pointercancel=move |_| shows_clean.set(false)
                    // A click with no pointer comes from a keyboard or a screen reader, which can't hold.
                    on:click=move |event| shows_clean.update(|shows| *shows = event.detail() == 0 && !*shows)
                >
                    <kbd aria-hidden="true">"C"</kbd> "Hold to see it clean"
                </button>
            </Show>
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

/// `revealed` holds the id of the question whose comment the visitor chose to see.
#[component]
fn Subject(
    shows_offensive: Signal<bool>,
    open: Open,
    shows_clean: RwSignal<bool>,
    revealed: RwSignal<Option<u64>>,
) -> impl IntoView {
    let Open { query: question, sensitive, .. } = open;
    let id = Some(question.id);
    let veiled = Signal::derive(move || sensitive && revealed.get() != id && !shows_offensive.get());
    let shown = move || {
        let original = question.clean.as_ref().filter(|_| shows_clean.get());
        match original.unwrap_or(&question.input) {
            Input::Image(image) => {
                let label = if original.is_some() { "The clean image" } else { "The image in question" };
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
        {move || veiled.get().then(|| view! { <button class="reveal" on:click=move |_| revealed.set(id)>"May be offensive. Show it"</button> })}
    }
}

/// Says why the model asks about this item.
fn why(question: &Query) -> impl IntoView + use<> {
    let limit = if let Some(Gate::Threshold(threshold)) = question.gate { threshold } else { 1.0 };
    let reason = match question.reason {
        Reason::WarmUp => "It checks its first few guesses, to learn when it can trust itself.".to_owned(),
        Reason::Unsure => format!("It asks whenever it is less than {} sure.", percent(limit)),
        Reason::Budget => "It had a question to spare.".to_owned(),
        Reason::Shaky => "It keeps changing its mind about this one.".to_owned(),
        Reason::Novel => "It has no answer yet for anything like this one.".to_owned(),
        Reason::Close => "It asks when it is torn between two answers.".to_owned(),
        Reason::Chosen => String::new(),
        Reason::Audit => "It picked this one at random, as a spot check.".to_owned(),
    };
    view! { <p class="why">{format!("It is {} sure. {reason}", percent(question.guess.confidence))}</p> }
}
