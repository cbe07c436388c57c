//! The loop that paces the stream, passes on the visitor's commands, and keeps the run saved.

use driftwise_protocol::line::{Failure, FailureKind, Request, Response, Slot};
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{BatchReport, Command, Event, MethodChoice, Modality, QueryId, Reply, User};
use leptos::prelude::*;

use super::effect::Effect;
use super::view::needs_agreement;
use super::{Begin, Play, Status, saved};
use crate::browser::{self, now};
use crate::engine::{self, Sent};
use crate::notice;

const POLL_MS: i32 = 15;
/// The stream never runs faster than a person can follow, and only while it looks for a question is it this quick.
const BATCH_MS: f64 = 450.0;
const SEARCH_MS: f64 = 120.0;
/// The stream waits this long for the answer to a new question, so that the engine is free to learn from it at once.
const THINKING_MS: f64 = 6000.0;
/// Between answers, a reload loses at most this much of the stream.
const SAVE_MS: f64 = 3000.0;
/// One on show and one ready. More would be about a model that has since moved on.
const OPEN_QUESTIONS: usize = 2;
/// The page keeps at least the items that the engine's map has.
const RECENT_ITEMS: usize = 96;

struct Driver {
    play: Play,
    /// How many of the journal's commands the engine has carried out.
    sent: usize,
    /// Whether the engine has moved on since the snapshot.
    is_unsaved: bool,
    /// The question on show, and since when.
    shown: (Option<QueryId>, f64),
    last_batch: f64,
    last_save: f64,
}

pub async fn drive(play: Play, visible: Signal<bool>) {
    let mut driver =
        Driver { play, sent: 0, is_unsaved: false, shown: (None, 0.0), last_batch: f64::MIN, last_save: 0.0 };
    loop {
        let (is_visible, stream) = (visible.get_untracked(), untrack(|| play.stream()));
        let (begin, was_live) = (play.begin.get_untracked(), untrack(|| play.has_session()));
        let outcome = match begin {
            // A text model would keep the other views waiting.
            Some(_) if !is_visible && stream.modality == Modality::Text => Ok(()),
            Some(Begin::Saved | Begin::Start) if untrack(|| needs_agreement(play)) => {
                play.status
                    .maybe_update(|status| std::mem::replace(status, Status::Warning) != Status::Warning);
                Ok(())
            }
            Some(begin) => driver.begin(begin).await,
            None if was_live => driver.turn(is_visible && !document().hidden()).await,
            None => Ok(()),
        };
        match outcome {
            _ if driver.is_superseded() => {}
            // A server that was restarted, or a network that is back, needs only a new connection.
            Err(failure) if was_live && failure.kind == FailureKind::Crash && driver.may_reconnect() => {
                play.restart()
            }
            Err(failure) => {
                play.status.set(Status::Stopped(failure));
                play.keep();
            }
            Ok(()) => {}
        }
        browser::sleep(POLL_MS).await;
    }
}

impl Driver {
    /// Whether the visitor asked for another run, or an undo, while the engine was busy with this one.
    fn is_superseded(&self) -> bool {
        self.play.begin.get_untracked().is_some()
    }

    /// It tries once by itself, and again only after the run has moved on.
    fn may_reconnect(&mut self) -> bool {
        self.play.manifest.hosting.engine && std::mem::replace(&mut self.last_batch, f64::MIN) != f64::MIN
    }

    async fn begin(&mut self, begin: Begin) -> Result<(), Failure> {
        let play = self.play;
        play.begin.set(None);
        play.is_settled.set_value(false);
        (self.sent, self.is_unsaved, self.last_save) = (0, false, f64::MIN);
        if let (Begin::Rewind, Some(snapshot)) = (begin, play.snapshot.get_value()) {
            engine::call(Request::Rewind { slot: Slot::Play }, &[snapshot]).await?;
            self.is_unsaved = true;
            if play.status.get_untracked() == Status::Finished {
                play.status.set(Status::Live);
            }
            return Ok(());
        }
        play.status.set(Status::Loading);
        if begin == Begin::Saved {
            match saved::load(&play.handle.get_untracked()).await {
                _ if self.is_superseded() => return Ok(()),
                Ok((handle, record, snapshot)) => {
                    play.handle.set(handle);
                    play.record.set(record);
                    play.snapshot.set_value(Some(snapshot));
                }
                Err(why) => return self.start_over(&why),
            }
        }
        let (setup, files) =
            play.record.with_untracked(|record| (record.setup.clone(), record.files.clone()));
        let own_data = match files {
            Some(files) => saved::load_files(&files.key).await,
            None => None,
        };
        if self.is_superseded() {
            return Ok(());
        }
        if setup.own && own_data.is_none() {
            return self.start_over("its files are gone from this browser");
        }
        let brought = play.brought_snapshot.get_value().filter(|_| play.snapshot.with_value(Option::is_none));
        let request = Request::Start {
            slot: Slot::Play,
            stream: Box::new(setup.stream(play.manifest).clone()),
            own: setup.own,
            carries: brought.is_some(),
            config: Box::new(setup.config(play.manifest)),
            baselines: vec![setup.baseline(play.manifest)],
            device: play.device.get_untracked(),
        };
        let files: Vec<_> = own_data.into_iter().chain(brought.or(play.snapshot.get_value())).collect();
        match engine::call(request, &files).await {
            _ if self.is_superseded() => {}
            Ok((Response::Started { device, passed_over, warnings }, _)) => {
                play.device_note.set(device_note(&device, passed_over, play.manifest.hosting.engine));
                warnings.into_iter().for_each(notice::tell);
                play.status.set(Status::Live);
                // A run that is opened again goes on at once, which fills its map.
                self.shown = (
                    play.record.with_untracked(|record| record.open.first().map(|open| open.query.id)),
                    f64::MIN,
                );
            }
            Err(Failure { kind: FailureKind::Snapshot, message })
                if play.snapshot.with_value(Option::is_some) =>
            {
                return self.start_over(&message);
            }
            Ok(_) => return Err(engine::unexpected()),
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// The run that could not be opened stays as it is stored.
    fn start_over(&self, why: &str) -> Result<(), Failure> {
        let (play, setup) = (self.play, self.play.setup.get_untracked());
        play.snapshot.set_value(None);
        play.start_new(if setup.own {
            Setup::usual(play.manifest, setup.stream(play.manifest))
        } else {
            setup
        });
        notice::tell(format!("Your saved run could not be opened ({why}), so this is a new one."));
        Ok(())
    }

    /// Sends what is due first: the visitor's commands, the next batch, or a save.
    async fn turn(&mut self, visible: bool) -> Result<(), Failure> {
        let play = self.play;
        let (mut commands, on_show, capacity) = play.record.with_untracked(|record| {
            let is_asked = record.setup.user == User::Person && record.setup.asks(play.manifest);
            let room = OPEN_QUESTIONS.saturating_sub(record.open.len());
            (
                record.journal[self.sent..].to_vec(),
                record.open.first().map(|open| open.query.id),
                is_asked.then_some(room),
            )
        });
        if self.shown.0 != on_show {
            self.shown = (on_show, now());
        }
        let (paused, pause) = (
            play.paused.get_untracked(),
            match capacity {
                Some(0) if now() - self.shown.1 < THINKING_MS => f64::INFINITY,
                Some(1..) => SEARCH_MS,
                _ => BATCH_MS,
            },
        );
        let is_due = visible && !paused && now() - self.last_batch >= pause;
        let is_wanted = play.downloads.get_value() == 0;
        let advances = play.status.get_untracked() == Status::Live
            && is_wanted
            && (is_due || play.steps_wanted.get_untracked() > 0);

        let (fresh, mut save) = (commands.len(), false);
        if fresh > 0 {
            let teaches = commands
                .iter()
                .any(|command| matches!(command, Command::Answer { reply, .. } if *reply != Reply::Skip));
            commands.push(if teaches { Command::Learn } else { Command::Update });
        } else if advances {
            play.steps_wanted.update(|steps| *steps = steps.saturating_sub(1));
            // What a method learns with no answer must not pass for the effect of the next one.
            commands = vec![Command::Step { capacity }, Command::Update, Command::Map];
            (self.last_batch, save) = (now(), now() - self.last_save > SAVE_MS);
        } else if self.is_unsaved
            && (paused || !visible || pause.is_infinite() || play.status.get_untracked() == Status::Finished)
        {
            (commands, save) = (vec![Command::Map], true);
        } else {
            play.is_settled.set_value(true);
            return Ok(());
        }
        play.is_settled.set_value(false);
        let started = now();
        let response = engine::send(Slot::Play, commands, save).await?;
        if !self.is_superseded() {
            (self.sent, self.is_unsaved) = (self.sent + fresh, response.snapshot.is_none());
            self.take_in(response, (now() - started) / 1000.0);
            if !self.is_unsaved {
                self.last_save = now();
            }
            if fresh > 0 || !self.is_unsaved {
                // The effect is drawn first.
                browser::sleep(0).await;
                play.keep();
            }
        }
        Ok(())
    }

    fn take_in(&mut self, Sent { events, config, snapshot }: Sent, seconds: f64) {
        let play = self.play;
        let (is_comments, mut batch) = (untrack(|| play.stream()).is_comments(), None);
        for event in events {
            match event {
                Event::Warning { message } => notice::tell(format!("The engine says: {message}.")),
                Event::Finished => play.status.set(Status::Finished),
                Event::Mapped { points } => play.map.set(points),
                Event::Revised { revisions } => Effect::show(play, &revisions),
                event => {
                    if let Event::Predicted(report) = &event {
                        batch = Some(report.clone());
                    }
                    play.record.update(|record| record.observe(event, batch.as_ref(), is_comments));
                }
            }
        }
        if let Some(BatchReport { position, items, .. }) = batch {
            play.recent.update(|recent| {
                recent.retain(|earlier, _| *earlier < position && earlier + RECENT_ITEMS >= position);
                recent.extend((position..).zip(items));
            });
        }
        play.record.update(|record| {
            record.seconds += seconds;
            record.skip_if_shifted(self.sent);
            let is_level = record.journal.len() == self.sent;
            if snapshot.is_some() {
                record.journal.drain(..std::mem::take(&mut self.sent));
                play.snapshot.set_value(snapshot);
            }
            if is_level && record.charted_baseline != record.setup.baseline {
                let former = std::mem::replace(&mut record.charted_baseline, record.setup.baseline.clone());
                record.accuracy.retire_baseline(former);
            }
            // The engine may have refused a change, and then the controls must show what really holds.
            let method = MethodChoice { name: config.method.unwrap_or_default(), settings: config.settings };
            if is_level && (&method, config.user) != (&record.setup.method, record.setup.user) {
                record.setup = Setup { method, user: config.user, ..record.setup.clone() }
                    .with_fitting_baseline(play.manifest);
                record
                    .journal
                    .push(Command::SetBaselines { baselines: vec![record.setup.baseline(play.manifest)] });
            }
        });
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
