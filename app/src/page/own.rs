//! Bring your own: a typed comment, or dropped files.

use driftwise_app::describe;
use driftwise_protocol::line::{Request, Response, Slot};
use driftwise_protocol::{Command, Event, Guess, Input, Modality, StreamInfo, Task};
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{DragEvent, File, FileList, HtmlInputElement};

use crate::chart::{Bar, Bars};
use crate::play::{Consent, Loading, Play, Status};
use crate::{browser, engine};

/// This limits all the files of one drop together.
const MOST_MEGABYTES: f64 = 200.0;

#[component]
pub fn OwnView(play: Play) -> impl IntoView {
    let place = if play.manifest.hosting.engine {
        "They go to this page's server, which does not keep them."
    } else {
        "They are read here, and never sent anywhere."
    };
    view! {
        <p class="lede">"Try the models on your own words and pictures. " {place}</p>
        <div class="stage">
            <section class="card" aria-labelledby="type-title">
                <h2 id="type-title">"Type a comment"</h2>
                <TypedComment play />
            </section>
            <section class="card" aria-labelledby="drop-title">
                <h2 id="drop-title">"Stream your files"</h2>
                <DroppedFiles play />
            </section>
        </div>
    }
}

fn first_stream(play: Play, modality: Modality) -> Result<&'static StreamInfo, String> {
    let found = play
        .manifest
        .streams
        .iter()
        .find(|stream| (stream.modality, stream.task) == (modality, Task::Classification));
    found.ok_or_else(|| format!("This copy of the site has no model for {}.", modality.noun()))
}

#[component]
fn TypedComment(play: Play) -> impl IntoView {
    let (text, busy) = (RwSignal::new(String::new()), RwSignal::new(false));
    let verdict = RwSignal::new(None::<Result<Vec<Bar>, String>>);
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        busy.set(true);
        let text = text.get_untracked();
        spawn_local(async move {
            verdict.try_set(Some(judge(play, text).await));
            busy.try_set(false);
        });
    };
    view! {
        <form on:submit=submit>
            <label for="typed">"Is it toxic? Try it with typos, too."</label>
            <textarea id="typed" rows="4" required maxlength="5000" on:input=move |event| text.set(event_target_value(&event))></textarea>
            <button class="primary" disabled=busy>"Ask the model"</button>
        </form>
        <div id="verdict" aria-live="polite">
            {move || match verdict.get() {
                _ if busy.get() => view! { <Loading /> }.into_any(),
                None => view! { <p class="muted">"This opens the comments stream under Play. Its model is a download of about 70 MB."</p> }.into_any(),
                Some(Ok(bars)) => view! { <Bars bars /> <p class="muted">"The adapted model is the one that you teach under Play."</p> }.into_any(),
                Some(Err(why)) => view! { <p class="problem">{why}</p> }.into_any(),
            }}
        </div>
    }
}

/// Returns what the frozen and the adapted model make of a comment.
async fn judge(play: Play, text: String) -> Result<Vec<Bar>, String> {
    if !untrack(|| play.stream()).is_comments() {
        play.open(first_stream(play, Modality::Text)?);
    }
    while !untrack(|| play.has_session()) {
        match play.status.get_untracked() {
            // Only the visitor's own words are shown here.
            Status::Warning => play.consent(Consent::Veiled),
            Status::Stopped(failure) => {
                return Err(format!("{}. The Play view has a way on.", failure.message));
            }
            _ => {}
        }
        browser::sleep(100).await;
    }
    let sent = engine::send(Slot::Play, vec![Command::Try { input: Input::Text(text) }], false)
        .await
        .map_err(|failure| failure.message)?;
    let classes = &untrack(|| play.stream()).classes;
    let bar = |who: &str, guess: Guess, style| {
        Bar::share(format!("{who}: {}", classes[guess.class]), guess.confidence, style)
    };
    match sent.events[..] {
        [Event::Tried { adapted, source }] => {
            Ok(vec![bar("Frozen", source, "method-source"), bar("Adapted", adapted, "method-thrift")])
        }
        _ => Err(engine::unexpected().message),
    }
}

#[component]
fn DroppedFiles(play: Play) -> impl IntoView {
    let image_streams = play.manifest.streams.iter().filter(|stream| stream.modality == Modality::Image);
    let image_stream = RwSignal::new(play.manifest.streams[0].data.clone());
    let (problem, busy, hovering) =
        (RwSignal::new(None::<String>), RwSignal::new(false), RwSignal::new(false));
    let take = move |list: Option<FileList>| {
        let files: Vec<File> =
            list.iter().flat_map(|list| (0..list.length()).filter_map(|place| list.get(place))).collect();
        if files.is_empty() {
            return;
        }
        busy.set(true);
        let image_stream = image_stream.get_untracked();
        spawn_local(async move {
            problem.try_set(stream_files(play, files, &image_stream).await.err());
            busy.try_set(false);
        });
    };
    let dropped = move |event: DragEvent| {
        event.prevent_default();
        hovering.set(false);
        take(event.data_transfer().and_then(|transfer| transfer.files()));
    };
    let over = move |event: DragEvent| {
        event.prevent_default();
        hovering.set(true);
    };
    let chosen = move |event| {
        let input: HtmlInputElement = event_target(&event);
        take(input.files());
        // So that the same file can be chosen again once it is corrected.
        input.set_value("");
    };
    view! {
        <div class="dropzone" class:hovering=hovering on:drop=dropped on:dragover=over on:dragleave=move |_| hovering.set(false)>
            <label for="files">"Drop JPEG or PNG images here, or a CSV or JSONL file of comments"</label>
            <input id="files" type="file" multiple accept=".csv,.tsv,.txt,.json,.jsonl,image/jpeg,image/png" on:change=chosen />
        </div>
        {move || busy.get().then(|| view! { <p role="status">"Reading…"</p> })}
        {move || problem.get().filter(|_| !busy.get()).map(|problem| view! { <p class="problem" role="alert">{problem}</p> })}
        <div class="field">
            <label for="image-model">"Images go to the model for"</label>
            <select id="image-model" on:change=move |event| image_stream.set(event_target_value(&event))>
                {image_streams.map(|stream| view! { <option value=stream.data.as_str()>{stream.title.as_str()}</option> }).collect_view()}
            </select>
            <small>{move || play.manifest.stream(&image_stream.get()).map(|stream| format!("It knows only: {}.", stream.classes.join(", ")))}</small>
        </div>
        <p class="muted">
            "A table needs a column named " <code>"text"</code> ". With a " <code>"label"</code>
            " column (0 or 1, or not toxic or toxic) you get true scores. Without one, accuracy is estimated from your answers."
        </p>
    }
}

async fn stream_files(play: Play, files: Vec<File>, image_stream: &str) -> Result<(), String> {
    let megabytes = files.iter().map(|file| file.size()).sum::<f64>() / 1e6;
    if megabytes > MOST_MEGABYTES {
        return Err(format!(
            "That is {megabytes:.0} MB, and the page takes {MOST_MEGABYTES} MB at a time. Choose fewer files, or use `driftwise run`."
        ));
    }
    let stream = match files.iter().filter(|file| file.type_().starts_with("image/")).count() {
        0 => first_stream(play, Modality::Text)?,
        images if images == files.len() => {
            play.manifest.stream(image_stream).map_or_else(|| first_stream(play, Modality::Image), Ok)?
        }
        _ => return Err("Some of these are images and some are not. Choose one kind at a time.".to_owned()),
    };
    let mut contents = Vec::new();
    for file in &files {
        contents.push(browser::read(file).await.map_err(|why| format!("{}: {why}", file.name()))?);
    }
    let request =
        Request::Read { stream: Box::new(stream.clone()), names: files.iter().map(File::name).collect() };
    match engine::call(request, &contents).await.map_err(|failure| failure.message)? {
        (Response::Read, packed) if !packed.is_empty() => play.open_own(stream, packed[0].clone()).await,
        _ => return Err(engine::unexpected().message),
    }
    window().location().set_hash("play").map_err(describe)
}
