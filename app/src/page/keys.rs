//! Single-key shortcuts.

use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent};

/// Passes on each key in upper case for as long as the view lives, unless it was meant for a field or for the browser.
pub fn on_shortcut(act: impl Fn(char) + 'static) {
    let listener =
        window_event_listener(ev::keydown, move |event| shortcut(&event).into_iter().for_each(&act));
    on_cleanup(move || listener.remove());
}

fn shortcut(event: &KeyboardEvent) -> Option<char> {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    let in_field =
        target.is_some_and(|target| target.matches("input:not([type=range]), select, textarea") == Ok(true));
    let is_ours = !(in_field || event.repeat() || event.ctrl_key() || event.meta_key() || event.alt_key());
    event.key().to_uppercase().parse().ok().filter(|_| is_ours)
}
