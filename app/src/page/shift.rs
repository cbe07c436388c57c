//! The controls for a stream's shift: its kind as a list, and its severity as a slider.

use driftwise_protocol::rolling::shift_title;
use driftwise_protocol::setup::{Setup, shifts};
use driftwise_protocol::{Manifest, Modality};
use leptos::prelude::*;

use crate::controls::Select;

/// The entry of the list that plays every shift in turn.
const IN_TURN: &str = "in-turn";
/// A shift that is chosen while there is none starts at this level.
const FIRST_LEVEL: u32 = 3;

/// `on_change` gets the new shifts. Level 0 is none.
#[component]
pub fn ShiftControls(
    manifest: &'static Manifest,
    setup: Memo<Setup>,
    on_change: Callback<Vec<String>>,
) -> impl IntoView {
    // Rebuilding a control would take the focus from it.
    let data = Memo::new(move |_| setup.with(|setup| (setup.data.clone(), setup.own)));
    move || data.with(|_| untrack(|| controls(manifest, setup, on_change)))
}

fn controls(
    manifest: &'static Manifest,
    setup: Memo<Setup>,
    on_change: Callback<Vec<String>>,
) -> impl IntoView {
    let (stream, own) = setup.with(|setup| (setup.stream(manifest), setup.own));
    let fitting = move || shifts(manifest, stream, own);
    let options = fitting().map(|shift| {
        let stand_in = match shift.name.as_str() {
            "frost" => " (generated texture)",
            "spelling" if stream.misspellings.is_none() => " (small built-in list)",
            _ => "",
        };
        (shift.name.clone(), shift_title(&shift.name) + stand_in)
    });
    let options = options.chain([(IN_TURN.to_owned(), "each in turn".to_owned())]).collect();

    let current = Memo::new(move |_| {
        let shifts = setup.with(|setup| setup.shifts.clone());
        let (name, level) = shifts.first()?.split_once(':')?;
        Some((if shifts.len() > 1 { IN_TURN } else { name }.to_owned(), level.parse::<u32>().ok()?))
    });
    let name = Memo::new(move |last: Option<&String>| {
        let usual = || if stream.modality == Modality::Image { "fog" } else { "keyboard" }.to_owned();
        current.get().map(|(name, _)| name).or(last.cloned()).unwrap_or_else(usual)
    });
    let level = move || current.get().map_or(0, |(_, level)| level);
    let set = move |name: String, level: u32| {
        let chosen = fitting().filter(|shift| level > 0 && (name == IN_TURN || shift.name == name));
        let specs: Vec<_> = chosen.map(|shift| format!("{}:{level}", shift.name)).collect();
        on_change.run(if specs.is_empty() { vec!["clean".to_owned()] } else { specs });
    };
    let reading = move || if level() == 0 { "none".to_owned() } else { format!("{} of 5", level()) };
    view! {
        <Select
            label="Add"
            options
            value=name.into()
            on_change=move |name| set(name, current.get_untracked().map_or(FIRST_LEVEL, |(_, level)| level))
        />
        <div class="field">
            <label for="severity">"Severity " <span class="muted">{reading}</span></label>
            <input
                id="severity"
                type="range"
                min="0"
                max="5"
                prop:value=level
                aria-valuetext=reading
                on:change=move |event| set(name.get_untracked(), event_target_value(&event).parse().unwrap_or(0))
            />
        </div>
    }
}
