//! The first screen: the story, one item with its question and its effect, one chart, and the transport.

use driftwise_protocol::line::{Failure, FailureKind};
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{DeviceChoice, Task, User};
use leptos::prelude::*;

use super::drawer::Drawer;
use super::effect::EffectView;
use super::map::FeatureMap;
use super::scores::{Counts, Scores};
use super::story::{Scenarios, Story};
use super::strip::Strip;
use super::{Consent, Play, Status, share};
use crate::browser::Memory;
use crate::diagram::{ModelDiagram, Part};
use crate::engine;
use crate::question::{Asking, QuestionCard};
use crate::shift::ShiftControls;

/// A model of more megabytes than this is downloaded only once the visitor agrees.
const LARGE_DOWNLOAD: u64 = 20;

#[component]
pub fn PlayView(play: Play) -> impl IntoView {
    // Finishing the stream must not take away a question that is still on show.
    let stage = Memo::new(move |_| Some(play.status.get()).filter(|_| !play.has_session()));
    let shift = Callback::new(move |shifts| play.change(|setup| setup.shifts = shifts));
    view! {
        <Scenarios play />
        <Story play />
        <div class="stage">
            <div class="column">
                <section class="card ask" aria-label="Question">
                    {move || match stage.get() {
                        None => view! {
                            <QuestionCard asking=asking(play)>
                                <ShiftControls manifest=play.manifest setup=play.setup on_change=shift />
                            </QuestionCard>
                        }.into_any(),
                        Some(Status::Warning) => view! { <Warning play /> }.into_any(),
                        Some(Status::Stopped(failure)) => view! { <Fault play failure /> }.into_any(),
                        Some(_) => view! { <Loading /> }.into_any(),
                    }}
                </section>
                <section class="card effect" aria-label="The answer's effect"><EffectView play /></section>
                <Show when=move || play.stream().images.is_some()>
                    <section class="card inside" aria-labelledby="inside-title">
                        <h2 id="inside-title">"Inside the model"</h2>
                        <ModelDiagram manifest=play.manifest lit=&[Part::BatchNorm, Part::Head] />
                        <p class="muted">
                            "With no answers, its layers can only get used to the new look of things. Your answers teach its head. "
                            <a href="#learn">"The lessons explain both."</a>
                        </p>
                    </section>
                </Show>
            </div>
            <div class="column">
                <section class="card race" aria-label="Scores">
                    <Scores play />
                    <div class="foot"><Counts play /> <Transport play /></div>
                </section>
                <Show when=move || play.stream().task == Task::Classification>
                    <section class="card" aria-label="Map"><FeatureMap play /></section>
                </Show>
            </div>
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
        offers_every_class: Signal::derive(move || {
            play.setup.with(|setup| setup.offers_every_class(play.manifest))
        }),
        reply: Callback::new(move |reply| play.reply(reply)),
        can_undo: Signal::derive(move || !play.undo_points.with(Vec::is_empty)),
        undo: Callback::new(move |()| play.undo()),
    }
}

fn idle_reason(play: Play) -> &'static str {
    let setup = play.setup.get();
    match () {
        () if play.status.get() == Status::Finished => "That was the last item.",
        () if !setup.asks(play.manifest) => "This method asks no questions. It works from the inputs alone.",
        () if setup.user != User::Person => "The computer is answering, from the true labels.",
        () if play.paused.get() => "Paused. Play or step for the next question.",
        () => "The model is at work. It will ask when it is unsure.",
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

/// Returns the megabytes of the stream's model if they are many, and the name under which a yes to them is kept.
fn large_download(play: Play) -> Option<(u64, String)> {
    let (stream, is_served) = (play.stream(), play.manifest.hosting.engine);
    let megabytes = stream.files.as_ref()?.megabytes();
    (megabytes > LARGE_DOWNLOAD && !is_served)
        .then(|| (megabytes, format!("driftwise-download {}", stream.model)))
}

pub(super) fn needs_agreement(play: Play) -> bool {
    if play.stream().is_comments() {
        return play.consent.get().is_none();
    }
    large_download(play).is_some_and(|(_, key)| {
        !play.agreed.with(|agreed| agreed.contains(&key)) && Memory::shared().get(&key).is_none()
    })
}

#[component]
fn Warning(play: Play) -> impl IntoView {
    let size = move || {
        large_download(play).map(|(megabytes, _)| format!("The model is a download of about {megabytes} MB."))
    };
    let agree = move |_| {
        if let Some((_, key)) = untrack(|| large_download(play)) {
            Memory::shared().set(&key, "agreed");
            play.agreed.update(|agreed| agreed.push(key));
        }
    };
    let download = move || {
        view! { <h2>"This scenario needs a larger model"</h2> <p>{size} " The browser keeps it for next time."</p> <button class="primary" on:click=agree>"Download and start"</button> }
    };
    view! {
        <div class="waiting">
            <Show when=move || play.stream().is_comments() fallback=download>
                <h2>"Comments can be offensive"</h2>
                <p>"This model looks for toxic comments, so some are insulting, and real ones can be hateful or obscene. Those that are likely toxic stay blurred unless you choose to see them."</p>
                <p class="muted">{size}</p>
                <div class="row">
                    <button class="primary" on:click=move |_| play.consent(Consent::Veiled)>"Continue, blurred"</button>
                    <button on:click=move |_| play.consent(Consent::Shown)>"Show everything"</button>
                </div>
            </Show>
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
        FailureKind::Download => play.restart(),
        FailureKind::Crash => {
            play.device.set(DeviceChoice::Cpu);
            play.restart();
        }
        FailureKind::Input | FailureKind::Snapshot => {
            play.start_new(Setup::usual(play.manifest, play.stream()))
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
                    {move || if is_person() { "Let the computer answer" } else { "Take the questions back" }}
                </button>
            </Show>
        </div>
    }
}
