//! The loop that paces the stream, passes on the visitor's commands, and keeps the run saved.

use driftwise_protocol::line::{Failure, FailureKind, Request, Response, Slot};
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{Command, Event, MethodChoice, User};
use js_sys::Uint8Array;
use leptos::prelude::*;

use super::{Begin, Play, Status, saved};
use crate::browser::{self, now};
use crate::engine::{self, Sent};

const POLL_MS: i32 = 25;
/// The stream never runs faster than a person can follow.
const BATCH_MS: f64 = 450.0;
/// How long the latest answer is held back from learning, so that it can be undone.
const UNDO_MS: f64 = 4000.0;
/// Between answers, a reload loses at most this much of the stream.
const SAVE_MS: f64 = 3000.0;
/// One on show and one ready. More would be about a model that has since moved on.
const OPEN_QUESTIONS: usize = 2;

struct Driver {
    play: Play,
    snapshot: Option<Uint8Array>,
    /// The query that this run is stored under.
    stored_as: Option<String>,
    storage_failed: bool,
    /// Whether the engine has an answer that it was told not to learn from yet.
    holding: bool,
    last_batch: f64,
    last_save: f64,
}

pub async fn drive(play: Play, visible: Signal<bool>) {
    let mut driver = Driver {
        play,
        snapshot: None,
        stored_as: None,
        storage_failed: false,
        holding: false,
        last_batch: f64::MIN,
        last_save: 0.0,
    };
    loop {
        let is_comments = untrack(|| play.stream()).is_comments();
        let outcome = match play.begin.get_untracked() {
            Some(_) if is_comments && play.consent.get_untracked().is_none() => {
                play.status
                    .maybe_update(|status| std::mem::replace(status, Status::Warning) != Status::Warning);
                Ok(())
            }
            Some(begin) => driver.begin(begin).await,
            None if untrack(|| play.has_session()) => {
                driver.turn(visible.get_untracked() && !document().hidden()).await
            }
            None => Ok(()),
        };
        if let Err(failure) = outcome
            && !driver.is_superseded()
        {
            play.status.set(Status::Stopped(failure));
            driver.store().await;
        }
        browser::sleep(POLL_MS).await;
    }
}

impl Driver {
    /// Whether the visitor asked for another run while the engine was busy with this one.
    fn is_superseded(&self) -> bool {
        self.play.begin.get_untracked().is_some()
    }

    async fn begin(&mut self, begin: Begin) -> Result<(), Failure> {
        let play = self.play;
        play.begin.set(None);
        play.status.set(Status::Loading);
        let setup = play.setup.get_untracked();
        if begin != Begin::Recover {
            (self.snapshot, self.stored_as, self.last_save) = (None, None, f64::MIN);
        }
        let stored = if begin == Begin::Stored { saved::load(play.manifest, &setup).await } else { None };
        let own_data = match play.own_data.get_value().filter(|_| setup.own) {
            None if setup.own => saved::load_own_data().await,
            in_memory => in_memory,
        };
        if self.is_superseded() {
            return Ok(());
        }
        let stream = setup.stream(play.manifest);
        if setup.own && own_data.is_none() {
            play.open(stream);
            play.notice.set(Some("That link was about someone's own files, which stay in their browser. This is the usual stream.".to_owned()));
            return Ok(());
        }
        match stored {
            Some(Ok((record, snapshot))) => {
                play.record.set(record);
                self.snapshot = Some(snapshot);
            }
            Some(Err(why)) => self.start_over(&why),
            None => {}
        }

        let brought = play.brought_snapshot.try_update_value(Option::take).flatten();
        let request = Request::Start {
            slot: Slot::Play,
            stream: Box::new(stream.clone()),
            own: setup.own,
            carries: brought.is_some(),
            config: Box::new(setup.config(play.manifest)),
            baselines: vec![setup.baseline(play.manifest)],
            device: play.device.get_untracked(),
        };
        let files: Vec<Uint8Array> = own_data.into_iter().chain(brought.or(self.snapshot.clone())).collect();
        match engine::call(request, &files).await {
            _ if self.is_superseded() => {}
            Ok((Response::Started { device, passed_over, warnings }, _)) => {
                play.device_note.set(device_note(&device, passed_over, play.manifest.hosting.engine));
                warnings.into_iter().for_each(|warning| play.notice.set(Some(warning)));
                play.status.set(Status::Live);
                // The snapshot may hold an answer that was still undoable.
                self.holding = self.snapshot.is_some();
            }
            Err(Failure { kind: FailureKind::Snapshot, message }) if self.snapshot.is_some() => {
                self.start_over(&message)
            }
            Ok(_) => return Err(engine::unexpected()),
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn start_over(&self, why: &str) {
        self.play.reset();
        self.play
            .notice
            .set(Some(format!("Your saved run could not be opened ({why}), so this is a new one.")));
    }

    /// Sends whatever is due: the visitor's commands, learning, and the next batch.
    async fn turn(&mut self, visible: bool) -> Result<(), Failure> {
        let play = self.play;
        let paused = play.paused.get_untracked();
        // A pause stops the clock on undo, too.
        play.undoable.maybe_update(|last| last.take_if(|(_, at)| !paused && now() - *at > UNDO_MS).is_some());
        let hold = play.undoable.with_untracked(|last| last.as_ref().map(|(open, _)| open.query.id));
        let stepping = play.steps_wanted.get_untracked() > 0;
        let advances = play.status.get_untracked() == Status::Live
            && (stepping || visible && !paused && now() - self.last_batch >= BATCH_MS);
        let (mut commands, capacity) = play.record.with_untracked(|record| {
            let room = OPEN_QUESTIONS.saturating_sub(record.open.len());
            (record.journal.clone(), (record.setup.user == User::Person).then_some(room))
        });
        let sent = commands.len();
        if sent == 0 && !advances && !(self.holding && hold.is_none()) {
            return Ok(());
        }

        commands.push(if advances { Command::Step { capacity, hold } } else { Command::Update { hold } });
        if advances {
            play.steps_wanted.update(|steps| *steps = steps.saturating_sub(1));
            self.last_batch = now();
        }
        // A question is saved before it is shown, so that an answer to it can always be sent again.
        let may_ask = capacity.is_some_and(|room| room > 0)
            && play.setup.with_untracked(|setup| setup.asks(play.manifest));
        let save = sent > 0 || may_ask || paused || !advances || now() - self.last_save > SAVE_MS;
        let started = now();
        let response = engine::send(Slot::Play, commands, save).await?;
        if !self.is_superseded() {
            self.holding = hold.is_some();
            self.take_in(response, sent, (now() - started) / 1000.0);
            if save {
                self.store().await;
            }
        }
        Ok(())
    }

    /// `sent` is how many of the journal's commands the response covers.
    fn take_in(&mut self, Sent { events, config, snapshot }: Sent, sent: usize, seconds: f64) {
        let play = self.play;
        let is_comments = untrack(|| play.stream()).is_comments();
        self.snapshot = snapshot.or(self.snapshot.take());
        play.record.update(|record| {
            let mut batch = None;
            for event in events {
                match &event {
                    Event::Predicted(report) => batch = Some(report.clone()),
                    Event::Warning { message } => {
                        play.notice.set(Some(format!("The engine says: {message}.")))
                    }
                    Event::Finished => play.status.set(Status::Finished),
                    _ => {}
                }
                record.observe(event, batch.as_ref(), is_comments);
            }
            if batch.is_some() {
                play.latest.set(batch);
            }
            record.seconds += seconds;
            record.journal.drain(..sent);
            // The engine may have refused a change, and then the controls must show what really holds.
            let method = MethodChoice { name: config.method.unwrap_or_default(), settings: config.settings };
            if record.journal.is_empty()
                && (&method, config.user) != (&record.setup.method, record.setup.user)
            {
                record.setup = Setup { method, user: config.user, ..record.setup.clone() }
                    .with_fitting_baseline(play.manifest);
                record
                    .journal
                    .push(Command::SetBaselines { baselines: vec![record.setup.baseline(play.manifest)] });
            }
        });
    }

    async fn store(&mut self) {
        self.last_save = now();
        let Some(snapshot) = &self.snapshot else { return };
        let record = self.play.record.get_untracked();
        let stored = saved::store(&record, snapshot, self.stored_as.as_deref()).await;
        match &stored {
            Ok(()) if self.stored_as.replace(record.setup.query()).is_none() => {
                wasm_bindgen_futures::spawn_local(browser::keep_for_offline())
            }
            Err(why) if !self.storage_failed => self.play.notice.set(Some(format!(
                "The browser would not save this run ({why}). It goes on, but a reload will lose it. You can download your answers under Settings."
            ))),
            _ => {}
        }
        self.storage_failed = stored.is_err();
    }
}

fn device_note(device: &str, passed_over: Option<String>, is_served: bool) -> String {
    match (device, passed_over) {
        _ if is_served => format!("Running on the server: {device}."),
        ("cpu", Some(why)) if why.starts_with("no GPU") => {
            "Running on the CPU, as this browser offers no WebGPU.".to_owned()
        }
        ("cpu", Some(why)) => format!("Running on the CPU, as {why}."),
        ("cpu", None) => "Running on the CPU.".to_owned(),
        _ => "Running on the GPU, through WebGPU.".to_owned(),
    }
}
