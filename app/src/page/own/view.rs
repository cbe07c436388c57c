//! The view of the visitor's own items: one to label, and the taught model's predictions on all.

use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;

use super::intake::{DroppedFiles, TypedComment};
use super::job::{Job, parse_classes};
use super::{Own, table};
use crate::chart::{Bar, Bars};
use crate::controls::ignore_letters;
use crate::item::{Thumbnail, counted, percent};
use crate::keys::on_shortcut;
use crate::play::Loading;
use crate::steady::Steady;
use crate::{browser, notice};

const PAGE: usize = 60;
const MOST_FAULTS_NAMED: usize = 5;

/// Scrolls to the open job, once it is drawn.
pub fn bring_into_view() {
    request_animation_frame(|| {
        document().get_element_by_id("job").into_iter().for_each(|job| job.scroll_into_view())
    });
}

#[component]
pub fn OwnView(own: Own) -> impl IntoView {
    let place = if own.play.manifest.hosting.engine {
        "They go to this page's server, which does not keep them."
    } else {
        "They are read here, and never sent anywhere."
    };
    view! {
        <p class="lede">"Sort your own photos or texts: label a few, and the model does the rest. " {place}</p>
        <div class="stage">
            <section class="card" aria-labelledby="drop-title">
                <h2 id="drop-title">"Bring your files"</h2>
                <DroppedFiles own />
            </section>
            <section class="card" aria-labelledby="type-title">
                <h2 id="type-title">"Type a comment"</h2>
                <TypedComment own />
                <JobList own />
            </section>
        </div>
        <Show when=move || own.job.with(Option::is_some)><Workspace own /></Show>
    }
}

#[component]
pub fn JobList(own: Own, #[prop(optional)] on_delete: Option<Callback<String>>) -> impl IntoView {
    let summaries = Memo::new(move |_| {
        let summary = |job: &Job| {
            (
                job.id.clone(),
                job.title(),
                format!("{} · {}", counted(job.count(), "item"), counted(job.labelled().len(), "label")),
            )
        };
        own.jobs.with(|jobs| jobs.iter().filter(|job| !job.is_deleted).map(summary).collect::<Vec<_>>())
    });
    let row = move |(id, title, facts): (String, String, String)| {
        let deleted = id.clone();
        let open = move |_| {
            if own.open.get_untracked().as_ref() != Some(&id) {
                own.show(Some(id.clone()));
            }
            let _ = window().location().set_hash("own");
            bring_into_view();
        };
        view! {
            <li>
                <p><strong>{title}</strong> <br /> <span class="muted">{facts}</span></p>
                <button on:click=open>"Open"</button>
                {on_delete.map(|delete| view! { <button class="quiet" on:click=move |_| delete.run(deleted.clone())>"Delete"</button> })}
            </li>
        }
    };
    view! {
        <Show when=move || !summaries.with(Vec::is_empty)>
            <h3>"Your files and comments"</h3>
            <ul id="jobs" class="kept">{move || summaries.get().into_iter().map(row).collect_view()}</ul>
        </Show>
    }
}

/// Returns a part of the open job, which notifies only when that part changes.
fn part<T: Default + PartialEq + Send + Sync + 'static>(
    own: Own,
    pick: impl Fn(&Job) -> T + Send + Sync + 'static,
) -> Memo<T> {
    Memo::new(move |_| own.job.with(|job| job.as_ref().map(&pick).unwrap_or_default()))
}

#[component]
fn Workspace(own: Own) -> impl IntoView {
    let (classes, skipped) =
        (part(own, |job| job.classes.clone()), part(own, |job| job.contents.skipped.clone()));
    let (count, labelled) = (part(own, Job::count), part(own, |job| job.labelled().len()));
    let read = Memo::new(move |_| own.progress.with(|progress| progress.items.len()));
    let rename = move |event| match parse_classes(&event_target_value(&event)) {
        Ok(classes) => own.change(|job| job.set_classes(classes)),
        Err(why) => notice::tell(why),
    };
    let download = move |_| {
        let made =
            own.job.get_untracked().and_then(|job| table::csv(&job, &own.progress.read_untracked()).ok());
        spawn_local(async move {
            if browser::download("driftwise-classes.csv", &made.unwrap_or_default().as_slice().into())
                .await
                .is_err()
            {
                notice::tell("The table could not be made.");
            }
        });
    };
    let can_stream = part(own, move |job| {
        job.files.is_some() && own.stream(job).is_some_and(|stream| stream.classes == job.packed_classes)
    });
    let left_out = move || {
        let skipped = Some(skipped.get()).filter(|skipped| !skipped.is_empty())?;
        let named = skipped[..skipped.len().min(MOST_FAULTS_NAMED)].join("; ");
        Some(
            view! { <p class="problem">{format!("Left out {}: {named}", counted(skipped.len(), "file"))}</p> },
        )
    };
    view! {
        <div id="job" class="stage job">
            <section class="card ask" aria-label="Question">
                {move || match (own.failure.get(), read.with(|read| *read > 0)) {
                    (Some(why), _) => view! {
                        <div class="waiting" role="alert">
                            <p class="problem">"It stopped: " {why}</p>
                            <button class="primary" on:click=move |_| own.read_again()>"Try again"</button>
                        </div>
                    }.into_any(),
                    (None, false) => view! { <Loading /> }.into_any(),
                    (None, true) => ().into_any(),
                }}
                <Show when=move || { own.failure.with(Option::is_none) && read.get() > 0 }><Question own classes /></Show>
            </section>
            <section class="card" aria-labelledby="job-title">
                <h2 id="job-title">{part(own, Job::title)}</h2>
                {left_out}
                <div class="field">
                    <label for="classes">"Your classes"</label>
                    <input id="classes" prop:value=move || classes.get().join(", ") aria-describedby="classes-help" on:change=rename />
                    <small id="classes-help">"Put commas between them. A class that the model has never heard of needs a few labels."</small>
                </div>
                <dl class="counts">
                    <div><dt>"Items read"</dt><dd id="read">{read} " of " {count}</dd></div>
                    <div><dt>"Labelled"</dt><dd id="labelled">{labelled}</dd></div>
                </dl>
                <div class="row">
                    <button class="primary" disabled=move || !own.is_done() on:click=download>"Download the table"</button>
                    <Show when=move || can_stream.get()><button on:click=move |_| spawn_local(stream(own))>"Stream them under Play"</button></Show>
                </div>
                <Predictions own classes read />
            </section>
        </div>
    }
}

async fn stream(own: Own) {
    let Some(job) = own.job.get_untracked() else { return };
    match (own.stream(&job), own.files_of(&job.files.unwrap_or_default()).await) {
        (Some(stream), Ok(packed)) => {
            own.play.open_own(stream, packed, job.contents.items).await;
            let _ = window().location().set_hash("play");
        }
        (_, outcome) => notice::tell(format!(
            "They can't be streamed: {}.",
            outcome.err().map(|failure| failure.message).unwrap_or_default()
        )),
    }
}

fn name_of(job: &Job, item: usize) -> String {
    match job.contents.items.get(item) {
        Some(origin) => origin.row.map_or(origin.file.clone(), |row| format!("row {row} of {}", origin.file)),
        None => format!("comment {}", item + 1),
    }
}

#[component]
fn Question(own: Own, classes: Memo<Vec<String>>) -> impl IntoView {
    let asked = Memo::new(move |_| {
        own.asked.get().filter(|item| own.progress.with(|progress| *item < progress.items.len()))
    });
    let steady = Steady::new(move || asked.get());
    let give = move |class: String| {
        steady.then(|| asked.get_untracked().into_iter().for_each(|item| own.label(item, class.clone())))
    };
    on_shortcut(move |key| match key {
        'S' => steady.then(|| own.skip()),
        'U' => steady.then(|| own.undo()),
        _ => key
            .to_digit(10)
            .and_then(|number| classes.get_untracked().into_iter().nth((number as usize).checked_sub(1)?))
            .map_or((), give),
    });
    let subject = move || {
        let (input, _) = asked
            .get()
            .and_then(|item| own.progress.with_untracked(|progress| progress.items.get(item).cloned()))?;
        Some(view! { <Thumbnail input label="The item in question" /> })
    };
    let guesses = move || {
        let (item, progress) = (asked.get()?, own.progress.read());
        let (frozen, (taught, _)) = (progress.items.get(item)?.1, progress.predictions.get(item)?);
        let known = &own.job.with(|job| own.stream(job.as_ref()?))?.classes;
        // The original model has nothing to say about classes that it never knew.
        let original = known.get(frozen.class).filter(|class| progress.labelling.classes.contains(class));
        let original = original
            .map(|class| Bar::share(format!("Original model: {class}"), frozen.confidence, "method-source"));
        let taught = Bar::share(
            format!("Your model: {}", progress.labelling.classes[taught.class]),
            taught.confidence,
            "method-thrift",
        );
        Some(view! { <Bars bars=original.into_iter().chain([taught]).collect() /> })
    };
    let is_settling = move || (!steady.is_steady()).then_some("true");
    let button = move |(class, number): (String, u32)| {
        let (key, label) = (char::from_digit(number, 10).map(String::from), class.clone());
        view! {
            <button aria-keyshortcuts=key.clone() aria-disabled=move || is_settling().or(asked.get().is_none().then_some("true")) on:click=move |_| give(class.clone())>
                {key.clone().map(|key| view! { <kbd aria-hidden="true">{key}</kbd> })} {label}
            </button>
        }
    };
    let title = move || match asked.get() {
        Some(_) => "Which class is this?",
        None if own.is_done() => "There is nothing left to ask.",
        None => "The model is thinking…",
    };
    view! {
        <div class="scene"><div class="subject">{subject}</div></div>
        <p id="asked-file" class="muted">{move || asked.get().and_then(|item| own.job.with(|job| Some(name_of(job.as_ref()?, item))))}</p>
        <div id="verdict">{guesses}</div>
        <h2 id="question" aria-live="polite" data-item=asked>{title}</h2>
        <div class="choices many" role="group" aria-labelledby="question">{move || classes.get().into_iter().zip(1..).map(button).collect_view()}</div>
        <div class="row minor">
            <button class="quiet" aria-keyshortcuts="S" aria-disabled=is_settling on:click=move |_| steady.then(|| own.skip())><kbd aria-hidden="true">"S"</kbd> "Skip"</button>
            <button class="quiet" aria-keyshortcuts="U" aria-disabled=is_settling disabled=move || own.history.with(Vec::is_empty) on:click=move |_| steady.then(|| own.undo())>
                <kbd aria-hidden="true">"U"</kbd> "Undo"
            </button>
        </div>
    }
}

/// Shows every item with its class, which the visitor can correct.
#[component]
fn Predictions(own: Own, classes: Memo<Vec<String>>, read: Memo<usize>) -> impl IntoView {
    let page = RwSignal::new(0);
    let first = Memo::new(move |_| PAGE * page.get().min(read.get().saturating_sub(1) / PAGE));
    let labels = part(own, |job| {
        job.labelled()
            .into_iter()
            .map(|(item, label)| (item, label.clone()))
            .collect::<std::collections::BTreeMap<_, _>>()
    });
    let entry = move |(_, item): (usize, usize)| {
        let (input, _) = own.progress.with_untracked(|progress| progress.items.get(item).cloned())?;
        let name = own.job.with_untracked(|job| Some(name_of(job.as_ref()?, item)))?;
        let called = Memo::new(move |_| match labels.with(|labels| labels.get(&item).cloned()) {
            Some(label) => {
                (label.class, if label.is_yours { "✓ your label" } else { "✓ from your table" }.to_owned())
            }
            None => own.progress.with(|progress| {
                let guess = progress
                    .predictions
                    .get(item)
                    .map(|(guess, _)| (progress.labelling.classes[guess.class].clone(), guess.confidence));
                guess.map_or_else(Default::default, |(class, confidence)| {
                    (class, format!("{} sure", percent(confidence)))
                })
            }),
        });
        let option = move |class: String| {
            let (value, text) = (class.clone(), class.clone());
            view! { <option value=value prop:selected=move || called.with(|(own, _)| *own == class)>{text}</option> }
        };
        Some(view! {
            <li>
                <Thumbnail input label=name.clone() />
                <select aria-label=format!("The class of {name}") on:keydown=|event| ignore_letters(&event) on:change=move |event| own.label(item, event_target_value(&event))>
                    {move || classes.get().into_iter().map(option).collect_view()}
                </select>
                <small>{move || called.get().1}</small>
            </li>
        })
    };
    let shown = move || first.get()..read.get().min(first.get() + PAGE);
    let has_text = move || {
        own.progress.with(|progress| progress.items.first().is_some_and(|(input, _)| input.text().is_some()))
    };
    view! {
        <h3>"What your model calls each. Correct any that are wrong."</h3>
        <ul id="sorted" class="sorted" class:texts=has_text>
            <For each=move || { own.open.track(); shown().map(move |item| (own.opening.get_value(), item)) } key=|entry| *entry children=entry />
        </ul>
        <div class="row pages" hidden=move || read.get() <= PAGE>
            <button disabled=move || first.get() == 0 on:click=move |_| page.set(first.get_untracked() / PAGE - 1)>"Previous"</button>
            <span class="muted">{move || format!("{} to {}", shown().start + 1, shown().end)}</span>
            <button disabled=move || shown().end == read.get() on:click=move |_| page.set(first.get_untracked() / PAGE + 1)>"Next"</button>
        </div>
    }
}
