//! The visitor's own items: their state, and the loop that keeps the predictions in step with the labels.

mod intake;
mod job;
mod table;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use driftwise_protocol::collection::{Labelling, Sorted};
use driftwise_protocol::line::{Failure, FailureKind, Request, Response};
use driftwise_protocol::{Guess, Input, StreamInfo};
use js_sys::Uint8Array;
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;

pub use view::{JobList, OwnView};

use crate::play::Play;
use crate::{browser, engine, notice};
use job::{Job, Label};

const POLL_MS: i32 = 15;

/// What the engine has made of the open job so far.
#[derive(Default)]
struct Progress {
    /// Each item that is read, with the frozen model's guess.
    items: Vec<(Input, Guess)>,
    predictions: Vec<(Guess, f32)>,
    /// What those predictions were made under.
    labelling: Labelling,
}

/// What an undo puts back.
struct Before {
    classes: Vec<String>,
    labels: Vec<Label>,
    asked: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Own {
    play: Play,
    /// The latest comes first.
    jobs: RwSignal<Vec<Job>>,
    open: RwSignal<Option<String>>,
    job: Memo<Option<Job>>,
    /// Counts the openings, so that a response about an earlier one is passed over.
    opening: StoredValue<usize>,
    /// The ids of the jobs that have changed since they were stored.
    unsaved: StoredValue<BTreeSet<String>>,
    /// The files that the browser refused to keep, by name.
    unkept: StoredValue<BTreeMap<String, Uint8Array>, LocalStorage>,
    progress: RwSignal<Progress>,
    failure: RwSignal<Option<String>>,
    asked: RwSignal<Option<usize>>,
    skipped: StoredValue<BTreeSet<usize>>,
    history: RwSignal<Vec<Before>>,
}

impl Own {
    pub fn start(play: Play, visible: Signal<bool>) -> Self {
        let (jobs, open): (RwSignal<Vec<Job>>, RwSignal<Option<String>>) = Default::default();
        let job = Memo::new(move |_| {
            jobs.with(|jobs| {
                jobs.iter().find(|job| Some(&job.id) == open.get().as_ref() && !job.is_deleted).cloned()
            })
        });
        let (opening, unsaved, progress, failure, asked, skipped, history) = Default::default();
        let unkept = StoredValue::new_local(BTreeMap::new());
        let own = Self {
            play,
            jobs,
            open,
            job,
            opening,
            unsaved,
            unkept,
            progress,
            failure,
            asked,
            skipped,
            history,
        };
        spawn_local(async move {
            let stored = Job::tidy().await;
            jobs.update(|jobs| jobs.extend(stored));
            if open.get_untracked().is_none() {
                own.show(jobs.with_untracked(|jobs| jobs.first().map(|job| job.id.clone())));
            }
            loop {
                own.save().await;
                browser::sleep(POLL_MS).await;
            }
        });
        spawn_local(async move {
            loop {
                if visible.get_untracked() && failure.with_untracked(Option::is_none) {
                    own.work().await;
                }
                browser::sleep(POLL_MS).await;
            }
        });
        own
    }

    pub fn job_ids(self) -> Vec<String> {
        self.jobs.with_untracked(|jobs| {
            jobs.iter().filter(|job| !job.is_deleted).map(|job| job.id.clone()).collect()
        })
    }

    pub fn set_deleted(self, id: &str, is_deleted: bool) {
        self.edit(id, |job| job.is_deleted = is_deleted);
    }

    /// Removes the deleted jobs for good.
    pub async fn tidy(self) {
        Job::tidy().await;
        self.jobs.update(|jobs| jobs.retain(|job| !job.is_deleted));
    }

    fn stream(self, job: &Job) -> Option<&'static StreamInfo> {
        self.play.manifest.stream(&job.stream)
    }

    fn add(self, job: Job) {
        let id = job.id.clone();
        self.jobs.update(|jobs| jobs.insert(0, job));
        self.edit(&id, |_| ());
        self.show(Some(id));
    }

    fn show(self, id: Option<String>) {
        self.open.set(id);
        self.asked.set(None);
        self.skipped.set_value(BTreeSet::new());
        self.history.set(Vec::new());
        self.read_again();
    }

    fn read_again(self) {
        self.opening.update_value(|count| *count += 1);
        self.progress.set(Progress::default());
        self.failure.set(None);
    }

    fn edit(self, id: &str, edit: impl FnOnce(&mut Job)) {
        self.jobs.update(|jobs| jobs.iter_mut().find(|job| job.id == id).map_or((), edit));
        self.unsaved.update_value(|unsaved| _ = unsaved.insert(id.to_owned()));
    }

    /// Changes the open job in a way that can be undone.
    fn change(self, edit: impl FnOnce(&mut Job)) {
        let Some(job) = self.job.get_untracked() else { return };
        self.edit(&job.id, edit);
        let before = Before { classes: job.classes, labels: job.labels, asked: self.asked.get_untracked() };
        self.history.update(|history| history.push(before));
    }

    fn label(self, item: usize, class: String) {
        self.change(|job| job.label(item, class));
        self.asked.update(|asked| *asked = asked.filter(|asked| *asked != item));
    }

    fn undo(self) {
        let Some((Before { classes, labels, asked }, id)) =
            self.history.try_update(Vec::pop).flatten().zip(self.open.get_untracked())
        else {
            return;
        };
        self.edit(&id, |job| (job.classes, job.labels) = (classes, labels));
        self.asked.set(asked);
    }

    fn skip(self) {
        self.skipped.update_value(|skipped| skipped.extend(self.asked.get_untracked()));
        self.asked.set(None);
    }

    /// Whether every item has a prediction that has taken in every label.
    fn is_done(self) -> bool {
        let is_level = |job: &Job| {
            self.progress
                .with(|progress| progress.items.len() == job.count() && progress.labelling == job.labelling())
        };
        self.job.with(|job| job.as_ref().is_some_and(is_level))
    }

    async fn files_of(self, key: &str) -> Result<Uint8Array, Failure> {
        let found = match self.unkept.with_value(|unkept| unkept.get(key).cloned()) {
            None => job::load_files(key).await,
            in_memory => in_memory,
        };
        found.ok_or_else(|| FailureKind::Input.with("the browser has not kept these files; drop them again"))
    }

    async fn save(self) {
        let Some(id) = self.unsaved.try_update_value(BTreeSet::pop_first).flatten() else { return };
        let Some(job) = self.jobs.with_untracked(|jobs| jobs.iter().find(|job| job.id == id).cloned()) else {
            return;
        };
        match job.store().await {
            Ok(stored) => {
                self.jobs.update(|jobs| {
                    jobs.iter_mut().filter(|job| job.id == id).for_each(|job| job.follow(&stored))
                });
                self.open.maybe_update(|open| {
                    open.as_ref() == Some(&id) && open.replace(stored.id.clone()).as_ref() != Some(&stored.id)
                });
                if self.unsaved.try_update_value(|unsaved| unsaved.remove(&id)) == Some(true) {
                    self.edit(&stored.id, |_| ());
                }
            }
            Err(why) => notice::tell(format!(
                "The browser would not save your labels ({why}), so download the table before you leave."
            )),
        }
    }

    /// Has the engine read on or fit again if that is due, and else chooses the next question.
    async fn work(self) {
        if untrack(|| self.is_done()) {
            return self.ask();
        }
        let (Some(job), opening) = (self.job.get_untracked(), self.opening.get_value()) else { return };
        let (known, labelling) =
            (self.progress.with_untracked(|progress| progress.items.len()), job.labelling());
        let outcome = self.sort(job, labelling.clone(), known).await;
        match outcome {
            _ if opening != self.opening.get_value() => {}
            Ok(Sorted { new, predictions }) => {
                self.progress.update(|progress| {
                    progress.items.extend(new);
                    (progress.predictions, progress.labelling) = (predictions, labelling);
                });
                self.ask();
            }
            // The engine was restarted, and has forgotten what it read.
            Err(Failure { kind: FailureKind::Crash, .. }) if known > 0 => self.read_again(),
            Err(failure) => self.failure.set(Some(failure.message)),
        }
    }

    async fn sort(self, job: Job, labelling: Labelling, known: usize) -> Result<Sorted, Failure> {
        let stream = self
            .stream(&job)
            .ok_or_else(|| FailureKind::Input.with("this copy of the site lacks the model"))?;
        let mut files = Vec::new();
        if let (Some(key), 0) = (&job.files, known) {
            files.push(self.files_of(key).await?);
        }
        let (stream, device) = (Box::new(stream.clone()), self.play.device.get_untracked());
        match engine::call(Request::Sort { stream, device, typed: job.typed, labelling, known }, &files)
            .await?
        {
            (Response::Sorted(sorted), _) => Ok(sorted),
            _ => Err(engine::unexpected()),
        }
    }

    /// Asks about the closest call that has no label.
    fn ask(self) {
        if self.asked.get_untracked().is_some() {
            return;
        }
        let closest = self.job.with_untracked(|job| {
            let (job, progress, skipped) =
                (job.as_ref()?, self.progress.read_untracked(), self.skipped.read_value());
            let labelled = job.labelled();
            // Ties are broken out of order, since files often come class by class.
            let rank = |item: usize| (progress.predictions[item].1, (item as u32).wrapping_mul(0x9e37_79b9));
            let free = (0..progress.predictions.len())
                .filter(|item| !labelled.contains_key(item) && !skipped.contains(item));
            free.min_by(|a, b| rank(*a).partial_cmp(&rank(*b)).unwrap_or(std::cmp::Ordering::Equal))
                .filter(|_| progress.labelling == job.labelling())
        });
        if closest.is_some() {
            self.asked.set(closest);
        }
    }
}
