//! The teacher's side: the invitation, and the controls that students lack.

use driftwise_protocol::class::Act;
use driftwise_protocol::setup::{Setup, offered};
use leptos::prelude::*;

use super::Class;
use crate::controls::Select;
use crate::item::counted;
use crate::shift::ShiftControls;

/// (The file's ending, its name in words)
const DOWNLOADS: [(&str, &str); 3] = [("json", "result"), ("jsonl", "answers"), ("snapshot", "model")];

#[component]
pub fn TeacherControls(class: Class) -> impl IntoView {
    let (manifest, invitation) = (class.manifest, class.part(|room| room.invitation.clone()));
    let (running, paused) = (
        class.part(|room| Some(room.run.as_ref()?.setup.clone())),
        class.part(|room| Some(room.run.as_ref()?.paused)),
    );
    let set_aside = class.part(|room| room.set_aside);
    // Other data or another method is only a plan until Start is pressed, so a stray key costs the class nothing.
    let plan = RwSignal::new(None::<Setup>);
    let setup = Memo::new(move |_| {
        plan.get()
            .or(running.get())
            .unwrap_or_else(|| Setup::usual(manifest, manifest.opening()).for_class(manifest, None))
    });
    let choose = move |next: Setup| {
        let is_running = running.get_untracked().is_some_and(|running| running.can_become(&next));
        plan.set((!is_running).then_some(next));
    };
    let shift = Callback::new(move |shifts| match (plan.get_untracked(), running.get_untracked()) {
        (None, Some(_)) => class.act(&Act::Shift { shifts }),
        _ => plan.set(Some(Setup { shifts, ..setup.get_untracked() })),
    });
    let act = move |act: Act| {
        class.act(&act);
        plan.set(None);
    };

    let data = Memo::new(move |_| setup.get().data);
    let streams = manifest.streams.iter().map(|stream| (stream.name.clone(), stream.title.clone())).collect();
    let methods = move || {
        let stream = class.stream_of(Some(&data.get()));
        let options =
            offered(manifest, stream).map(|method| (method.name.clone(), method.title.clone())).collect();
        let choose = move |name: String| choose(setup.get_untracked().for_class(manifest, Some(&name)));
        view! { <Select label="Method" options value=Signal::derive(move || setup.get().method.name) on_change=choose /> }
    };
    let is_planned = move || running.get().is_none() || plan.get().is_some();
    let fill_screen = |_| {
        document().get_element_by_id("board").into_iter().for_each(|board| drop(board.request_fullscreen()))
    };
    let download = |(ending, name): (&str, &'static str)| view! { <a href=format!("class/driftwise-class.{ending}") download>{name}</a> };
    view! {
        {move || invitation.get().map(|invitation| view! {
            <div class="invitation">
                <img src=invitation.code alt="The link to join, as a QR code" />
                <p>"Students scan this, or open " <code id="invitation">{invitation.link}</code></p>
            </div>
        })}
        <div class="desk">
            <Select label="Data" options=streams value=data.into() on_change=move |name| choose(Setup::usual(manifest, class.stream_of(Some(&name))).for_class(manifest, None)) />
            {methods}
            <ShiftControls manifest setup on_change=shift />
        </div>
        <div class="row">
            <button class:primary=is_planned on:click=move |_| act(Act::Start { setup: setup.get_untracked() })>
                {move || if is_planned() { "Start" } else { "Reset" }}
            </button>
            <button disabled=move || paused.get().is_none() on:click=move |_| class.act(&Act::Pause { paused: paused.get_untracked() == Some(false) })>
                {move || if paused.get() == Some(true) { "Play" } else { "Pause" }}
            </button>
            <button on:click=fill_screen>"Full screen"</button>
            {move || set_aside.get().map(|answers| view! {
                <button on:click=move |_| act(Act::GoBack)>{format!("Go back to the class with {}", counted(answers, "answer"))}</button>
            })}
        </div>
        <Show when=move || running.get().is_some()><p class="row downloads">"Download the" {DOWNLOADS.map(download)}</p></Show>
    }
}
