//! The settings. Their controls are made from the engine's own description of its methods and shifts.

use driftwise_protocol::setup::{MAX_BATCH, Setup, UNANSWERED, offered, preset, shifts};
use driftwise_protocol::{Range, SettingInfo, User, as_typed};
use leptos::prelude::*;
use serde_json::Value;

use super::share::Share;
use super::{Consent, Play};
use crate::controls::{Field, Select, Switch};

/// The entry of the shift list that plays every shift in turn.
const IN_TURN: &str = "in-turn";
const OWN: &str = "own";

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
            {move || data.with(|_| untrack(|| view! { <StreamControls play /> <MethodControls play /> }))}
            {settings}
            <Share play />
        </details>
    }
}

#[component]
fn StreamControls(play: Play) -> impl IntoView {
    let (manifest, stream, own) = (play.manifest, untrack(|| play.stream()), play.setup.get_untracked().own);
    let streams = manifest.streams.iter().map(|stream| (stream.data.clone(), stream.title.clone()));
    let streams = streams.chain(own.then(|| (OWN.to_owned(), "Your files".to_owned()))).collect();
    let fitting = move || shifts(manifest, stream, own);
    let shifts = [("clean", "none (clean)"), (IN_TURN, "each in turn")]
        .map(|(value, title)| (value.to_owned(), title.to_owned()));
    let shifts = shifts
        .into_iter()
        .chain(fitting().map(|shift| {
            let stand_in = match shift.name.as_str() {
                "frost" => " (generated texture)",
                "spelling" if stream.misspellings.is_none() => " (small built-in list)",
                _ => "",
            };
            (shift.name.clone(), shift.name.replace('_', " ") + stand_in)
        }))
        .collect();

    let first = move || {
        play.setup.with(|setup| {
            setup.shifts[0].split_once(':').map(|(name, level)| (name.to_owned(), level.to_owned()))
        })
    };
    let shift = Signal::derive(move || match first() {
        _ if play.setup.with(|setup| setup.shifts.len() > 1) => IN_TURN.to_owned(),
        first => first.map_or("clean".to_owned(), |(name, _)| name),
    });
    let level = Signal::derive(move || first().map_or("5".to_owned(), |(_, level)| level));
    let set_shifts = move |name: String, level: String| {
        let chosen = fitting()
            .filter(|shift| name == IN_TURN || shift.name == name)
            .map(|shift| format!("{}:{level}", shift.name));
        let specs = Some(chosen.collect::<Vec<_>>()).filter(|specs| !specs.is_empty());
        play.change(|setup| setup.shifts = specs.unwrap_or_else(|| vec!["clean".to_owned()]));
    };
    let number = move |read: fn(&Setup) -> u64| Signal::derive(move || Value::from(play.setup.with(read)));
    view! {
        <fieldset>
            <legend>"Stream"</legend>
            <Select
                label="Data"
                options=streams
                value=Signal::stored(if own { OWN.to_owned() } else { stream.data.clone() })
                on_change=move |name| manifest.stream(&name).into_iter().for_each(|stream| play.open(stream))
            />
            <Select label="Shift" options=shifts value=shift on_change=move |name| set_shifts(name, level.get_untracked()) />
            <Select
                label="Severity"
                options=(1..=5).map(|level| (level.to_string(), level.to_string())).collect()
                value=level
                on_change=move |level| set_shifts(shift.get_untracked(), level)
            />
            <Field
                label="Batch size"
                help="Starts a new run"
                range=Range::Count { min: 1, max: MAX_BATCH as u64 }
                value=number(|setup| setup.batch as u64)
                on_change=move |size| play.change(|setup| setup.batch = size.as_u64().unwrap_or(1) as usize)
            />
            <Field
                label="Seed"
                help="Starts a new run"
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
    let methods = fitting().map(|method| (method.name.clone(), method.title.clone())).collect();
    let baselines =
        fitting().filter(|method| !method.asks).map(|method| (method.name.clone(), method.title.clone()));
    let baselines = [(UNANSWERED.to_owned(), "the same, with no answers".to_owned())]
        .into_iter()
        .chain(baselines)
        .collect();
    let mut users = vec![User::Person, User::Simulated, User::Noisy(0.1), User::Noisy(0.3), User::Noisy(0.5)];
    users.extend(Some(play.setup.get_untracked().user).filter(|linked| !users.contains(linked)));
    let title = |user: User| match user {
        User::Person => "you".to_owned(),
        User::Noisy(share) => format!("simulated, {} careless", crate::item::percent(share)),
        _ => "simulated".to_owned(),
    };
    view! {
        <fieldset>
            <legend>"Race"</legend>
            <Select
                label="Method"
                options=methods
                value=Signal::derive(move || play.setup.get().method.name)
                on_change=move |name| play.change(|setup| setup.method = preset(manifest, &name, stream))
            />
            <Select
                label="Rival"
                options=baselines
                value=Signal::derive(move || play.setup.get().baseline)
                on_change=move |name| play.change(|setup| setup.baseline = name)
            />
            <Select
                label="Who answers"
                options=users.into_iter().map(|user| (user.to_string(), title(user))).collect()
                value=Signal::derive(move || play.setup.get().user.to_string())
                on_change=move |user| play.change(|setup| setup.user = user.parse().unwrap_or(User::Person))
            />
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
