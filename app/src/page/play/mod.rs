//! The visitor's run: its state, and what the visitor can do to it. The driver talks to the engine.

mod drawer;
mod driver;
mod record;
mod saved;
mod scores;
mod share;
mod view;

use driftwise_protocol::class::Open;
use driftwise_protocol::line::Failure;
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{BatchReport, Command, DeviceChoice, Manifest, Reply, Round, StreamInfo};
use js_sys::Uint8Array;
use leptos::prelude::*;

pub use view::{Loading, PlayView};

use crate::browser;
use record::Record;

const CONSENT_KEY: &str = "driftwise-comments-v1";

#[derive(Clone, PartialEq)]
pub enum Status {
    Loading,
    /// Comments wait until the visitor has read the warning.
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
    /// From the run stored under this set-up, if there is one.
    Stored,
    Afresh,
    /// From the last snapshot, after a fault.
    Recover,
}

#[derive(Clone, Copy)]
pub struct Play {
    pub manifest: &'static Manifest,
    pub status: RwSignal<Status>,
    pub device: RwSignal<DeviceChoice>,
    pub device_note: RwSignal<String>,
    record: RwSignal<Record>,
    setup: Memo<Setup>,
    latest: RwSignal<Option<BatchReport>>,
    /// The last finished question and when it was, while it can still be undone.
    undoable: RwSignal<Option<(Open, f64)>>,
    consent: RwSignal<Option<Consent>>,
    notice: RwSignal<Option<String>>,
    paused: RwSignal<bool>,
    steps_wanted: RwSignal<usize>,
    begin: RwSignal<Option<Begin>>,
    own_data: StoredValue<Option<Uint8Array>, LocalStorage>,
    /// A file of the visitor's. The next session goes on with what it has learned.
    brought_snapshot: StoredValue<Option<Uint8Array>, LocalStorage>,
}

impl Play {
    /// Opens the set-up in the address. The stream runs only while `visible`.
    pub fn start(manifest: &'static Manifest, visible: Signal<bool>) -> Self {
        let query = browser::query();
        let (setup, notice) = match Setup::from_query(manifest, &query) {
            Ok(setup) => (setup, None),
            Err(why) => (
                Setup::usual(manifest, manifest.opening()),
                Some(format!("The link could not be used: {why}. This is the usual stream.")),
            ),
        };
        // The device belongs to the visitor's computer, so it is read from a link but never put in one.
        let device = query.split('&').find_map(|pair| pair.strip_prefix("device=")?.parse().ok());
        let record = RwSignal::new(Record::new(setup));
        let play = Self {
            manifest,
            status: RwSignal::new(Status::Loading),
            device: RwSignal::new(device.unwrap_or(DeviceChoice::Auto)),
            device_note: RwSignal::default(),
            record,
            setup: Memo::new(move |_| record.with(|record| record.setup.clone())),
            latest: RwSignal::default(),
            undoable: RwSignal::default(),
            consent: RwSignal::new(
                browser::remembered(CONSENT_KEY)
                    .map(|choice| if choice == "shown" { Consent::Shown } else { Consent::Veiled }),
            ),
            notice: RwSignal::new(notice),
            paused: RwSignal::default(),
            steps_wanted: RwSignal::default(),
            begin: RwSignal::new(Some(Begin::Stored)),
            own_data: StoredValue::new_local(None),
            brought_snapshot: StoredValue::new_local(None),
        };
        Effect::new(move || browser::set_query(&play.setup.with(Setup::query)));
        wasm_bindgen_futures::spawn_local(driver::drive(play, visible));
        play
    }

    pub fn stream(self) -> &'static StreamInfo {
        self.setup.with(|setup| setup.stream(self.manifest))
    }

    /// Goes to another stream, and to the run that was left there if there is one.
    pub fn open(self, stream: &StreamInfo) {
        self.replace(Setup::usual(self.manifest, stream), Begin::Stored);
    }

    /// Streams the visitor's files through a stream's model.
    pub async fn open_own(self, stream: &StreamInfo, packed: Uint8Array) {
        self.own_data.set_value(Some(packed.clone()));
        self.replace(Setup::for_own_files(self.manifest, stream), Begin::Afresh);
        self.paused.set(false);
        if let Err(why) = saved::store_own_data(&packed).await {
            self.notice.set(Some(format!(
                "The browser would not keep your files ({why}), so a reload will lose them."
            )));
        }
    }

    pub fn consent(self, choice: Consent) {
        browser::remember(CONSENT_KEY, if choice == Consent::Shown { "shown" } else { "veiled" });
        self.consent.set(Some(choice));
    }

    fn replace(self, setup: Setup, begin: Begin) {
        self.record.set(Record::new(setup));
        self.latest.set(None);
        self.undoable.set(None);
        self.notice.set(None);
        self.brought_snapshot.set_value(None);
        self.restart(begin);
    }

    fn restart(self, begin: Begin) {
        self.status.set(Status::Loading);
        self.begin.set(Some(begin));
    }

    fn reset(self) {
        self.replace(self.setup.get_untracked(), Begin::Afresh);
    }

    /// Changes the set-up. The run goes on, unless the change is one that needs a new stream.
    fn change(self, edit: impl FnOnce(&mut Setup)) {
        let old = self.setup.get_untracked();
        let mut new = old.clone();
        edit(&mut new);
        let new = new.with_fitting_baseline(self.manifest);
        if (new.batch, new.seed) != (old.batch, old.seed)
            || !matches!(self.status.get_untracked(), Status::Live | Status::Finished)
        {
            return self.replace(new, Begin::Afresh);
        }
        let baseline = new.baseline(self.manifest);
        let commands = [
            (new.user != old.user).then_some(Command::SetUser { user: new.user }),
            (new.method != old.method).then(|| Command::SetMethod { method: new.method.clone() }),
            (new.shifts != old.shifts).then(|| Command::SetShifts { shifts: new.shifts.clone() }),
            (baseline != old.baseline(self.manifest))
                .then(|| Command::SetBaselines { baselines: vec![baseline] }),
        ];
        self.undoable.set(None);
        self.status.set(Status::Live);
        self.record.update(|record| {
            record.journal.extend(commands.into_iter().flatten());
            if new.method.name != old.method.name {
                (record.accuracies, record.alert) = (None, None);
            }
            record.setup = new;
        });
    }

    fn reply(self, reply: Reply) {
        if let Some(finished) = self.record.try_update(|record| record.reply(reply)).flatten() {
            self.undoable.set(Some((finished, browser::now())));
        }
    }

    /// Returns the question that an undo would put back at round 1.
    fn to_undo(self) -> Option<Open> {
        let halfway = self
            .record
            .with(|record| record.open.first().filter(|open| open.query.round == Round::Choose).cloned());
        halfway.or_else(|| self.undoable.get().map(|(open, _)| open))
    }

    fn undo(self) {
        if let Some(open) = untrack(|| self.to_undo()) {
            self.undoable.update(|last| drop(last.take_if(|(last, _)| last.query.id == open.query.id)));
            self.record.update(|record| record.reopen(open));
        }
    }

    pub fn has_session(self) -> bool {
        matches!(self.status.get(), Status::Live | Status::Finished)
    }
}
