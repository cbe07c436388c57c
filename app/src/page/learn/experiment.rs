//! A lesson: its explanation, a guess to make, and a verdict that is worked out from the chart's own lines.

use leptos::prelude::*;

use super::course::{Attempt, Course};
use super::lessons::{LESSONS, Lesson};
use super::trace::{Score, Trace};
use crate::chart::{Line, LineChart};
use crate::comparison::GapLine;
use crate::diagram::ModelDiagram;
use crate::item::{Thumbnail, percent};
use crate::play::Loading;

#[component]
pub fn Terms(terms: &'static [(&'static str, &'static str)]) -> impl IntoView {
    let entry = |(term, meaning): &(&'static str, &'static str)| view! { <div><dt>{*term}</dt><dd>{*meaning}</dd></div> };
    (!terms.is_empty()).then(|| view! { <dl class="terms">{terms.iter().map(entry).collect_view()}</dl> })
}

#[component]
pub fn LessonView(course: Course, number: usize) -> impl IntoView {
    let lesson = &LESSONS[number - 1];
    let attempt = move || course.attempts.with(|attempts| attempts.get(&number).cloned());
    let guess = Memo::new(move |_| course.attempts.with(|attempts| Some(attempts.get(&number)?.guess)));
    let options = lesson.options.iter().enumerate().map(|(place, option)| {
        view! {
            <button aria-pressed=move || (guess.get() == Some(place)).to_string() disabled=move || guess.get().is_some() on:click=move |_| course.attempt(number, place, 0)>
                {*option}
            </button>
        }
    });
    let ending = move || {
        match attempt() {
        None => view! { <p class="muted">"Your guess starts the experiment. It runs here, on the real model."</p> }.into_any(),
        Some(Attempt { outcome: None, traces, .. }) if traces.is_empty() => view! { <Loading /> }.into_any(),
        Some(Attempt { outcome: None, .. }) => view! { <p class="muted">"Running…"</p> }.into_any(),
        Some(Attempt { outcome: Some(Err(why)), guess, seed, .. }) => view! {
            <p class="problem">"The experiment stopped: " {why}</p>
            <button on:click=move |_| course.attempt(number, guess, seed)>"Run it again"</button>
        }
        .into_any(),
        Some(Attempt { traces, guess, seed, .. }) => view! {
            {verdict(lesson, &traces, guess)}
            <button on:click=move |_| course.attempt(number, guess, seed + 1)>"Run it on other items"</button>
        }
        .into_any(),
    }
    };
    view! {
        <h2>{lesson.title}</h2>
        {lesson.introduction.iter().map(|paragraph| view! { <p>{*paragraph}</p> }).collect_view()}
        {(!lesson.parts.is_empty()).then(|| view! { <ModelDiagram manifest=course.play.manifest lit=lesson.parts /> })}
        <Terms terms=lesson.terms />
        <h3 id="guess">{lesson.question}</h3>
        <div class="row" role="group" aria-labelledby="guess">{options.collect_view()}</div>
        {move || attempt().filter(|attempt| !attempt.traces.is_empty()).map(|attempt| results(course, lesson, attempt.traces))}
        <div aria-live="polite">{ending}</div>
    }
}

/// The moral is drawn only if this run bore the lesson's claim out.
fn verdict(lesson: &'static Lesson, traces: &[Trace], guess: usize) -> impl IntoView + use<> {
    let gaps: Vec<_> = lesson
        .findings
        .iter()
        .map(|found| found.score.gap(&traces[found.arms[0]], &traces[found.arms[1]]))
        .collect();
    let outcome = (lesson.outcome)(&gaps.iter().map(|gap| 100.0 * gap.size).collect::<Vec<_>>());
    let findings = lesson
        .findings
        .iter()
        .zip(gaps)
        .map(|(found, gap)| view! { <GapLine text=found.text.to_owned() gap=Some(gap) /> });
    let holds = outcome == lesson.claim;
    view! {
        <div id="verdict" class="verdict" data-claim-holds=holds.to_string()>
            <p><strong>{if guess == outcome { "You guessed it: " } else { "What happened: " }} {lesson.options[outcome]} "."</strong></p>
            <ul class="gaps">{findings.collect_view()}</ul>
            <p>{if holds { lesson.moral } else { "That is not how it usually goes. A short stream can come out either way, and the figures above are what counts." }}</p>
        </div>
    }
}

fn results(course: Course, lesson: &'static Lesson, traces: Vec<Trace>) -> impl IntoView {
    let lines = lesson.arms.iter().zip(&traces).flat_map(|(arm, trace)| {
        lesson.scores.iter().map(|score| {
            let (name, style) = if *score == Score::Balanced { (", balanced", " dashed") } else { ("", "") };
            Line {
                label: format!("{}{name}", arm.label),
                style: format!("{}{style}", arm.style),
                points: score.line(trace, lesson.batch),
            }
        })
    });
    let lines = lines.collect();
    let title = format!(
        "The {} so far",
        lesson.scores.iter().map(|score| score.name()).collect::<Vec<_>>().join(" and the ")
    );
    let classes = course.stream(lesson.data).map_or(&[][..], |stream| &stream.classes);
    let rows = lesson.arms.iter().zip(traces).filter(|(_, trace)| !trace.latest.is_empty()).map(|(arm, Trace { outcomes, asked, latest })| {
        let asked = (asked > 0).then(|| format!(", {} asked", percent(asked as f64 / outcomes.len() as f64)));
        let items = outcomes[outcomes.len().saturating_sub(latest.len())..].iter().zip(latest).map(|((label, guess), input)| {
            let (style, sign) = if label == guess { ("called right", "✓ ") } else { ("called wrong", "✗ ") };
            view! { <li><Thumbnail input label=classes.get(*label).cloned().unwrap_or_default() /> <span class=style>{sign} {classes.get(*guess).cloned()}</span></li> }
        });
        view! { <div class="arm"><h4>{arm.label} <span class="muted">{asked}</span></h4> <ul>{items.collect_view()}</ul></div> }
    });
    let rows: Vec<_> = rows.collect();
    view! {
        <h3>{title.clone()}</h3>
        <LineChart lines marks=Vec::new() span=lesson.items title />
        {(!rows.is_empty()).then(|| view! { <h3>"The last items, and what each run called them"</h3> <div class="arms">{rows}</div> })}
    }
}
