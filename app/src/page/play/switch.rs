//! Going from one run to another. The run that is left is always kept.

use driftwise_protocol::StreamInfo;
use driftwise_protocol::collection::Origin;
use driftwise_protocol::setup::Setup;
use js_sys::Uint8Array;
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;

use super::record::{OwnFiles, Record};
use super::saved::{self, Entry, Handle};
use super::{Begin, Play, Status};
use crate::browser::Memory;
use crate::item::counted;
use crate::notice;

/// Names the run that this tab was last on.
const TAB_KEY: &str = "driftwise-run";

impl Play {
    /// Opens this tab's run or the latest one, of the link's set-up if there is a link.
    pub(super) fn arrive(self, link: Option<Result<Setup, String>>) {
        let (manifest, tabs_own) = (self.manifest, Memory::of_tab().get(TAB_KEY));
        // A stored set-up may be from before a setting was added.
        let as_linked = |entry: &Entry| Setup::from_query(manifest, &entry.setup.query());
        let fits = |entry: &Entry| {
            link.as_ref().map_or(as_linked(entry).is_ok(), |link| link.is_ok() && as_linked(entry) == *link)
        };
        let entries = untrack(saved::entries).into_iter().filter(fits);
        let found = entries.min_by_key(|entry| Some(&entry.handle.key) != tabs_own.as_ref());
        match (found, link) {
            (Some(entry), _) => self.resume(&entry),
            (None, Some(Ok(setup))) if setup.own => {
                notice::tell(
                    "That link was about someone's own files, which stay in their browser. This is the usual stream.",
                );
                self.open(setup.stream(manifest));
            }
            (None, Some(Ok(setup))) => self.start_new(setup),
            (None, link) => {
                if let Some(Err(why)) = link {
                    notice::tell(format!("The link could not be used: {why}. This is the usual stream."));
                }
                self.open(manifest.opening());
            }
        }
    }

    /// Goes to a stream, and to the run that was last played there if there is one.
    pub(super) fn open(self, stream: &StreamInfo) {
        let is_here = |entry: &Entry| entry.setup.data == stream.name && !entry.setup.own;
        match untrack(saved::entries).into_iter().find(is_here) {
            Some(entry) => self.resume(&entry),
            None => self.start_new(Setup::usual(self.manifest, stream)),
        }
    }

    pub(super) fn resume(self, entry: &Entry) {
        self.switch(entry.handle.clone(), Record::new(entry.setup.clone(), None), Begin::Saved);
    }

    /// A run on the visitor's files goes on with the same files.
    pub(super) fn start_new(self, setup: Setup) {
        let files = self.record.with_untracked(|record| record.files.clone()).filter(|_| setup.own);
        self.switch(Handle::new(), Record::new(setup, files), Begin::Start);
    }

    /// Goes to a set-up that can't keep what was learned: to its own earlier run, or to a new one.
    pub(super) fn branch(self, setup: Setup) {
        let is_same = |entry: &Entry| {
            !setup.own
                && (&entry.setup.method, &entry.setup.shifts) == (&setup.method, &setup.shifts)
                && entry.setup.can_become(&setup)
        };
        let earlier = untrack(saved::entries).into_iter().find(is_same);
        self.leave("This is another run.", || match &earlier {
            Some(entry) => self.resume(entry),
            None => self.start_new(setup),
        });
    }

    pub(super) fn reset(self) {
        self.leave("This run starts from the original model.", || self.start_new(self.setup.get_untracked()));
    }

    /// Goes to another run, and offers the way back to this one.
    pub(super) fn leave(self, news: &str, go: impl FnOnce()) {
        let left = self.keep();
        go();
        if let Some(entry) = left {
            let which = match entry.answers {
                0 => "The last one".to_owned(),
                answers => format!("The one with {}", counted(answers, "answer")),
            };
            let text = format!("{news} {which} is kept under Saved.");
            notice::offer_undo(text, move || self.resume(&entry));
        }
    }

    /// Streams the visitor's files through a stream's model.
    pub async fn open_own(self, stream: &StreamInfo, packed: Uint8Array, origins: Vec<Origin>) {
        let (key, stored) = saved::store_files(packed).await;
        let record =
            Record::new(Setup::for_own_files(self.manifest, stream), Some(OwnFiles { key, origins }));
        self.switch(Handle::new(), record, Begin::Start);
        if let Err(why) = stored {
            notice::tell(format!(
                "The browser would not keep your files ({why}), so a reload will lose them."
            ));
        }
    }

    pub(super) fn switch(self, handle: Handle, record: Record, begin: Begin) {
        // The driver has stored every change but the journal's latest.
        if self.record.with_untracked(|record| !record.journal.is_empty()) {
            self.keep();
        }
        Memory::of_tab().set(TAB_KEY, &handle.key);
        self.handle.set(handle);
        self.record.set(record);
        [self.snapshot, self.brought_snapshot].into_iter().for_each(|bytes| bytes.set_value(None));
        self.undo_points.update(Vec::clear);
        self.recent.set(Default::default());
        self.map.set(Vec::new());
        self.answered.set_value(None);
        self.effect.set(None);
        self.steps_wanted.set(0);
        self.status.set(Status::Loading);
        self.begin.set(Some(begin));
    }

    /// Stores the run in the background, if it has got as far as a snapshot.
    pub(super) fn keep(self) -> Option<Entry> {
        thread_local!(static HAS_WARNED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
        let (snapshot, record) = (self.snapshot.get_value()?, self.record.get_untracked());
        let entry = saved::claim(&self.handle.get_untracked(), &record);
        let key = entry.handle.key.clone();
        Memory::of_tab().set(TAB_KEY, &key);
        self.handle.set(entry.handle.clone());
        spawn_local(async move {
            let stored = saved::store(key, record, snapshot).await;
            if let (false, Err(why)) = (HAS_WARNED.replace(stored.is_err()), stored) {
                notice::tell(format!(
                    "The browser would not save this run ({why}). It goes on, but a reload will lose it. You can download it under Settings."
                ));
            }
        });
        Some(entry)
    }
}
