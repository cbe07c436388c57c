//! Taking a run away: as a link, a command line, or files.

use driftwise_protocol::line::{Failure, Request, Response, Slot};
use driftwise_protocol::setup::Setup;
use js_sys::Uint8Array;
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{File, HtmlInputElement};

use super::{Begin, Play, saved};
use crate::{browser, engine};

/// This is the version of the lines in the answers file.
const ANSWERS_FORMAT: u32 = 1;

#[component]
pub fn Share(play: Play) -> impl IntoView {
    let said = RwSignal::new("");
    let command = move || play.setup.with(|setup| setup.command(play.manifest));
    let copy = move |text: String| {
        spawn_local(async move {
            said.try_set(if browser::copy(&text).await {
                "Copied."
            } else {
                "The browser would not copy it. Select it and copy it yourself."
            });
        });
    };
    let result = move |_| {
        deliver(play, "driftwise-run.json", async move {
            let mut summary = engine::summary(Slot::Play).await?;
            summary.seconds = play.record.with_untracked(|record| record.seconds);
            Ok(serde_json::to_vec_pretty(&summary).unwrap_or_default().as_slice().into())
        });
    };
    let snapshot = move |_| {
        deliver(play, "driftwise-run.snapshot", async {
            engine::send(Slot::Play, Vec::new(), true).await?.snapshot.ok_or_else(engine::unexpected)
        });
    };
    let forget = move |_| {
        play.own_data.set_value(None);
        play.replace(Setup::usual(play.manifest, play.stream()), Begin::Afresh);
        spawn_local(saved::forget_all());
        said.set("Your runs and files are gone from this browser.");
    };
    let chosen = move |event| {
        let input: HtmlInputElement = event_target(&event);
        let Some(file) = input.files().and_then(|files| files.get(0)) else { return };
        input.set_value("");
        spawn_local(async move {
            let outcome = open_snapshot(play, &file).await;
            let failed = |why| format!("{} could not be opened: {why}.", file.name());
            play.notice.set(Some(
                outcome.map_or_else(failed, |()| format!("Going on with what {} has learned.", file.name())),
            ));
        });
    };
    view! {
        <fieldset>
            <legend>"Keep and share"</legend>
            <div class="row wide">
                <button on:click=move |_| copy(window().location().href().unwrap_or_default())>"Copy link"</button>
                <button on:click=move |_| copy(command())>"Copy as command"</button>
                <button on:click=move |_| download_answers(play)>"Download answers"</button>
                <button disabled=move || !play.has_session() on:click=result>"Download result"</button>
                <button disabled=move || !play.has_session() on:click=snapshot>"Download snapshot"</button>
                <button class="quiet" on:click=forget>"Forget my runs and files"</button>
            </div>
            <div class="field wide">
                <label for="snapshot">"Go on from a snapshot"</label>
                <input id="snapshot" type="file" aria-describedby="snapshot-help" on:change=chosen />
                <small id="snapshot-help">"From this page or from " <code>"driftwise run --save"</code> ", with one of this site's models"</small>
            </div>
            <p class="muted wide" role="status">{said}</p>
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
    play.replace(setup, Begin::Afresh);
    play.brought_snapshot.set_value(Some(bytes));
    Ok(())
}

/// As JSON Lines, which no spreadsheet will take for formulas.
pub fn download_answers(play: Play) {
    let line = |given| {
        let mut line = serde_json::json!(given);
        line["format"] = ANSWERS_FORMAT.into();
        format!("{line}\n")
    };
    let lines: String = play.record.get_untracked().given.into_iter().map(line).collect();
    deliver(play, "driftwise-answers.jsonl", async move { Ok(lines.as_bytes().into()) });
}

fn deliver(
    play: Play,
    name: &'static str,
    bytes: impl Future<Output = Result<Uint8Array, Failure>> + 'static,
) {
    spawn_local(async move {
        let outcome = match bytes.await {
            Ok(bytes) => browser::download(name, &bytes).await.map_err(driftwise_app::describe),
            Err(failure) => Err(failure.message),
        };
        if let Err(why) = outcome {
            play.notice.set(Some(format!("{name} could not be made: {why}.")));
        }
    });
}
