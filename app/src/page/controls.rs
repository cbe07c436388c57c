//! Labelled form controls.

use driftwise_protocol::{Range, as_typed};
use leptos::prelude::*;
use serde_json::Value;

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
    let changed = move |event| {
        on_change(event_target_value(&event));
        // The choice may have been overruled, which leaves the signal as it was.
        event_target::<web_sys::HtmlSelectElement>(&event)
            .set_value(&value.try_get_untracked().unwrap_or_default());
    };
    labelled(
        label,
        help,
        view! { <select on:change=changed>{options.into_iter().map(option).collect_view()}</select> },
    )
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
