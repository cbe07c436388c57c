//! The teacher's side: the invitation, and the controls that students lack.

use driftwise_protocol::class::Act;
use driftwise_protocol::rolling::domain_title;
use driftwise_protocol::setup::{Setup, offered, preset, shifts};
use leptos::prelude::*;

use super::Class;
use crate::controls::Select;

#[component]
pub fn TeacherControls(class: Class) -> impl IntoView {
    let (manifest, invitation) = (class.manifest, class.part(|room| room.invitation.clone()));
    let (running, paused) = (
        class.part(|room| Some(room.run.as_ref()?.config.clone())),
        class.part(|room| Some(room.run.as_ref()?.paused)),
    );
    // What runs, if anything does, and else what Start would run.
    let planned = RwSignal::new(Setup::usual(manifest, manifest.opening()));
    let setup = Memo::new(move |_| {
        running.get().and_then(|config| Setup::like(manifest, &config).ok()).unwrap_or_else(|| planned.get())
    });
    let start = move |setup: Setup| {
        class
            .act(&Act::Start { config: Box::new(setup.config(manifest)), baseline: setup.baseline(manifest) })
    };
    let change = move |next: Setup| {
        let next = next.with_fitting_baseline(manifest);
        planned.set(next.clone());
        running.get_untracked().into_iter().for_each(|_| start(next.clone()));
    };
    let shift = move |spec: String| {
        planned.update(|setup| setup.shifts = vec![spec.clone()]);
        running
            .get_untracked()
            .into_iter()
            .for_each(|_| class.act(&Act::Shift { shifts: vec![spec.clone()] }));
    };

    let data = Memo::new(move |_| setup.get().data);
    let controls = move || {
        let stream = class.stream_of(Some(&data.get()));
        let streams =
            manifest.streams.iter().map(|stream| (stream.data.clone(), stream.title.clone())).collect();
        let levels = shifts(manifest, stream, false)
            .flat_map(|shift| (1..=5).map(move |level| format!("{}:{level}", shift.name)));
        let levels = ["clean".to_owned()]
            .into_iter()
            .chain(levels)
            .map(|spec| (spec.clone(), domain_title(&spec)))
            .collect();
        let methods =
            offered(manifest, stream).map(|method| (method.name.clone(), method.title.clone())).collect();
        view! {
            <Select label="Data" help="Starts again" options=streams value=data.into() on_change=move |name| change(Setup::usual(manifest, class.stream_of(Some(&name)))) />
            <Select label="Shift" help="Keeps what was learned" options=levels value=Signal::derive(move || setup.get().shifts.join(",")) on_change=shift />
            <Select
                label="Method"
                help="Starts again"
                options=methods
                value=Signal::derive(move || setup.get().method.name)
                on_change=move |name| change(Setup { method: preset(manifest, &name, stream), shifts: setup.get_untracked().shifts, ..Setup::usual(manifest, stream) })
            />
        }
    };
    view! {
        {move || invitation.get().map(|invitation| view! {
            <div class="invitation">
                <img src=invitation.code alt="The link to join, as a QR code" />
                <p>"Students scan this, or open " <code id="invitation">{invitation.link}</code></p>
            </div>
        })}
        <div class="desk">{controls}</div>
        <div class="row minor">
            <button class:primary=move || paused.get().is_none() on:click=move |_| start(setup.get_untracked())>
                {move || if paused.get().is_some() { "Reset" } else { "Start" }}
            </button>
            <button disabled=move || paused.get().is_none() on:click=move |_| class.act(&Act::Pause { paused: paused.get_untracked() == Some(false) })>
                {move || if paused.get() == Some(true) { "Play" } else { "Pause" }}
            </button>
        </div>
    }
}
