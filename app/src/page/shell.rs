//! The frame around the three views, and which of them shows.

use driftwise_protocol::Manifest;
use leptos::ev;
use leptos::prelude::*;

use crate::learn::LearnView;
use crate::own::OwnView;
use crate::play::{Play, PlayView};

/// (The address's fragment, the tab's name)
const TABS: [(&str, &str); 3] = [("play", "Play"), ("learn", "Learn"), ("own", "Your own")];

#[component]
pub fn Shell(manifest: &'static Manifest) -> impl IntoView {
    let read_route = || window().location().hash().unwrap_or_default().trim_start_matches('#').to_owned();
    let route = RwSignal::new(read_route());
    window_event_listener(ev::hashchange, move |_| route.set(read_route()));
    let tab = Memo::new(move |_| {
        route.with(|route| TABS.iter().find(|(tab, _)| route.starts_with(tab)).unwrap_or(&TABS[0]).0)
    });
    let play = Play::start(manifest, Signal::derive(move || tab.get() == "play"));

    let links = TABS.map(|(name, title)| {
        view! { <a href=format!("#{name}") aria-current=move || (tab.get() == name).then_some("page")>{title}</a> }
    });
    view! {
        <header>
            <h1><img src="icon.svg" alt="" width="26" height="26" />"driftwise"</h1>
            <nav aria-label="Views">{links}</nav>
        </header>
        <main>
            {move || match tab.get() {
                "learn" => view! { <LearnView play route=route.into() /> }.into_any(),
                "own" => view! { <OwnView play /> }.into_any(),
                _ => view! { <PlayView play /> }.into_any(),
            }}
        </main>
        <footer>
            <p id="device">{move || play.device_note.get()}</p>
            <p>{move || play.stream().credit.as_str()} " Nothing that you type, answer or drop leaves this browser."</p>
            {(!manifest.missing.is_empty()).then(|| view! { <p>"This copy of the site lacks: " {manifest.missing.join(", ")} "."</p> })}
        </footer>
    }
}
