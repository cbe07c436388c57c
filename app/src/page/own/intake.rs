//! Taking in the visitor's items: a typed comment, or dropped files.

use driftwise_protocol::collection::Contents;
use driftwise_protocol::line::{Request, Response};
use driftwise_protocol::{Modality, StreamInfo, Task};
use js_sys::Uint8Array;
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{DragEvent, File, FileList, HtmlInputElement};

use super::Own;
use super::job::{self, Job, parse_classes};
use crate::controls::Select;
use crate::{browser, engine, notice};

/// This limits one photo, and all the tables of one drop together.
const MOST_MEGABYTES: f64 = 200.0;
const MOST_PHOTOS: usize = 5000;
/// The engine gets about this much at a time, so a camera's photos are never all in memory.
const MEGABYTES_AT_ONCE: f64 = 30.0;

fn classifiers(own: Own, modality: Modality) -> impl Iterator<Item = &'static StreamInfo> {
    own.play
        .manifest
        .streams
        .iter()
        .filter(move |stream| (stream.modality, stream.task) == (modality, Task::Classification))
}

fn text_stream(own: Own) -> Result<&'static StreamInfo, String> {
    classifiers(own, Modality::Text)
        .next()
        .ok_or_else(|| "This copy of the site has no model for text.".to_owned())
}

#[component]
pub fn TypedComment(own: Own) -> impl IntoView {
    let text = RwSignal::new(String::new());
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        if let Err(why) = add_comment(own, text.get_untracked()) {
            notice::tell(why);
        }
    };
    view! {
        <form on:submit=submit>
            <label for="typed">"Is it toxic? Try it with typos, too."</label>
            <textarea id="typed" rows="3" required maxlength="5000" on:input=move |event| text.set(event_target_value(&event))></textarea>
            <button class="primary">"Ask the model"</button>
        </form>
        <p class="muted">"If it gets your comment wrong, you can teach it. The model for text is a download of about 70 MB."</p>
    }
}

/// All typed comments are one job, so each is judged by what the earlier ones taught.
fn add_comment(own: Own, text: String) -> Result<(), String> {
    let stream = text_stream(own)?;
    match own.jobs.with_untracked(|jobs| {
        jobs.iter().find(|job| job.files.is_none() && !job.is_deleted).map(|job| job.id.clone())
    }) {
        None => own.add(Job::new(&stream.name, stream.classes.clone(), Default::default())),
        id if id != own.open.get_untracked() || own.failure.get_untracked().is_some() => own.show(id),
        Some(_) => {}
    }
    own.edit(&own.open.get_untracked().unwrap_or_default(), |job| {
        let place = job.typed.iter().position(|known| *known == text).unwrap_or(job.typed.len());
        job.typed.extend((place == job.typed.len()).then_some(text));
        own.asked.set(Some(place));
    });
    super::view::bring_into_view();
    Ok(())
}

#[component]
pub fn DroppedFiles(own: Own) -> impl IntoView {
    let mut models: Vec<_> = classifiers(own, Modality::Image).collect();
    // A model that learned from photographs suits a visitor's best.
    models.sort_by_key(|stream| stream.model != "photo-resnet");
    let (image_stream, classes) = (
        RwSignal::new(models.first().map(|stream| stream.name.clone()).unwrap_or_default()),
        RwSignal::new(String::new()),
    );
    let (problem, busy, hovering) =
        (RwSignal::new(None::<String>), RwSignal::new(None::<(usize, usize)>), RwSignal::new(false));
    let take = move |list: Option<FileList>| {
        let files: Vec<File> =
            list.iter().flat_map(|list| (0..list.length()).filter_map(|place| list.get(place))).collect();
        if files.is_empty() || busy.get_untracked().is_some() {
            return;
        }
        busy.set(Some((0, files.len())));
        let (image_stream, classes) = (image_stream.get_untracked(), classes.get_untracked());
        spawn_local(async move {
            let report = |done| _ = busy.try_set(Some((done, files.len())));
            problem.try_set(add_files(own, &files, &image_stream, &classes, report).await.err());
            busy.try_set(None);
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
    let options = models
        .iter()
        .map(|stream| (stream.name.clone(), format!("learned {}", stream.story.learned)))
        .collect();
    view! {
        <div class="dropzone" class:hovering=hovering on:drop=dropped on:dragover=over on:dragleave=move |_| hovering.set(false)>
            <label for="files">"Drop JPEG or PNG photos here, or a CSV or JSONL table with a column named " <code>"text"</code></label>
            <input id="files" type="file" multiple accept=".csv,.tsv,.txt,.json,.jsonl,image/jpeg,image/png" on:change=chosen />
            {move || busy.get().map(|(done, all)| view! { <p role="status">{format!("Reading file {} of {all}…", done + 1)}</p> })}
            {move || problem.get().filter(|_| busy.get().is_none()).map(|problem| view! { <p class="problem" role="alert">{problem}</p> })}
        </div>
        <div class="field">
            <label for="first-classes">"Classes of your own, if you like"</label>
            <input id="first-classes" placeholder="cat, dog, rabbit" aria-describedby="first-classes-help" on:input=move |event| classes.set(event_target_value(&event)) />
            <small id="first-classes-help">"You can name them later, unless your table has a " <code>"label"</code> " column that uses them."</small>
        </div>
        <Select label="The model for photos" options value=image_stream.into() on_change=move |name| image_stream.set(name) />
    }
}

fn megabytes(files: &[File]) -> f64 {
    files.iter().map(|file| file.size()).sum::<f64>() / 1e6
}

/// Returns what the files hold, and that as packed data. `report` hears how many are done.
async fn read_files(
    stream: &StreamInfo,
    classes: &[String],
    files: &[File],
    report: impl Fn(usize),
) -> Result<(Contents, Uint8Array), String> {
    let (mut all, mut parts, mut done) = (Contents::default(), Vec::new(), 0);
    while done < files.len() {
        report(done);
        let (mut names, mut contents, mut size) = (Vec::new(), Vec::new(), 0.0);
        while let Some(file) = files.get(done).filter(|_| size < MEGABYTES_AT_ONCE) {
            let own_size = megabytes(std::slice::from_ref(file));
            let read = if own_size > MOST_MEGABYTES {
                Err(format!("it has over {MOST_MEGABYTES} MB"))
            } else {
                browser::read(file).await
            };
            match read {
                Ok(bytes) => {
                    names.push(file.name());
                    contents.push(bytes);
                }
                Err(why) => all.skipped.push(format!("{}: {why}", file.name())),
            }
            (done, size) = (done + 1, size + own_size);
        }
        let request = Request::Read { stream: Box::new(stream.clone()), names, classes: classes.to_vec() };
        let (Response::Read(found), packed) =
            engine::call(request, &contents).await.map_err(|failure| failure.message)?
        else {
            return Err(engine::unexpected().message);
        };
        all.items.extend(found.items);
        all.skipped.extend(found.skipped);
        parts.extend(packed);
    }
    if parts.len() > 1 {
        (_, parts) = engine::call(Request::Join, &parts).await.map_err(|failure| failure.message)?;
    }
    match parts.pop() {
        Some(packed) => Ok((all, packed)),
        None => Err(all
            .skipped
            .into_iter()
            .next()
            .unwrap_or_else(|| "There is nothing in these files.".to_owned())),
    }
}

async fn add_files(
    own: Own,
    files: &[File],
    image_stream: &str,
    classes: &str,
    report: impl Fn(usize),
) -> Result<(), String> {
    let refuse = |limit: String| {
        Err(format!("The page takes {limit} at a time. Choose fewer, or use `driftwise run`."))
    };
    // Any other file among photos is named and left out, as a folder's own hidden files would be.
    let stream = match files.iter().any(|file| file.type_().starts_with("image/")) {
        true if files.len() > MOST_PHOTOS => return refuse(format!("{MOST_PHOTOS} photos")),
        true => {
            own.play.manifest.stream(image_stream).ok_or("This copy of the site has no model for images.")?
        }
        false if megabytes(files) > MOST_MEGABYTES => {
            return refuse(format!("{MOST_MEGABYTES} MB of tables"));
        }
        false => text_stream(own)?,
    };
    let classes = if classes.trim().is_empty() { stream.classes.clone() } else { parse_classes(classes)? };
    let (contents, packed) = read_files(stream, &classes, files, report).await?;
    let job = Job::new(&stream.name, classes, contents);
    let key = job.files.clone().unwrap_or_default();
    if let Err(why) = job::store_files(&key, &packed).await {
        own.unkept.update_value(|unkept| drop(unkept.insert(key, packed)));
        notice::tell(format!("The browser would not keep your files ({why}), so a reload will lose them."));
    }
    own.add(job);
    super::view::bring_into_view();
    Ok(())
}
