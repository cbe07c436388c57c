//! The classroom: one model on the server. Each student gets questions of their own, and all watch one chart.

mod teacher;

use driftwise_protocol::class::{Act, Run, View};
use driftwise_protocol::setup::UNANSWERED;
use driftwise_protocol::{Manifest, Reply, StreamInfo};
use futures::StreamExt;
use futures::channel::mpsc;
use leptos::prelude::*;

use crate::browser;
use crate::comparison::{BATCHES_IN_VIEW, Comparison};
use crate::question::{Asking, QuestionCard};
use crate::socket::Socket;
use teacher::TeacherControls;

const RETRY_MS: i32 = 2000;

#[derive(Clone, Copy)]
pub struct Class {
    manifest: &'static Manifest,
    /// `None` while there is no connection.
    room: RwSignal<Option<View>>,
    socket: StoredValue<Option<Socket>, LocalStorage>,
}

impl Class {
    fn act(self, act: &Act) {
        let json = serde_json::to_string(act).unwrap_or_default();
        self.socket
            .with_value(|socket| socket.iter().for_each(|socket| drop(socket.inner.send_with_str(&json))));
    }

    /// Returns a part of the room, which notifies only when that part changes.
    fn part<T: PartialEq + Send + Sync + 'static>(self, pick: fn(&View) -> Option<T>) -> Memo<Option<T>> {
        Memo::new(move |_| self.room.with(|room| room.as_ref().and_then(pick)))
    }

    fn stream_of(self, data: Option<&str>) -> &'static StreamInfo {
        data.and_then(|data| self.manifest.stream(data)).unwrap_or(self.manifest.opening())
    }

    /// Joins again whenever the connection is lost, for as long as the view lives.
    async fn attend(self) {
        loop {
            let (sender, mut messages) = mpsc::unbounded();
            let socket = Socket::open("class", move |data| drop(sender.unbounded_send(data))).ok();
            if self.socket.try_set_value(socket).is_some() {
                return;
            }
            while let Some(Some(data)) = messages.next().await {
                self.room.try_set(data.as_string().and_then(|json| serde_json::from_str(&json).ok()));
            }
            self.room.try_set(None);
            browser::sleep(RETRY_MS).await;
        }
    }
}

#[component]
pub fn ClassView(manifest: &'static Manifest) -> impl IntoView {
    let class = Class { manifest, room: RwSignal::default(), socket: StoredValue::new_local(None) };
    wasm_bindgen_futures::spawn_local(class.attend());
    let (is_teacher, notice) =
        (class.part(|room| Some(room.is_teacher)), class.part(|room| room.notice.clone()));
    let (run, data) =
        (class.part(|room| room.run.clone()), class.part(|room| room.run.as_ref()?.config.data.clone()));
    let count = move |pick: fn(&View) -> usize| move || class.room.with(|room| room.as_ref().map_or(0, pick));
    view! {
        <p class="lede">"One model for the whole class. Each of you gets other questions, and every answer teaches it."</p>
        {move || notice.get().map(|notice| view! { <div class="notice" role="status"><p>"The server says: " {notice} "."</p></div> })}
        <div class="stage">
            <section class="card ask" aria-label="Your part">
                {move || match is_teacher.get() {
                    None => view! {
                        <div class="waiting">
                            <p role="status">"Connecting to the class…"</p>
                            <p class="muted">"If the server was restarted, open its new link."</p>
                        </div>
                    }.into_any(),
                    Some(true) => view! { <TeacherControls class /> }.into_any(),
                    Some(false) => view! { <Seat class /> }.into_any(),
                }}
            </section>
            <section class="card race" aria-label="Scores">
                {move || match run.get() {
                    Some(run) => view! { <Chart class run /> }.into_any(),
                    None => view! { <p class="waiting muted">"The chart starts when the teacher does."</p> }.into_any(),
                }}
                <dl class="counts">
                    <div><dt>"Students"</dt><dd id="students">{count(|room| room.students)}</dd></div>
                    <div><dt>"Items"</dt><dd id="seen">{count(|room| room.run.as_ref().map_or(0, |run| run.accuracy.seen))}</dd></div>
                    <div><dt>"The class's answers"</dt><dd id="answers">{count(|room| room.run.as_ref().map_or(0, |run| run.answers))}</dd></div>
                    <Show when=move || is_teacher.get() == Some(false)>
                        <div><dt>"Your answers"</dt><dd id="yours">{count(|room| room.own_answers)}</dd></div>
                    </Show>
                </dl>
            </section>
        </div>
        <p class="muted credit">{move || data.get().map(|data| class.stream_of(Some(&data)).credit.as_str())}</p>
    }
}

#[component]
fn Chart(class: Class, run: Run) -> impl IntoView {
    let Run { config, baseline, accuracy, .. } = run;
    let (stream, method) = (class.stream_of(config.data.as_deref()), config.method.unwrap_or_default());
    let baseline = if baseline == method { UNANSWERED.to_owned() } else { baseline };
    view! { <Comparison manifest=class.manifest stream method baseline accuracy span=BATCHES_IN_VIEW * config.batch.unwrap_or(1) /> }
}

#[component]
fn Seat(class: Class) -> impl IntoView {
    let (current, data) =
        (class.part(|room| room.open.clone()), class.part(|room| room.run.as_ref()?.config.data.clone()));
    let paused = class.part(|room| Some(room.run.as_ref()?.paused));
    let reply = move |reply: Reply| {
        if let Some(open) = current.get_untracked() {
            class.act(&Act::Answer { query: open.query.id, reply });
        }
    };
    let idle = move || match paused.get() {
        None => "You are in. Wait for the teacher to start.",
        Some(true) => "The teacher has paused the stream.",
        Some(false) => "No question for you right now. The stream runs on.",
    };
    let asking = Asking {
        current,
        stream: Signal::derive(move || class.stream_of(data.get().as_deref())),
        idle: Signal::derive(idle),
        shows_offensive: Signal::stored(false),
        reply: Callback::new(reply),
        undo: None,
    };
    view! { <QuestionCard asking /> }
}
