//! The course: a primer, lessons that each settle a guess by a live experiment, a step in slow motion, and a summary.

mod course;
mod experiment;
mod lessons;
mod reading;
mod slow_motion;
mod stages;
mod trace;

use leptos::prelude::*;

pub use course::Course;

use experiment::LessonView;
use lessons::LESSONS;
use reading::{Papers, Primer};
use slow_motion::SlowMotion;

const SLOW_MOTION: &str = "slow-motion";
const PAPERS: &str = "papers";

/// Returns each page's name in the address, and its title. A lesson's place is its number.
fn pages() -> Vec<(String, String)> {
    let lessons = LESSONS
        .iter()
        .zip(1..)
        .map(|(lesson, number)| (format!("{number}"), format!("{number}. {}", lesson.title)));
    let page = |name: &str, title: &str| (name.to_owned(), title.to_owned());
    let last = [page(SLOW_MOTION, "One step in slow motion"), page(PAPERS, "The two papers, in short")];
    [page("start", "Start here")].into_iter().chain(lessons).chain(last).collect()
}

/// `route` is `learn`, or `learn/` and a page's name.
#[component]
pub fn LearnView(course: Course, route: Signal<String>) -> impl IntoView {
    let place = Memo::new(move |_| {
        route.with(|route| {
            pages().iter().position(|(name, _)| route.strip_prefix("learn/") == Some(name)).unwrap_or(0)
        })
    });
    Effect::new(move || {
        place.track();
        window().scroll_to_with_x_and_y(0.0, 0.0);
    });
    let links = pages().into_iter().enumerate().map(|(own, (name, title))| {
        let is_done = move || course.attempts.with(|attempts| attempts.get(&own).is_some_and(|attempt| attempt.outcome == Some(Ok(()))));
        view! {
            <li><a href=format!("#learn/{name}") aria-current=move || (place.get() == own).then_some("page")>{title} {move || is_done().then_some("\u{a0}✓")}</a></li>
        }
    });
    let content = move || match (place.get(), pages()[place.get()].0.as_str()) {
        (0, _) => view! { <Primer manifest=course.play.manifest /> }.into_any(),
        (_, SLOW_MOTION) => view! { <SlowMotion course /> }.into_any(),
        (_, PAPERS) => view! { <Papers /> }.into_any(),
        (number, _) => view! { <LessonView course number /> }.into_any(),
    };
    let next = move || {
        pages().into_iter().nth(place.get() + 1).map(|(name, title)| view! { <p class="next"><a href=format!("#learn/{name}")>"Next: " {title}</a></p> })
    };
    view! {
        <div class="course">
            <nav aria-label="Lessons"><ul>{links.collect_view()}</ul></nav>
            <article class="card">{content} {next}</article>
        </div>
    }
}
