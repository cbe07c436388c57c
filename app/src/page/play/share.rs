//! Taking a run away: as a link, a command line, or files.

use driftwise_protocol::given::as_lines;
use driftwise_protocol::line::{Failure, FailureKind, Request, Response, Slot};
use driftwise_protocol::setup::Setup;
use js_sys::Uint8Array;
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{File, HtmlInputElement};

use super::{Play, Status};
use crate::item::percent;
use crate::{browser, engine, notice};

#[derive(Clone, Copy)]
enum Download {
    Answers,
    Result,
    Snapshot,
}

#[component]
pub fn Share(play: Play) -> impl IntoView {
    let command = move || play.setup.with(|setup| setup.command(play.manifest));
    let copy = move |text: String| {
        spawn_local(async move {
            let has_worked = browser::copy(&text).await;
            notice::tell(if has_worked {
                "Copied."
            } else {
                "The browser would not copy it. Select it and copy it yourself."
            });
        });
    };
    let chosen = move |event| {
        let input: HtmlInputElement = event_target(&event);
        let Some(file) = input.files().and_then(|files| files.get(0)) else { return };
        input.set_value("");
        spawn_local(async move {
            if let Err(why) = open_snapshot(play, &file).await {
                notice::tell(format!("{} could not be opened: {why}.", file.name()));
            }
        });
    };
    let is_empty = move || play.record.with(|record| record.accuracy.seen == 0);
    view! {
        <fieldset>
            <legend>"Keep and share"</legend>
            <div class="row wide">
                <button on:click=move |_| copy(window().location().href().unwrap_or_default())>"Copy link"</button>
                <button on:click=move |_| copy(command())>"Copy as command"</button>
                <button on:click=move |_| download_answers(play)>"Download answers"</button>
                <button disabled=is_empty on:click=move |_| deliver(play, Download::Result)>"Download result"</button>
                <button disabled=is_empty on:click=move |_| deliver(play, Download::Snapshot)>"Download snapshot"</button>
            </div>
            <div class="field wide">
                <label for="snapshot">"Go on from a snapshot"</label>
                <input id="snapshot" type="file" aria-describedby="snapshot-help" on:change=chosen />
                <small id="snapshot-help">"From this page or from " <code>"driftwise run --save"</code> ", with one of this site's models"</small>
            </div>
            <code id="command" class="wide">{command}</code>
        </fieldset>
    }
}

async fn open_snapshot(play: Play, file: &File) -> Result<(), String> {
    let bytes = browser::read(file).await?;
    let inspected = engine::call(Request::Inspect, std::slice::from_ref(&bytes)).await;
    let (Response::Inspected(config), _) = inspected.map_err(|failure| failure.message)? else {
        return Err(engine::unexpected().message);
    };
    let setup = Setup::like(play.manifest, &config)?;
    play.leave(&format!("This run goes on with what {} has learned.", file.name()), || play.start_new(setup));
    play.brought_snapshot.set_value(Some(bytes));
    Ok(())
}

pub fn download_answers(play: Play) {
    deliver(play, Download::Answers);
}

fn deliver(play: Play, what: Download) {
    let name = match what {
        Download::Answers => "driftwise-answers.jsonl",
        Download::Result => "driftwise-run.json",
        Download::Snapshot => "driftwise-run.snapshot",
    };
    spawn_local(async move {
        let mut made = make(play, what).await;
        // The engine may have gone while the run was paused.
        if made.as_ref().is_err_and(|failure| failure.kind == FailureKind::Crash) {
            play.restart();
            made = make(play, what).await;
        }
        let outcome = match made {
            Ok(bytes) => browser::download(name, &bytes).await.map_err(driftwise_app::describe),
            Err(failure) => Err(failure.message),
        };
        if let Err(why) = outcome {
            notice::offer(format!("{name} could not be made: {why}."), "Try again", move || {
                deliver(play, what)
            });
        }
    });
}

async fn make(play: Play, what: Download) -> Result<Uint8Array, Failure> {
    let stream = untrack(|| play.stream());
    if matches!(what, Download::Answers) {
        let lines = play.record.with_untracked(|record| {
            as_lines(&record.given, stream, record.files.as_ref().map_or(&[], |files| &files.origins))
        });
        return Ok(lines.as_bytes().into());
    }
    // The stream stands still meanwhile, so that the file holds just what the chart shows.
    play.downloads.update_value(|count| *count += 1);
    let made = from_engine(play, what).await;
    play.downloads.update_value(|count| *count -= 1);
    made
}

async fn from_engine(play: Play, what: Download) -> Result<Uint8Array, Failure> {
    while !untrack(|| play.has_session())
        || !play.is_settled.get_value()
        || play.begin.get_untracked().is_some()
    {
        if let Status::Stopped(failure) = play.status.get_untracked() {
            return Err(FailureKind::Crash.with(failure.message));
        }
        browser::sleep(20).await;
    }
    if matches!(what, Download::Snapshot) {
        return engine::send(Slot::Play, Vec::new(), true).await?.snapshot.ok_or_else(engine::unexpected);
    }
    let (mut summary, record) = (engine::summary(Slot::Play).await?, play.record.get_untracked());
    summary.seconds = record.seconds;
    if let Some(error) = summary.scores.error {
        notice::tell(format!(
            "The file has the chart's figures, and those of the whole run, whose error is {}.",
            percent(error)
        ));
    }
    let file = record.accuracy.beside(*summary, record.setup.stream(play.manifest), &record.charted_baseline);
    Ok(format!("{file:#}").as_bytes().into())
}
