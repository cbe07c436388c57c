//! Runs kept in the browser. Each has a key of its own, so no run can take another's place.

mod format;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use driftwise_app::cache::FileCache;
use driftwise_protocol::setup::Setup;
use futures::lock::Mutex;
use js_sys::Uint8Array;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::browser::{self, Memory};

const RUNS: &str = "driftwise-runs";
/// The visitor's packed files are in this cache. Those of runs have names that start so.
pub const OWN: &str = "driftwise-own";
const RUN_FILES: &str = "run-files/";
/// Of the runs that nobody has answered in, only so many are kept.
const MOST_UNANSWERED: usize = 12;

thread_local! {
    /// The lock keeps a run from being read while it is written. It guards the runs that the browser refused to keep.
    static UNSAVED: Rc<Mutex<BTreeMap<String, (Record, Uint8Array)>>> = Rc::default();
    static UNSAVED_FILES: RefCell<BTreeMap<String, Uint8Array>> = RefCell::default();
    static CHANGES: ArcTrigger = ArcTrigger::new();
}

/// Where a run is stored, and what this tab last saw there.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Handle {
    pub key: String,
    /// Every write makes a new one. If the stored one differs, another tab has written.
    stamp: String,
}

/// A run's line in the list. It is apart from the run, so that the list needs no run to be read.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub handle: Handle,
    pub setup: Setup,
    pub answers: usize,
    pub seen: usize,
    /// It is near 0 for a run from before the list.
    pub saved_at: f64,
    files: Option<String>,
    /// A deleted run stays for a while, so that this can be undone.
    is_deleted: bool,
}

impl Handle {
    pub fn new() -> Self {
        Self { key: format!("run/{}", browser::unique_word()), stamp: String::new() }
    }
}

fn entry_prefix() -> String {
    format!("driftwise-run {}", browser::site())
}

impl Entry {
    pub fn new(handle: Handle, record: &Record) -> Self {
        Self {
            handle,
            setup: record.setup.clone(),
            answers: record.given.len(),
            seen: record.accuracy.seen,
            saved_at: js_sys::Date::now(),
            files: record.files.as_ref().map(|files| files.key.clone()),
            is_deleted: false,
        }
    }

    fn read(key: &str) -> Option<Self> {
        serde_json::from_str(&Memory::shared().get(&(entry_prefix() + key))?).ok()
    }

    fn write(&self) {
        Memory::shared()
            .set(&(entry_prefix() + &self.handle.key), &serde_json::to_string(self).unwrap_or_default());
        CHANGES.with(ArcTrigger::notify);
    }

    fn remove(&self) {
        Memory::shared().remove(&(entry_prefix() + &self.handle.key));
        CHANGES.with(ArcTrigger::notify);
    }

    pub fn set_deleted(&self, is_deleted: bool) {
        Self::read(&self.handle.key).into_iter().for_each(|entry| Self { is_deleted, ..entry }.write());
    }
}

fn all_entries() -> Vec<Entry> {
    let (prefix, keys) = (entry_prefix(), Memory::shared().keys());
    // Another site may lie in a folder of this one.
    let own = keys.iter().filter_map(|key| key.strip_prefix(&prefix)).filter(|key| is_run(key));
    let mut entries: Vec<_> = own.filter_map(Entry::read).collect();
    entries.sort_by(|a, b| b.saved_at.total_cmp(&a.saved_at));
    entries
}

/// Formats 1 and 2 stored a run under its link's query.
fn is_run(key: &str) -> bool {
    key.starts_with("run/") || key.starts_with("run?")
}

/// Returns the runs, the latest first. A view that calls it follows their changes.
pub fn entries() -> Vec<Entry> {
    CHANGES.with(ArcTrigger::track);
    all_entries().into_iter().filter(|entry| !entry.is_deleted).collect()
}

/// Takes the run's place for the next write. If another tab has written there, the run moves to a new place.
pub fn claim(handle: &Handle, record: &Record) -> Entry {
    let is_taken = Entry::read(&handle.key).is_some_and(|stored| stored.handle != *handle);
    let key = if is_taken { Handle::new().key } else { handle.key.clone() };
    let entry = Entry::new(Handle { key, stamp: browser::unique_word() }, record);
    entry.write();
    entry
}

/// A run that the browser refuses stays in memory, so that the visitor can still come back to it.
pub async fn store(key: String, record: Record, snapshot: Uint8Array) -> Result<(), String> {
    let unsaved = UNSAVED.with(Rc::clone);
    let mut unsaved = unsaved.lock().await;
    let stored =
        async { FileCache::open(RUNS).await?.put(&key, &format::encode(&record, &snapshot)).await }.await;
    unsaved.remove(&key);
    unsaved.extend(stored.is_err().then_some((key, (record, snapshot))));
    stored
}

pub async fn load(handle: &Handle) -> Result<(Handle, Record, Uint8Array), String> {
    let unsaved = UNSAVED.with(Rc::clone);
    let unsaved = unsaved.lock().await;
    let handle = Entry::read(&handle.key).map_or_else(|| handle.clone(), |entry| entry.handle);
    let (record, snapshot) = match unsaved.get(&handle.key) {
        Some(run) => run.clone(),
        None => format::decode(
            &FileCache::open(RUNS).await?.get(&handle.key).await.ok_or("the browser has not kept it")?,
        )?,
    };
    Ok((handle, record, snapshot))
}

/// Returns the name that the files are stored under, and whether the browser kept them.
pub async fn store_files(packed: Uint8Array) -> (String, Result<(), String>) {
    let key = format!("{RUN_FILES}{}", browser::unique_word());
    let stored = async { FileCache::open(OWN).await?.put(&key, std::slice::from_ref(&packed)).await }.await;
    UNSAVED_FILES.with_borrow_mut(|unsaved| unsaved.extend(stored.is_err().then(|| (key.clone(), packed))));
    (key, stored)
}

pub async fn load_files(key: &str) -> Option<Uint8Array> {
    match UNSAVED_FILES.with_borrow(|unsaved| unsaved.get(key).cloned()) {
        None => FileCache::open(OWN).await.ok()?.get(key).await,
        in_memory => in_memory,
    }
}

/// Makes the list match what is stored, and removes the deleted runs and the oldest that have no answers.
pub async fn tidy() {
    let unsaved = UNSAVED.with(Rc::clone);
    let (unsaved, site, runs) = (unsaved.lock().await, browser::site(), FileCache::open(RUNS).await);
    let addresses = match &runs {
        Ok(runs) => runs.addresses().await,
        Err(_) => Vec::new(),
    };
    let keys = addresses.iter().filter_map(|address| address.strip_prefix(&site));
    let is_lost = |key: &String| !unsaved.contains_key(key) && keys.clone().all(|stored| stored != key);
    all_entries().into_iter().filter(|entry| is_lost(&entry.handle.key)).for_each(|entry| entry.remove());
    let (Ok(runs), Ok(own)) = (runs, FileCache::open(OWN).await) else { return };
    for (order, key) in keys.filter(|key| is_run(key) && Entry::read(key).is_none()).enumerate() {
        if let Some(Ok((record, _))) = runs.get(key).await.map(|bytes| format::decode(&bytes)) {
            let handle = Handle { key: key.to_owned(), stamp: String::new() };
            Entry { saved_at: order as f64, ..Entry::new(handle, &record) }.write();
        }
    }
    let mut unanswered = 0;
    let (gone, kept): (Vec<_>, Vec<_>) = all_entries().into_iter().partition(|entry| {
        let is_spare = entry.answers == 0 && entry.files.is_none() && !entry.is_deleted;
        unanswered += usize::from(is_spare);
        entry.is_deleted || is_spare && unanswered > MOST_UNANSWERED
    });
    for entry in &gone {
        runs.remove(&entry.handle.key).await;
        entry.remove();
    }
    if gone.iter().any(|entry| entry.is_deleted) {
        let is_spare = |key: &&str| {
            let is_used = kept.iter().any(|entry| entry.files.as_deref() == Some(key));
            !is_used && (key.starts_with(RUN_FILES) || *key == format::FORMER_FILES)
        };
        for key in
            own.addresses().await.iter().filter_map(|address| address.strip_prefix(&site)).filter(is_spare)
        {
            own.remove(key).await;
        }
    }
}
