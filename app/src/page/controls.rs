//! Labelled form controls.

use driftwise_protocol::{Range, as_typed};
use leptos::prelude::*;
use serde_json::Value;
use web_sys::{HtmlSelectElement, KeyboardEvent};

/// Ties a control to its label and its help.
fn labelled(label: &'static str, help: impl IntoView, control: impl IntoView) -> impl IntoView {
    view! {
        <div class="field">
            <label for=control_id(label)>{label}</label>
            {control.add_any_attr((leptos::attr::id(control_id(label)), leptos::attr::aria_describedby(control_id(label) + "-help")))}
            <small id=control_id(label) + "-help">{help}</small>
        </div>
    }
}

fn control_id(label: &str) -> String {
    format!("set-{}", label.to_lowercase().replace(' ', "-"))
}

/// `options` are (value, title).
#[component]
pub fn Select(
    label: &'static str,
    #[prop(optional)] help: &'static str,
    options: Vec<(String, String)>,
    value: Signal<String>,
    on_change: impl Fn(String) + 'static,
) -> impl IntoView {
    let option = move |(name, title): (String, String)| view! { <option value=name.clone() prop:selected=move || value.get() == name>{title}</option> };
    let by_pointer = StoredValue::new(false);
    let changed = move |event| {
        let (list, leaves) = (event_target::<HtmlSelectElement>(&event), by_pointer.get_value());
        on_change(list.value());
        // The choice may have been overruled, which leaves the signal as it was.
        list.set_value(&value.try_get_untracked().unwrap_or_default());
        // The next key is then for the question again.
        if leaves {
            let _ = list.blur();
        }
    };
    let key_down = move |event: KeyboardEvent| {
        by_pointer.set_value(false);
        ignore_letters(&event);
    };
    let options = options.into_iter().map(option).collect_view();
    labelled(
        label,
        help,
        view! { <select on:change=changed on:keydown=key_down on:pointerdown=move |_| by_pointer.set_value(true)>{options}</select> },
    )
}

/// A list would take an answer's key as the start of an option, and choose that at once.
pub fn ignore_letters(event: &KeyboardEvent) {
    if event.key().parse().is_ok_and(char::is_alphanumeric)
        && !(event.ctrl_key() || event.meta_key() || event.alt_key())
    {
        event.prevent_default();
    }
}

#[component]
pub fn Switch(
    label: &'static str,
    #[prop(optional)] help: &'static str,
    value: Signal<bool>,
    on_change: impl Fn(bool) + 'static,
) -> impl IntoView {
    labelled(
        label,
        help,
        view! { <input type="checkbox" prop:checked=value on:change=move |event| on_change(event_target_checked(&event)) /> },
    )
}

/// Shows a number, which is passed on only if it is in range.
#[component]
pub fn Field(
    label: &'static str,
    help: &'static str,
    range: Range,
    value: Signal<Value>,
    on_change: impl Fn(Value) + 'static,
) -> impl IntoView {
    let complaint = RwSignal::new(None::<String>);
    let shown = Memo::new(move |_| as_typed(&value.get()));
    let changed = move |event| {
        // Many keyboards offer only a decimal comma.
        let accepted = range.accept(&event_target_value(&event).replace(',', ".").into());
        complaint.set(accepted.is_none().then(|| format!("Not used: it must be {range}.")));
        accepted.into_iter().for_each(&on_change);
    };
    let invalid = move || complaint.with(Option::is_some).to_string();
    let input =
        view! { <input inputmode="decimal" prop:value=shown aria-invalid=invalid on:change=changed /> };
    labelled(label, move || complaint.get().unwrap_or_else(|| help.to_owned()), input)
}
