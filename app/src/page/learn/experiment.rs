//! Runs a lesson's experiment on the live model, and judges the guess by what happened.

use driftwise_protocol::line::{Failure, FailureKind, Slot};
use driftwise_protocol::{Command, Config, Event, Metrics};
use leptos::prelude::*;

use super::lessons::{Arm, Lesson};
use crate::chart::{Bar, Bars, Line, LineChart};
use crate::engine;
use crate::play::{Loading, Play};

/// The chart's points each cover this share of an arm's stream.
const WINDOW_SHARE: usize = 4;

/// How one arm has done so far.
#[derive(Clone, Default)]
struct Trace {
    right: Vec<bool>,
    points: Vec<(usize, f64)>,
    metrics: Metrics,
    asked: f64,
}

#[derive(Clone, PartialEq)]
enum Phase {
    Guessing,
    Running,
    Done,
    Failed(String),
}

#[component]
pub fn LessonView(play: Play, lesson: &'static Lesson, next: String) -> impl IntoView {
    let (guess, phase, traces) =
        (RwSignal::new(None::<usize>), RwSignal::new(Phase::Guessing), RwSignal::new(Vec::<Trace>::new()));
    let begin = move |chosen: usize| {
        guess.set(Some(chosen));
        phase.set(Phase::Running);
        traces.set(Vec::new());
        wasm_bindgen_futures::spawn_local(async move {
            phase.try_set(
                run(play, lesson, traces)
                    .await
                    .map_or_else(|failure| Phase::Failed(failure.message), |()| Phase::Done),
            );
        });
    };
    let options = lesson.options.iter().enumerate().map(|(place, option)| {
        view! {
            <button aria-pressed=move || (guess.get() == Some(place)).to_string() disabled=move || guess.get().is_some() on:click=move |_| begin(place)>
                {*option}
            </button>
        }
    });
    let ending = move || match phase.get() {
        Phase::Guessing => {
            let note = "Your guess starts the experiment. It runs here, on the real model.";
            view! { <p class="muted">{note}</p> }.into_any()
        }
        Phase::Running if traces.with(Vec::is_empty) => view! { <Loading /> }.into_any(),
        Phase::Running => view! { <p class="muted">"Running…"</p> }.into_any(),
        Phase::Failed(why) => view! {
            <p class="problem">"The experiment stopped: " {why}</p>
            <button on:click=move |_| begin(guess.get_untracked().unwrap_or(0))>"Run it again"</button>
        }
        .into_any(),
        Phase::Done => {
            let metrics: Vec<_> = traces.get_untracked().into_iter().map(|trace| trace.metrics).collect();
            view! {
                <Verdict lesson outcome=(lesson.outcome)(&metrics) guess=guess.get_untracked() />
                <a href=format!("#learn/{next}")>"Next"</a>
            }
            .into_any()
        }
    };
    view! {
        <h2>{lesson.title}</h2>
        <p>{lesson.introduction}</p>
        <h3 id="guess">{lesson.question}</h3>
        <div class="row" role="group" aria-labelledby="guess">{options.collect_view()}</div>
        {move || traces.with(|traces| (!traces.is_empty()).then(|| results(lesson, traces)))}
        <div aria-live="polite">{ending}</div>
    }
}

/// The moral is drawn only if this run bore the lesson's claim out.
#[component]
fn Verdict(lesson: &'static Lesson, outcome: usize, guess: Option<usize>) -> impl IntoView {
    let holds = outcome == lesson.claim;
    view! {
        <div id="verdict" class="verdict" data-claim-holds=holds.to_string()>
            <p><strong>{if guess == Some(outcome) { "You guessed it: " } else { "What happened: " }} {lesson.options[outcome]} "."</strong></p>
            <p>{if holds { lesson.moral } else { "That is not how it usually goes. A short stream can come out either way, and the figures above are what counts." }}</p>
        </div>
    }
}

fn results(lesson: &'static Lesson, traces: &[Trace]) -> impl IntoView + use<> {
    let arms = || lesson.arms.iter().zip(traces);
    let lines = arms()
        .map(|(arm, trace)| Line {
            label: arm.label.to_owned(),
            style: arm.style.to_owned(),
            points: trace.points.clone(),
        })
        .collect();
    let bars = arms().flat_map(|(arm, trace)| {
        lesson.readings.iter().filter_map(move |(key, name)| {
            let asked = if trace.asked > 0.0 {
                format!(", {} asked", crate::item::percent(trace.asked))
            } else {
                String::new()
            };
            Some(Bar::share(format!("{}: {name}{asked}", arm.label), *trace.metrics.get(*key)?, arm.style))
        })
    });
    let title = format!("Accuracy on the last {} items", lesson.items / WINDOW_SHARE);
    view! {
        <h3>{title.clone()}</h3>
        <LineChart lines marks=Vec::new() span=lesson.items title />
        <h3>{format!("Over all {} items", lesson.items)}</h3>
        <Bars bars=bars.collect() />
    }
}

/// Stops early, and quietly, if the visitor leaves the lesson.
async fn run(play: Play, lesson: &'static Lesson, traces: RwSignal<Vec<Trace>>) -> Result<(), Failure> {
    let stream = play
        .manifest
        .stream(lesson.data)
        .ok_or_else(|| FailureKind::Input.with("this copy of the site lacks its data."))?;
    for (place, arm) in lesson.arms.iter().enumerate() {
        if traces.is_disposed() {
            break;
        }
        super::start_session(play, stream, config(lesson, arm)?).await?;
        let mut trace = Trace::default();
        while trace.right.len() < lesson.items && !traces.is_disposed() {
            let events = engine::send(Slot::Lesson, vec![Command::STEP], false).await?.events;
            let report = events
                .into_iter()
                .find_map(|event| if let Event::Predicted(report) = event { Some(report) } else { None });
            trace.right.extend(
                report
                    .ok_or_else(engine::unexpected)?
                    .items
                    .iter()
                    .map(|item| item.label == Some(item.guess.class)),
            );
            let recent = &trace.right[trace.right.len().saturating_sub(lesson.items / WINDOW_SHARE)..];
            trace.points.push((
                trace.right.len(),
                recent.iter().filter(|right| **right).count() as f64 / recent.len() as f64,
            ));
            let scores = engine::summary(Slot::Lesson).await?.scores;
            (trace.metrics, trace.asked) = (scores.metrics, scores.asked);
            traces.try_update(|traces| {
                traces.truncate(place);
                traces.push(trace.clone());
            });
        }
    }
    Ok(())
}

fn config(lesson: &Lesson, arm: &Arm) -> Result<Config, Failure> {
    let mut config = Config::default();
    config.method = Some(arm.method.to_owned());
    config.settings = arm
        .settings
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.into()))
        .collect();
    config.shifts = vec![arm.shift.to_owned()];
    config.user = arm.user.parse().map_err(|why: String| FailureKind::Input.with(why))?;
    config.batch = Some(lesson.batch);
    config.limit = Some(lesson.items);
    config.source = false;
    Ok(config)
}
