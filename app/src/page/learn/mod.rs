//! Lessons: a guess to make, then a live experiment that settles it.

mod experiment;
mod lessons;
mod slow_motion;
mod stages;

use driftwise_protocol::line::{Failure, Request, Slot};
use driftwise_protocol::{Config, StreamInfo};
use leptos::prelude::*;

use crate::engine;
use crate::play::Play;
use experiment::LessonView;
use lessons::LESSONS;
use slow_motion::SlowMotion;

const SLOW_MOTION: &str = "slow-motion";

/// `route` is `learn`, `learn/3` or `learn/slow-motion`.
#[component]
pub fn LearnView(play: Play, route: Signal<String>) -> impl IntoView {
    let page = Memo::new(move |_| route.with(|route| route.strip_prefix("learn/").unwrap_or("1").to_owned()));
    let entries = LESSONS
        .iter()
        .zip(1..)
        .map(|(lesson, number)| (number.to_string(), format!("{number}. {}", lesson.title)));
    let links = entries.chain([(SLOW_MOTION.to_owned(), "One step in slow motion".to_owned())]).map(|(name, title)| {
        view! { <li><a href=format!("#learn/{name}") aria-current=move || (page.get() == name).then_some("page")>{title}</a></li> }
    });
    let content = move || match page.get() {
        name if name == SLOW_MOTION => view! { <SlowMotion play /> }.into_any(),
        number => {
            let number = number.parse().unwrap_or(1).clamp(1, LESSONS.len());
            let next = if number < LESSONS.len() { (number + 1).to_string() } else { SLOW_MOTION.to_owned() };
            view! { <LessonView play lesson=&LESSONS[number - 1] next /> }.into_any()
        }
    };
    view! {
        <div class="course">
            <nav aria-label="Lessons"><ul>{links.collect_view()}</ul></nav>
            <article class="card">{content}</article>
        </div>
    }
}

/// Starts a session in the lessons' slot, in place of whichever was there.
async fn start_session(play: Play, stream: &StreamInfo, config: Config) -> Result<(), Failure> {
    let (stream, config, device) = (Box::new(stream.clone()), Box::new(config), play.device.get_untracked());
    engine::call(
        Request::Start {
            slot: Slot::Lesson,
            stream,
            own: false,
            carries: false,
            config,
            baselines: Vec::new(),
            device,
        },
        &[],
    )
    .await
    .map(drop)
}
