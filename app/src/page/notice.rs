//! Messages to the visitor. They float at the foot of the window, so none appears out of sight.

use std::sync::Arc;

use leptos::prelude::*;

use crate::browser;

/// An offer to undo stays for so long.
pub const UNDO_MS: i32 = 20_000;
const MOST_SHOWN: usize = 3;

type Action = Arc<dyn Fn() + Send + Sync>;

struct Notice {
    text: String,
    action: Option<(&'static str, Action)>,
}

thread_local! {
    static NOTICES: ArcRwSignal<Vec<Arc<Notice>>> = ArcRwSignal::default();
}

/// Shows a message until it is dismissed.
pub fn tell(text: impl Into<String>) {
    show(Notice { text: text.into(), action: None });
}

/// Shows a message with a button.
pub fn offer(text: impl Into<String>, label: &'static str, action: impl Fn() + Send + Sync + 'static) {
    show(Notice { text: text.into(), action: Some((label, Arc::new(action))) });
}

/// Offers to undo the latest step, in place of any earlier such offer.
pub fn offer_undo(text: impl Into<String>, undo: impl Fn() + Send + Sync + 'static) {
    const LABEL: &str = "Go back";
    keep(|shown| shown.action.as_ref().is_none_or(|(label, _)| *label != LABEL));
    let notice = show(Notice { text: text.into(), action: Some((LABEL, Arc::new(undo))) });
    wasm_bindgen_futures::spawn_local(async move {
        browser::sleep(UNDO_MS).await;
        dismiss(&notice);
    });
}

fn show(notice: Notice) -> Arc<Notice> {
    let notice = Arc::new(notice);
    NOTICES.with(|notices| {
        notices.update(|shown| {
            shown.retain(|other| other.text != notice.text);
            shown.push(Arc::clone(&notice));
            shown.drain(..shown.len().saturating_sub(MOST_SHOWN));
        })
    });
    notice
}

fn keep(stays: impl Fn(&Arc<Notice>) -> bool) {
    NOTICES.with(|notices| notices.update(|shown| shown.retain(stays)));
}

fn dismiss(notice: &Arc<Notice>) {
    keep(|shown| !Arc::ptr_eq(shown, notice));
}

#[component]
pub fn Notices() -> impl IntoView {
    let entry = |notice: Arc<Notice>| {
        let action = notice.action.clone().map(|(label, action)| {
            let notice = Arc::clone(&notice);
            let act = move |_| {
                dismiss(&notice);
                action();
            };
            view! { <button on:click=act>{label}</button> }
        });
        let text = notice.text.clone();
        view! {
            <div class="notice">
                <p>{text}</p>
                {action}
                <button class="quiet" on:click=move |_| dismiss(&notice)>"Dismiss"</button>
            </div>
        }
    };
    view! {
        <div class="notices" role="status">
            <For each=|| NOTICES.with(ArcRwSignal::get) key=|notice| Arc::as_ptr(notice) as usize children=entry />
        </div>
    }
}
