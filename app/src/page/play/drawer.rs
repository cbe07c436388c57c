//! The settings. Their controls are made from the engine's own description of its methods.

use driftwise_protocol::setup::{MAX_BATCH, Setup, UNANSWERED, offered, preset};
use driftwise_protocol::{MethodInfo, Range, SOURCE, SettingInfo, StreamInfo, User, as_typed};
use leptos::prelude::*;
use serde_json::Value;

use super::share::Share;
use super::story::{Scenario, carded};
use super::{Consent, Play};
use crate::controls::{Field, Select, Switch};
use crate::item::percent;

pub(super) fn user_title(user: User) -> String {
    match user {
        User::Person => "you".to_owned(),
        User::Noisy(share) => format!("computer, {} careless", percent(share)),
        _ => "computer".to_owned(),
    }
}

#[component]
pub fn Drawer(play: Play) -> impl IntoView {
    // These change rarely, and rebuilding a control would take the focus from it.
    let data = Memo::new(move |_| play.setup.with(|setup| (setup.data.clone(), setup.own)));
    let method =
        Memo::new(move |_| (play.setup.with(|setup| setup.method.name.clone()), play.stream().modality));
    let settings = move || {
        let (name, modality) = method.get();
        let info = play.manifest.catalog.method(&name)?;
        let applicable = info.settings.iter().filter(|setting| setting.default_for(modality).is_some());
        Some(view! {
            <fieldset>
                <legend>{info.title.as_str()} " settings"</legend>
                <p class="muted wide">{info.summary.as_str()}</p>
                {applicable.map(|setting| view! { <Setting play setting /> }).collect_view()}
            </fieldset>
        })
    };
    view! {
        <details class="drawer">
            <summary>"Settings and sharing"</summary>
            <Share play />
            {move || data.with(|_| untrack(|| view! { <StreamControls play /> <MethodControls play /> }))}
            {settings}
        </details>
    }
}

#[component]
fn StreamControls(play: Play) -> impl IntoView {
    let stream = untrack(|| play.stream());
    let other = |stream: &'static StreamInfo| view! { <Scenario play stream title=&stream.title /> };
    let number = move |read: fn(&Setup) -> u64| Signal::derive(move || Value::from(play.setup.with(read)));
    view! {
        <fieldset>
            <legend>"Stream"</legend>
            <div class="scenarios wide" role="group" aria-label="More data">{carded(play).1.into_iter().map(other).collect_view()}</div>
            <Field
                label="Batch size"
                help="Starts another run"
                range=Range::Count { min: 1, max: MAX_BATCH as u64 }
                value=number(|setup| setup.batch as u64)
                on_change=move |size| play.change(|setup| setup.batch = size.as_u64().unwrap_or(1) as usize)
            />
            <Field
                label="Seed"
                help="Starts another run"
                range=Range::Count { min: 0, max: u32::MAX.into() }
                value=number(|setup| setup.seed)
                on_change=move |seed| play.change(|setup| setup.seed = seed.as_u64().unwrap_or(0))
            />
            {stream.is_comments().then(|| view! {
                <Switch
                    label="Blur likely toxic comments"
                    value=Signal::derive(move || play.consent.get() != Some(Consent::Shown))
                    on_change=move |veiled| play.consent(if veiled { Consent::Veiled } else { Consent::Shown })
                />
            })}
        </fieldset>
    }
}

#[component]
fn MethodControls(play: Play) -> impl IntoView {
    let (manifest, stream) = (play.manifest, untrack(|| play.stream()));
    let fitting = || offered(manifest, stream);
    let option = |method: &MethodInfo| {
        (
            method.name.clone(),
            method.title.clone() + if method.name == SOURCE { " (the original model)" } else { "" },
        )
    };
    let (methods, baselines) =
        (fitting().map(option).collect(), fitting().filter(|method| !method.asks).map(option));
    let baselines = [(UNANSWERED.to_owned(), "the same, with no answers".to_owned())]
        .into_iter()
        .chain(baselines)
        .collect();
    let mut users = vec![User::Person, User::Simulated, User::Noisy(0.1), User::Noisy(0.3), User::Noisy(0.5)];
    users.extend(Some(play.setup.get_untracked().user).filter(|linked| !users.contains(linked)));
    let choose = move |name: String| {
        play.change(|setup| {
            (setup.method, setup.baseline) = (preset(manifest, &name, stream), UNANSWERED.to_owned())
        })
    };
    view! {
        <fieldset>
            <legend>"Methods"</legend>
            <Select
                label="Method"
                help="Starts another run"
                options=methods
                value=Signal::derive(move || play.setup.get().method.name)
                on_change=choose
            />
            <Select
                label="Rival"
                options=baselines
                value=Signal::derive(move || play.setup.get().baseline)
                on_change=move |name| play.change(|setup| setup.baseline = name)
            />
            <Select
                label="Who answers"
                options=users.into_iter().map(|user| (user.to_string(), user_title(user))).collect()
                value=Signal::derive(move || play.setup.get().user.to_string())
                on_change=move |user| play.change(|setup| setup.user = user.parse().unwrap_or(User::Person))
            />
            <dl class="counts wide">
                <div><dt>"Share asked about"</dt><dd id="asked">{move || format!("{:.1}%", 100.0 * play.record.with(|record| record.accuracy.asked_share()))}</dd></div>
                <div><dt>"Distance from the original weights"</dt><dd id="drift">{move || format!("{:.3}", play.record.with(|record| record.distance_from_source))}</dd></div>
            </dl>
        </fieldset>
    }
}

#[component]
fn Setting(play: Play, setting: &'static SettingInfo) -> impl IntoView {
    let (label, help) = (setting.name.as_str(), setting.summary.as_str());
    let value = Signal::derive(move || {
        play.setup.with(|setup| setup.method.settings.get(label).cloned().unwrap_or_default())
    });
    let set =
        move |value: Value| play.change(|setup| drop(setup.method.settings.insert(label.to_owned(), value)));
    match &setting.range {
        Range::Choice { options } => {
            let options = options.iter().map(|option| (option.clone(), option.clone())).collect();
            view! { <Select label help options value=Signal::derive(move || as_typed(&value.get())) on_change=move |option| set(option.into()) /> }.into_any()
        }
        Range::Switch => view! { <Switch label help value=Signal::derive(move || value.get() == true) on_change=move |on| set(on.into()) /> }.into_any(),
        range => view! { <Field label help range=range.clone() value on_change=set /> }.into_any(),
    }
}
