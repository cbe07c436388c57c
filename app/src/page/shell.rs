//! The frame around the views, and which of them shows.

use driftwise_protocol::Manifest;
use leptos::ev;
use leptos::prelude::*;

use crate::class::ClassView;
use crate::learn::{Course, LearnView};
use crate::notice::Notices;
use crate::own::{Own, OwnView};
use crate::play::{Play, PlayView, RunsView};

/// (The address's fragment, the tab's name)
const TABS: [(&str, &str); 5] =
    [("play", "Play"), ("learn", "Learn"), ("own", "Your own"), ("saved", "Saved"), ("class", "Class")];

#[component]
pub fn Shell(manifest: &'static Manifest) -> impl IntoView {
    let hosting = manifest.hosting;
    let is_offered = move |(name, _): &(&str, &str)| {
        if *name == "class" { hosting.classroom } else { !hosting.is_student }
    };
    let tabs = move || TABS.into_iter().filter(is_offered).map(|(name, _)| name);
    let read_route = || window().location().hash().unwrap_or_default().trim_start_matches('#').to_owned();
    let route = RwSignal::new(read_route());
    window_event_listener(ev::hashchange, move |_| route.set(read_route()));
    let tab =
        Memo::new(move |_| route.with(|route| tabs().find(|tab| route.starts_with(tab)).or(tabs().next())));
    let shows = move |name| Signal::derive(move || tab.get() == Some(name));
    // These outlive their views, so that leaving a view loses nothing.
    let visitor = (!hosting.is_student).then(|| {
        let play = Play::start(manifest, shows("play"));
        (play, Course::start(play), Own::start(play, shows("own")))
    });

    let links = TABS.into_iter().filter(is_offered).map(|(name, title)| {
        view! { <a href=format!("#{name}") aria-current=move || (tab.get() == Some(name)).then_some("page")>{title}</a> }
    });
    let footer = move || whereabouts(visitor.map(|(play, ..)| play).filter(|_| tab.get() != Some("class")));
    view! {
        <header>
            <h1><img src="icon.svg" alt="" width="26" height="26" /><span>"driftwise"</span></h1>
            <nav aria-label="Views">{links.collect_view()}</nav>
        </header>
        <main>
            {move || match (tab.get(), visitor) {
                (Some("class"), _) | (_, None) => view! { <ClassView manifest /> }.into_any(),
                (Some("learn"), Some((_, course, _))) => view! { <LearnView course route=route.into() /> }.into_any(),
                (Some("own"), Some((.., own))) => view! { <OwnView own /> }.into_any(),
                (Some("saved"), Some((play, _, own))) => view! { <RunsView play own /> }.into_any(),
                (_, Some((play, ..))) => view! { <PlayView play /> }.into_any(),
            }}
            <Notices />
        </main>
        <footer>
            {footer}
            {(!hosting.is_student).then(|| view! { <p><a href="results.html">"What we measured, and which claims hold"</a></p> })}
            {(!manifest.missing.is_empty()).then(|| view! { <p>"This copy of the site lacks: " {manifest.missing.join(", ")} "."</p> })}
        </footer>
    }
}

/// Returns where the model runs, and where the visitor's input goes. The class has no `play`.
fn whereabouts(play: Option<Play>) -> AnyView {
    let Some(play) = play else {
        let note = "The class's model runs on the teacher's server. Your answers go there, with no name.";
        return view! { <p>{note}</p> }.into_any();
    };
    let privacy = if play.manifest.hosting.engine {
        " What you type, answer or drop goes to this page's server."
    } else {
        " Nothing that you type, answer or drop leaves this browser."
    };
    view! {
        <p id="device">{move || play.device_note.get()}</p>
        <p>{move || play.stream().credit.as_str()} {privacy}</p>
    }
    .into_any()
}
