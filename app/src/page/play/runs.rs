//! The list of all that the browser keeps.

use driftwise_protocol::rolling::domain_title;
use driftwise_protocol::setup::Setup;
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;

use super::Play;
use super::saved::{self, Entry};
use crate::comparison::method_title;
use crate::item::counted;
use crate::own::{JobList, Own};
use crate::{browser, notice};

/// A run from before the list has no time.
const EARLIEST_TIME: f64 = 1e9;

/// Deletes once the offer to undo has gone, or at the next visit.
fn delete(play: Play, own: Own, entries: Vec<Entry>, jobs: Vec<String>, news: &'static str) {
    if entries.iter().any(|entry| entry.handle.key == play.handle.get_untracked().key) {
        play.keep();
        play.snapshot.set_value(None);
        play.start_new(Setup::usual(play.manifest, untrack(|| play.stream())));
    }
    let mark = move |is_deleted: bool| {
        entries.iter().for_each(|entry| entry.set_deleted(is_deleted));
        jobs.iter().for_each(|id| own.set_deleted(id, is_deleted));
    };
    mark(true);
    notice::offer_undo(news, move || mark(false));
    let round = browser::unique_word();
    LATEST_DELETION.set(round.clone());
    spawn_local(async move {
        browser::sleep(notice::UNDO_MS + 1000).await;
        if LATEST_DELETION.with_borrow(|latest| *latest == round) {
            saved::tidy().await;
            own.tidy().await;
        }
    });
}

thread_local! {
    /// An earlier deletion's timer must leave the latest one its time to be undone.
    static LATEST_DELETION: std::cell::RefCell<String> = const { std::cell::RefCell::new(String::new()) };
}

#[component]
pub fn RunsView(play: Play, own: Own) -> impl IntoView {
    let row = move |entry: Entry| {
        let Entry { setup, answers, seen, saved_at, handle, .. } = entry.clone();
        let stream = play.manifest.stream(&setup.data);
        let title = stream
            .map_or(setup.data.as_str(), |stream| if setup.own { "Your files" } else { &stream.title })
            .to_owned();
        let shift =
            if let [one] = &setup.shifts[..] { domain_title(one) } else { "several shifts".to_owned() };
        let mut facts = vec![
            counted(answers, "answer"),
            counted(seen, "item"),
            shift,
            method_title(play.manifest, &setup.method.name),
        ];
        facts.extend((saved_at > EARLIEST_TIME).then(|| browser::local_time(saved_at)));
        facts.extend(stream.is_none().then(|| "this copy of the site lacks its data".to_owned()));
        let (is_open, deleted) = (play.handle.with_untracked(|open| open.key == handle.key), entry.clone());
        let open = move |_| {
            if !is_open {
                play.resume(&entry);
            }
            let _ = window().location().set_hash("play");
        };
        view! {
            <li>
                <p><strong>{title}</strong> {is_open.then_some(" (open now)")} <br /> <span class="muted">{facts.join(" · ")}</span></p>
                <button disabled=stream.is_none() on:click=open>"Open"</button>
                <button class="quiet" on:click=move |_| delete(play, own, vec![deleted.clone()], Vec::new(), "The run is deleted.")>"Delete"</button>
            </li>
        }
    };
    let forget = move |_| {
        delete(
            play,
            own,
            untrack(saved::entries),
            own.job_ids(),
            "Your runs and files are deleted from this browser.",
        )
    };
    let delete_job = Callback::new(move |id| {
        delete(play, own, Vec::new(), vec![id], "The files and their labels are deleted.")
    });
    view! {
        <p class="lede">"This browser keeps every run that you have answered in, and all your files."</p>
        <section class="card" aria-labelledby="runs-title">
            <h2 id="runs-title">"Runs"</h2>
            <ul id="runs" class="kept">{move || saved::entries().into_iter().map(row).collect_view()}</ul>
            <Show when=|| saved::entries().is_empty()><p class="muted">"There are none yet."</p></Show>
            <JobList own on_delete=delete_job />
            <button on:click=forget>"Forget my runs and files"</button>
        </section>
    }
}
