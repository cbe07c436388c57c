//! One real step of UiTTA or STAF, shown a stage at a time.

use driftwise_protocol::line::{Failure, FailureKind, Slot};
use driftwise_protocol::{Command, Config, Event, Reply};
use leptos::prelude::*;

use super::course::{Course, in_turn};
use super::lessons::CATALOGUE;
use super::stages::{self, Stage, Step};
use crate::engine;
use crate::play::Loading;

const BATCH: usize = 16;
/// Enough batches to open the gate and to give the memory some neighbours.
const LEAD_IN: usize = 4;
const MOST_BATCHES: usize = 40;

#[component]
pub fn SlowMotion(course: Course) -> impl IntoView {
    let (method, seed, place) = (RwSignal::new("uitta"), RwSignal::new(0), RwSignal::new(0));
    let step = LocalResource::new(move || {
        let (method, seed) = (method.get(), seed.get());
        async move { (method, seed, in_turn(record_step(course, method, seed)).await) }
    });
    let classes = course.stream(CATALOGUE).map_or(&[][..], |stream| &stream.classes);
    let current = move || {
        step.get().filter(|(of, under, _)| (*of, *under) == (method.get(), seed.get())).map(|(.., step)| step)
    };
    let stages = move || match current() {
        Some(Ok(step)) if method.get() == "staf" => stages::staf(&step, classes).unwrap_or_default(),
        Some(Ok(step)) => stages::uitta(&step, classes).unwrap_or_default(),
        _ => Vec::new(),
    };
    let count = Memo::new(move |_| stages().len());
    let tab = move |name: &'static str, title: &'static str| {
        let choose = move |_| {
            method.set(name);
            place.set(0);
        };
        view! { <button aria-pressed=move || (method.get() == name).to_string() on:click=choose>{title}</button> }
    };
    let shown = move || match (current(), stages().into_iter().nth(place.get())) {
        (Some(Err(failure)), _) => {
            view! { <p class="problem">"The step could not be run: " {failure.message}</p> }.into_any()
        }
        (_, Some(Stage { title, text, figure })) => view! {
            <h3>{format!("{} of {}. {title}", place.get() + 1, count.get())}</h3>
            <p>{text}</p>
            <div class="figure">{figure}</div>
        }
        .into_any(),
        _ => view! { <Loading /> }.into_any(),
    };
    let another = move |_| {
        seed.update(|seed| *seed += 1);
        place.set(0);
    };
    view! {
        <h2>"One step in slow motion"</h2>
        <p>"The model has just taken this step, on foggy images of clothes. Every number below is from it."</p>
        <div class="row" role="group" aria-label="Method">{tab("uitta", "UiTTA")} {tab("staf", "STAF")}</div>
        <div id="stage" class="slide" aria-live="polite">{shown}</div>
        <div class="row">
            <button disabled=move || place.get() == 0 on:click=move |_| place.update(|place| *place -= 1)>"Back"</button>
            <button class="primary" disabled=move || { place.get() + 1 >= count.get() } on:click=move |_| place.update(|place| *place += 1)>"Next"</button>
            <button class="quiet" on:click=another>"Another step"</button>
        </div>
    }
}

/// Runs until a step shows the whole method: for UiTTA, one in which round 2 found the class.
async fn record_step(course: Course, method: &str, seed: u64) -> Result<Step, Failure> {
    let mut config = Config::default();
    config.method = Some(method.to_owned());
    config.shifts = vec!["fog:5".to_owned()];
    (config.batch, config.limit, config.seed, config.source) =
        (Some(BATCH), Some(BATCH * MOST_BATCHES), seed, false);
    course.start_session(CATALOGUE, config).await?;

    let mut step = Step::default();
    for batch in 0..MOST_BATCHES {
        let commands = vec![Command::STEP];
        step.answers.clear();
        for event in engine::send(Slot::Lesson, commands, false).await?.events {
            match event {
                Event::Predicted(report) => {
                    step.inputs.extend(
                        (report.position..).zip(report.items.iter().filter_map(|item| item.input.clone())),
                    );
                    step.report = Some(report);
                }
                Event::Asked(question) => step.answers.push((question, Reply::Skip, None)),
                Event::Answered { query, reply, target, .. } => {
                    step.answers
                        .iter_mut()
                        .filter(|answer| answer.0.id == query)
                        .for_each(|answer| (answer.1, answer.2) = (reply, target));
                }
                Event::Updated(update) => step.update = update,
                _ => {}
            }
        }
        if batch >= LEAD_IN && (method == "staf" || stages::picked(&step).is_some()) {
            return Ok(step);
        }
    }
    Err(FailureKind::Input.with("no step needed round 2. Try another step."))
}
