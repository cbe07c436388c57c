//! The first screen: one item with its question, one chart, and the transport.

use driftwise_protocol::line::{Failure, FailureKind};
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{Detail, DeviceChoice, Input, ItemReport, Modality, Passage, User};
use leptos::prelude::*;

use super::drawer::Drawer;
use super::scores::Scores;
use super::{Begin, Consent, Play, Status, share};
use crate::engine;
use crate::item::{Comment, Picture};
use crate::question::{Asking, QuestionCard};

/// The most items of the latest batch that are shown.
const STRIP: usize = 16;

#[component]
pub fn PlayView(play: Play) -> impl IntoView {
    // Finishing the stream must not take away a question that is still on show.
    let stage = Memo::new(move |_| Some(play.status.get()).filter(|_| !play.has_session()));
    view! {
        <p class="lede">"This model's input has drifted. Answer a few questions, and watch it adapt while it keeps predicting."</p>
        {move || play.notice.get().map(|notice| view! {
            <div class="notice" role="status">
                <p>{notice}</p>
                <button class="quiet" on:click=move |_| play.notice.set(None)>"Dismiss"</button>
            </div>
        })}
        <div class="stage">
            <section class="card ask" aria-label="Question">
                {move || match stage.get() {
                    None => view! { <QuestionCard asking=asking(play) /> }.into_any(),
                    Some(Status::Warning) => view! { <Warning play /> }.into_any(),
                    Some(Status::Stopped(failure)) => view! { <Fault play failure /> }.into_any(),
                    Some(_) => view! { <Loading /> }.into_any(),
                }}
            </section>
            <section class="card race" aria-label="Scores">
                <Scores play />
                <Transport play />
            </section>
        </div>
        <Strip play />
        <Drawer play />
    }
}

fn asking(play: Play) -> Asking {
    Asking {
        current: Memo::new(move |_| play.record.with(|record| record.open.first().cloned())),
        stream: Signal::derive(move || play.stream()),
        idle: Signal::derive(move || idle_reason(play)),
        shows_offensive: Signal::derive(move || play.consent.get() == Some(Consent::Shown)),
        reply: Callback::new(move |reply| play.reply(reply)),
        undo: Some((Signal::derive(move || play.to_undo().is_some()), Callback::new(move |()| play.undo()))),
    }
}

fn idle_reason(play: Play) -> &'static str {
    let setup = play.setup.get();
    match () {
        () if play.status.get() == Status::Finished => "That was the last item.",
        () if !setup.asks(play.manifest) => "This method asks no questions. It works from the inputs alone.",
        () if setup.user != User::Person => "A simulated user is answering, from the true labels.",
        () if play.paused.get() => "Paused. Play or step for the next question.",
        () => "No question right now. The stream runs on.",
    }
}

#[component]
pub fn Loading() -> impl IntoView {
    let megabytes = |bytes: u64| format!("{:.1}", bytes as f64 / 1e6);
    let download = move |(bytes, total)| {
        view! {
            <progress max=total value=bytes aria-label="Download"></progress>
            <p class="muted">{format!("{} of {} MB", megabytes(bytes), megabytes(total))}</p>
        }
    };
    view! {
        <div class="waiting">
            <p role="status">"Getting the model ready…"</p>
            {move || engine::download_progress().map(download)}
        </div>
    }
}

#[component]
fn Warning(play: Play) -> impl IntoView {
    let files = move || play.stream().files.as_ref().filter(|_| !play.manifest.hosting.engine);
    view! {
        <div class="waiting">
            <h2>"Comments can be offensive"</h2>
            <p>"This model looks for toxic comments, so some are insulting, and real ones can be hateful or obscene. Those that are likely toxic stay blurred unless you choose to see them."</p>
            <p class="muted">{move || files().map(|files| format!("The model is a download of about {} MB.", files.megabytes()))}</p>
            <div class="row">
                <button class="primary" on:click=move |_| play.consent(Consent::Veiled)>"Continue, blurred"</button>
                <button on:click=move |_| play.consent(Consent::Shown)>"Show everything"</button>
            </div>
        </div>
    }
}

#[component]
fn Fault(play: Play, failure: Failure) -> impl IntoView {
    let (title, action) = match failure.kind {
        FailureKind::Download | FailureKind::Crash if play.manifest.hosting.engine => {
            ("The server's engine is out of reach", "Try again")
        }
        FailureKind::Download => ("A download failed", "Try again"),
        FailureKind::Crash => ("The engine stopped", "Continue on the CPU"),
        FailureKind::Input | FailureKind::Snapshot => ("This set-up can't run", "Use the usual set-up"),
    };
    let go_on = move |_| match failure.kind {
        FailureKind::Download => play.restart(Begin::Recover),
        FailureKind::Crash => {
            play.device.set(DeviceChoice::Cpu);
            play.restart(Begin::Recover);
        }
        FailureKind::Input | FailureKind::Snapshot => {
            play.replace(Setup::usual(play.manifest, play.stream()), Begin::Stored)
        }
    };
    let answers = play.record.with_untracked(|record| record.given.len());
    view! {
        <div class="waiting" role="alert">
            <h2>{title}</h2>
            <p class="muted">{failure.message}</p>
            {(answers > 0).then(|| view! { <p>{format!("Your answers are kept ({answers}).")}</p> })}
            <div class="row">
                <button class="primary" on:click=go_on>{action}</button>
                {(answers > 0).then(|| view! { <button on:click=move |_| share::download_answers(play)>"Download them"</button> })}
            </div>
        </div>
    }
}

#[component]
fn Transport(play: Play) -> impl IntoView {
    let is_person = move || play.setup.with(|setup| setup.user == User::Person);
    let can_hand_over = move || {
        play.setup.with(|setup| setup.asks(play.manifest)) && !play.record.with(|record| record.unlabelled)
    };
    let stopped = move || play.status.get() != Status::Live;
    let step = move |_| {
        play.paused.set(true);
        play.steps_wanted.update(|steps| *steps += 1);
    };
    let hand_over = move |_| {
        play.change(|setup| {
            setup.user = if setup.user == User::Person { User::Simulated } else { User::Person }
        })
    };
    view! {
        <div class="row transport">
            <button disabled=stopped on:click=move |_| play.paused.update(|paused| *paused = !*paused)>
                {move || if play.paused.get() { "Play" } else { "Pause" }}
            </button>
            <button disabled=stopped on:click=step>"Step"</button>
            <button on:click=move |_| play.reset()>"Reset"</button>
            <Show when=can_hand_over>
                <button class="handover" on:click=hand_over>
                    {move || if is_person() { "Let a simulated user take over" } else { "Take the questions back" }}
                </button>
            </Show>
        </div>
    }
}

/// Shows the latest batch, which shows that the stream runs on between questions.
#[component]
fn Strip(play: Play) -> impl IntoView {
    let entry = move |item: ItemReport| {
        let classes = &untrack(|| play.stream()).classes;
        let class = match &item.detail {
            None => classes.get(item.guess.class).cloned().unwrap_or_default(),
            Some(Detail::Answer { span, .. }) => span.text.clone(),
            Some(Detail::Tags { guesses, .. }) => {
                guesses.iter().map(|guess| classes[guess.class].as_str()).collect::<Vec<_>>().join(" ")
            }
        };
        let (style, sign) = match &item.right[0][..] {
            // A question's answer is not given away.
            _ if item.asked => ("asked", "? "),
            [] => ("", ""),
            right if right.contains(&false) => ("wrong", "✗ "),
            _ => ("right", "✓ "),
        };
        let sensitive = item.may_offend() && untrack(|| play.stream()).is_comments();
        let veiled = Signal::derive(move || sensitive && play.consent.get() != Some(Consent::Shown));
        let input = item.input.map(|input| match input {
            Input::Image(image) => view! { <Picture image label="An image of the stream" /> }.into_any(),
            Input::Text(text) | Input::Passage(Passage { question: text, .. }) => {
                view! { <Comment text clean=None veiled /> }.into_any()
            }
            Input::Words(words) => view! { <Comment text=words.join(" ") clean=None veiled /> }.into_any(),
        });
        view! { <li>{input} <span class=format!("called {style}")>{sign} {class}</span></li> }
    };
    let items =
        move || play.latest.get().map(|batch| batch.items.into_iter().take(STRIP).map(entry).collect_view());
    view! {
        <section class="strip" class:texts=move || play.stream().modality == Modality::Text aria-label="Latest batch">
            <h2>"The latest batch, and what the model called each"</h2>
            <ul>{items}</ul>
        </section>
    }
}
