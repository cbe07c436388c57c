//! The visitor's run: its state, and what the visitor can do to it. The driver talks to the engine.

mod drawer;
mod driver;
mod effect;
mod map;
mod record;
mod runs;
mod saved;
mod scores;
mod share;
mod story;
mod strip;
mod switch;
mod view;

use std::collections::BTreeMap;

use driftwise_protocol::line::Failure;
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{Command, DeviceChoice, ItemReport, Manifest, MapPoint, Query, Reply, StreamInfo};
use js_sys::Uint8Array;
use leptos::prelude::*;

pub use runs::RunsView;
pub use saved::OWN;
pub use view::{Loading, PlayView};

use crate::browser::{self, Memory};
use crate::comparison::method_title;
use effect::Effect as AnswerEffect;
use record::Record;
use saved::Handle;

const CONSENT_KEY: &str = "driftwise-comments-v1";
/// So many answers in a row can be undone.
const MOST_UNDONE: usize = 5;

#[derive(Clone, PartialEq)]
pub enum Status {
    Loading,
    /// Comments, and any large download, wait until the visitor agrees.
    Warning,
    Live,
    Finished,
    Stopped(Failure),
}

/// What the visitor chose to see of comments that may be offensive.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Veiled,
    Shown,
}

/// How the driver should get a session.
#[derive(Clone, Copy, PartialEq)]
enum Begin {
    /// From the run that is stored under the handle.
    Saved,
    /// From the last snapshot, or afresh if there is none.
    Start,
    /// From the snapshot, with the same model and data.
    Rewind,
}

type Bytes = StoredValue<Option<Uint8Array>, LocalStorage>;

#[derive(Clone, Copy)]
pub struct Play {
    pub manifest: &'static Manifest,
    pub device: RwSignal<DeviceChoice>,
    pub device_note: RwSignal<String>,
    status: RwSignal<Status>,
    handle: RwSignal<Handle>,
    record: RwSignal<Record>,
    setup: Memo<Setup>,
    /// The record's journal starts from this.
    snapshot: Bytes,
    /// A file of the visitor's. The next session goes on with what it has learned.
    brought_snapshot: Bytes,
    /// The run as it was before each of the latest answers.
    undo_points: RwSignal<Vec<(Record, Option<Uint8Array>)>, LocalStorage>,
    /// The latest items by position.
    recent: RwSignal<BTreeMap<usize, ItemReport>>,
    map: RwSignal<Vec<MapPoint>>,
    /// The last answered question, until its effect is known.
    answered: StoredValue<Option<(Query, Reply, bool)>>,
    effect: RwSignal<Option<AnswerEffect>>,
    consent: RwSignal<Option<Consent>>,
    /// The large downloads that the visitor has agreed to, for a browser that remembers nothing.
    agreed: RwSignal<Vec<String>>,
    paused: RwSignal<bool>,
    steps_wanted: RwSignal<usize>,
    /// How many downloads are being made, and whether the engine has all of the record and nothing more.
    downloads: StoredValue<usize>,
    is_settled: StoredValue<bool>,
    begin: RwSignal<Option<Begin>>,
}

impl Play {
    /// Opens the run that the address stands for. The stream runs only while `visible`.
    pub fn start(manifest: &'static Manifest, visible: Signal<bool>) -> Self {
        let query = browser::query();
        // The device belongs to the visitor's computer, so it is read from a link but never put in one.
        let device = query.split('&').find_map(|pair| pair.strip_prefix("device=")?.parse().ok());
        let linked = Setup::from_query(manifest, &query);
        let first = linked.clone().unwrap_or_else(|_| Setup::usual(manifest, manifest.opening()));
        let record = RwSignal::new(Record::new(first, None));
        let consent = Memory::shared().get(CONSENT_KEY);
        let play = Self {
            manifest,
            device: RwSignal::new(device.unwrap_or(DeviceChoice::Auto)),
            device_note: RwSignal::default(),
            status: RwSignal::new(Status::Loading),
            handle: RwSignal::new(Handle::new()),
            record,
            setup: Memo::new(move |_| record.with(|record| record.setup.clone())),
            snapshot: StoredValue::new_local(None),
            brought_snapshot: StoredValue::new_local(None),
            undo_points: RwSignal::new_local(Vec::new()),
            recent: RwSignal::default(),
            map: RwSignal::default(),
            answered: StoredValue::default(),
            effect: RwSignal::default(),
            consent: RwSignal::new(
                consent.map(|choice| if choice == "shown" { Consent::Shown } else { Consent::Veiled }),
            ),
            agreed: RwSignal::default(),
            paused: RwSignal::default(),
            steps_wanted: RwSignal::default(),
            downloads: StoredValue::default(),
            is_settled: StoredValue::default(),
            begin: RwSignal::default(),
        };
        Effect::new(move || browser::set_query(&play.setup.with(Setup::query)));
        wasm_bindgen_futures::spawn_local(async move {
            saved::tidy().await;
            let is_plain = query.split('&').all(|pair| pair.is_empty() || pair.starts_with("device="));
            play.arrive((!is_plain).then_some(linked));
            driver::drive(play, visible).await
        });
        play
    }

    pub fn stream(self) -> &'static StreamInfo {
        self.setup.with(|setup| setup.stream(self.manifest))
    }

    fn consent(self, choice: Consent) {
        Memory::shared().set(CONSENT_KEY, if choice == Consent::Shown { "shown" } else { "veiled" });
        self.consent.set(Some(choice));
    }

    /// Returns whether a comment is blurred just now.
    fn veils(self, is_sensitive: bool) -> Signal<bool> {
        Signal::derive(move || {
            is_sensitive && self.stream().is_comments() && self.consent.get() != Some(Consent::Shown)
        })
    }

    fn restart(self) {
        self.status.set(Status::Loading);
        self.begin
            .update(|begin| *begin = begin.filter(|begin| *begin == Begin::Saved).or(Some(Begin::Start)));
    }

    /// Changes the set-up. A change that would cost what was learned goes to another run, and keeps this one.
    fn change(self, edit: impl FnOnce(&mut Setup)) {
        let old = self.setup.get_untracked();
        let mut new = old.clone();
        edit(&mut new);
        let new = new.with_fitting_baseline(self.manifest);
        if !old.can_become(&new) {
            return self.branch(new);
        }
        if self.snapshot.with_value(Option::is_none) && !untrack(|| self.has_session()) {
            let files = self.record.with_untracked(|record| record.files.clone());
            return self.switch(Handle::new(), Record::new(new, files), Begin::Start);
        }
        let baseline = new.baseline(self.manifest);
        self.record.update(|record| {
            let unsent = record.journal.len();
            // The computer takes over the open questions too.
            record.open.retain(|_| new.user == old.user);
            let commands = [
                (new.user != old.user).then_some(Command::SetUser { user: new.user }),
                (new.method != old.method).then(|| Command::SetMethod { method: new.method.clone() }),
                (new.shifts != old.shifts).then(|| Command::SetShifts { shifts: new.shifts.clone() }),
                (baseline != old.baseline(self.manifest))
                    .then(|| Command::SetBaselines { baselines: vec![baseline] }),
            ];
            record.journal.extend(commands.into_iter().flatten());
            let marks = [
                (new.baseline != old.baseline)
                    .then(|| format!("rival: {}", method_title(self.manifest, &new.baseline))),
                (new.method != old.method).then(|| "new settings".to_owned()),
                (new.user != old.user).then(|| drawer::user_title(new.user)),
            ];
            marks.into_iter().flatten().for_each(|mark| record.accuracy.mark(mark));
            record.setup = new;
            record.skip_if_shifted(unsent);
        });
        self.undo_points.update(Vec::clear);
        match self.status.get_untracked() {
            Status::Stopped(_) => self.restart(),
            Status::Finished => self.status.set(Status::Live),
            _ => {}
        }
    }

    fn reply(self, reply: Reply) {
        let before = (self.record.get_untracked(), self.snapshot.get_value());
        let Some(open) = self.record.try_update(|record| record.reply(reply)).flatten() else { return };
        self.undo_points.update(|points| {
            points.push(before);
            points.drain(..points.len().saturating_sub(MOST_UNDONE));
        });
        if reply != Reply::Skip {
            self.answered.set_value(Some((open.query, reply, open.sensitive)));
        }
    }

    /// Takes the whole run back to just before the last answer, since the model has already learned from it.
    fn undo(self) {
        let Some((record, snapshot)) = self.undo_points.try_update(Vec::pop).flatten() else { return };
        self.recent.update(|items| items.retain(|position, _| *position < record.accuracy.seen));
        self.record.set(record);
        self.snapshot.set_value(snapshot);
        self.answered.set_value(None);
        self.effect.set(None);
        self.begin.update(|begin| *begin = begin.or(Some(Begin::Rewind)));
    }

    fn has_session(self) -> bool {
        matches!(self.status.get(), Status::Live | Status::Finished)
    }
}
