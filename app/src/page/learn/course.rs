//! The lessons' experiments. One goes on when the student leaves its lesson, and the browser keeps its result.

use std::collections::BTreeMap;
use std::rc::Rc;

use driftwise_app::cache::FileCache;
use driftwise_protocol::line::{Failure, FailureKind, Request, Slot};
use driftwise_protocol::{Command, Config, Event, StreamInfo};
use futures::lock::Mutex;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use wasm_bindgen_futures::spawn_local;

use super::lessons::{Arm, LESSONS, Lesson};
use super::trace::Trace;
use crate::engine;
use crate::play::Play;

const CACHE: &str = "driftwise-lessons";
const FORMAT: u32 = 1;
const ITEMS_SHOWN: usize = 6;

thread_local! {
    /// The engine has one slot for lessons.
    static SLOT: Rc<Mutex<()>> = Rc::default();
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    format: u32,
    pub guess: usize,
    pub seed: u64,
    pub traces: Vec<Trace>,
    /// It is `None` while the experiment runs.
    pub outcome: Option<Result<(), String>>,
}

#[derive(Clone, Copy)]
pub struct Course {
    pub play: Play,
    /// They are kept by the lesson's number.
    pub attempts: RwSignal<BTreeMap<usize, Attempt>>,
}

fn key(number: usize) -> String {
    format!("lesson/{number}")
}

impl Course {
    pub fn start(play: Play) -> Self {
        let attempts = RwSignal::new(BTreeMap::new());
        spawn_local(async move {
            let Ok(cache) = FileCache::open(CACHE).await else { return };
            for (lesson, number) in LESSONS.iter().zip(1..) {
                let stored = cache
                    .get(&key(number))
                    .await
                    .and_then(|json| serde_json::from_slice::<Attempt>(&json.to_vec()).ok());
                if let Some(attempt) =
                    stored.filter(|own| own.format == FORMAT && own.traces.len() == lesson.arms.len())
                {
                    attempts.update(|attempts| _ = attempts.entry(number).or_insert(attempt));
                }
            }
        });
        Self { play, attempts }
    }

    pub fn attempt(self, number: usize, guess: usize, seed: u64) {
        let attempt = Attempt { format: FORMAT, guess, seed, traces: Vec::new(), outcome: None };
        self.attempts.update(|attempts| drop(attempts.insert(number, attempt)));
        spawn_local(async move {
            let outcome = in_turn(self.run(number, seed)).await.map_err(|failure| failure.message);
            let is_whole = outcome.is_ok();
            self.edit(number, |attempt| attempt.outcome = Some(outcome));
            if let (true, Ok(cache)) = (is_whole, FileCache::open(CACHE).await) {
                let json = self.attempts.with_untracked(|attempts| serde_json::to_vec(&attempts[&number]));
                let _ = cache.put(&key(number), &[json.unwrap_or_default().as_slice().into()]).await;
            }
        });
    }

    fn edit(self, number: usize, edit: impl FnOnce(&mut Attempt)) {
        self.attempts.update(|attempts| attempts.get_mut(&number).map_or((), edit));
    }

    pub fn stream(self, name: &str) -> Result<&'static StreamInfo, Failure> {
        self.play
            .manifest
            .stream(name)
            .ok_or_else(|| FailureKind::Input.with("this copy of the site lacks its data."))
    }

    /// Starts a session in the lessons' slot, in place of whichever was there.
    pub async fn start_session(self, stream: &str, config: Config) -> Result<(), Failure> {
        let (stream, config, device) =
            (Box::new(self.stream(stream)?.clone()), Box::new(config), self.play.device.get_untracked());
        let request = Request::Start {
            slot: Slot::Lesson,
            stream,
            own: false,
            carries: false,
            config,
            baselines: Vec::new(),
            device,
        };
        engine::call(request, &[]).await.map(drop)
    }

    async fn run(self, number: usize, seed: u64) -> Result<(), Failure> {
        let lesson = &LESSONS[number - 1];
        for (place, arm) in lesson.arms.iter().enumerate() {
            self.start_session(lesson.data, config(lesson, arm, seed)?).await?;
            let mut trace = Trace::default();
            while trace.outcomes.len() < lesson.items {
                let events = engine::send(Slot::Lesson, vec![Command::STEP], false).await?.events;
                let report = events
                    .into_iter()
                    .find_map(|event| if let Event::Predicted(report) = event { Some(report) } else { None });
                let items = report.ok_or_else(engine::unexpected)?.items;
                trace.outcomes.extend(items.iter().map(|item| (item.label.unwrap_or(0), item.guess.class)));
                trace.asked += items.iter().filter(|item| item.asked).count();
                // No lesson shows a comment, since it may be offensive.
                let shown = items.into_iter().rev().take(ITEMS_SHOWN).rev().filter_map(|item| item.input);
                trace.latest = shown.filter(|input| input.text().is_none()).collect();
                self.edit(number, |attempt| {
                    attempt.traces.truncate(place);
                    attempt.traces.push(trace.clone());
                });
            }
        }
        Ok(())
    }
}

/// Waits until the lessons' slot is free, and then does the work.
pub async fn in_turn<T>(work: impl Future<Output = T>) -> T {
    let slot = SLOT.with(Rc::clone);
    let _turn = slot.lock().await;
    work.await
}

fn config(lesson: &Lesson, arm: &Arm, seed: u64) -> Result<Config, Failure> {
    let mut config = Config::default();
    let settings = arm.settings.iter().flat_map(|words| words.split_whitespace());
    config.settings = settings
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.into()))
        .collect();
    config.user = arm.user.parse().map_err(|why: String| FailureKind::Input.with(why))?;
    (config.method, config.shifts) = (Some(arm.method.to_owned()), vec![arm.shift.to_owned()]);
    (config.batch, config.limit, config.seed, config.source) =
        (Some(lesson.batch), Some(lesson.items), seed, false);
    Ok(config)
}
