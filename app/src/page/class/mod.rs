//! The classroom: one model on the server. Each student gets questions of their own, and all watch one chart.

mod teacher;

use driftwise_protocol::class::{Act, View};
use driftwise_protocol::{Manifest, Reply, StreamInfo};
use futures::StreamExt;
use futures::channel::mpsc;
use leptos::prelude::*;

use crate::browser::{self, Memory};
use crate::comparison::Comparison;
use crate::notice;
use crate::question::{Asking, QuestionCard};
use crate::socket::Socket;
use teacher::TeacherControls;

const RETRY_MS: i32 = 1500;
const STUDENT_KEY: &str = "driftwise-student";

#[derive(Clone, Copy)]
pub struct Class {
    manifest: &'static Manifest,
    /// The last view that the server sent. It stays on show while the connection is lost.
    room: RwSignal<Option<View>>,
    is_connected: RwSignal<bool>,
    socket: StoredValue<Option<Socket>, LocalStorage>,
    /// The last answer, until a view shows that it has arrived.
    unconfirmed: RwSignal<Option<(u64, Reply)>>,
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

    fn stream_of(self, name: Option<&str>) -> &'static StreamInfo {
        name.and_then(|name| self.manifest.stream(name)).unwrap_or(self.manifest.opening())
    }

    /// Joins again whenever the connection is lost, for as long as the view lives.
    async fn attend(self) {
        let student = Memory::shared().get(STUDENT_KEY).unwrap_or_else(browser::unique_word);
        Memory::shared().set(STUDENT_KEY, &student);
        let route = format!("class?{student}.{}", browser::unique_word());
        loop {
            let (sender, mut messages) = mpsc::unbounded();
            let socket = Socket::open(&route, move |data| drop(sender.unbounded_send(data))).ok();
            if self.socket.try_set_value(socket).is_some() {
                return;
            }
            while let Some(Some(data)) = messages.next().await {
                if let Some(room) = data.as_string().and_then(|json| serde_json::from_str(&json).ok()) {
                    self.take_in(room);
                }
            }
            self.is_connected.try_set(false);
            browser::sleep(RETRY_MS).await;
        }
    }

    fn take_in(self, mut room: View) {
        let Some(was_connected) = self.is_connected.try_get_untracked() else { return };
        if room.keeps_open {
            room.open = self.room.with_untracked(|last| last.as_ref()?.open.clone());
        }
        if let Some((query, reply)) = self.unconfirmed.get_untracked() {
            let is_still_open =
                room.open.as_ref().is_some_and(|open| open.query.id == query) && room.notice.is_none();
            if !is_still_open {
                self.unconfirmed.set(None);
            } else if !was_connected {
                self.act(&Act::Answer { query, reply });
            }
        }
        if !was_connected {
            self.is_connected.set(true);
        }
        self.room.set(Some(room));
    }
}

#[component]
pub fn ClassView(manifest: &'static Manifest) -> impl IntoView {
    let (room, is_connected, unconfirmed) = Default::default();
    let class = Class { manifest, room, is_connected, unconfirmed, socket: StoredValue::new_local(None) };
    wasm_bindgen_futures::spawn_local(class.attend());
    let (is_teacher, notice) =
        (class.part(|room| Some(room.is_teacher)), class.part(|room| room.notice.clone()));
    Effect::new(move || {
        notice.get().into_iter().for_each(|text| notice::tell(format!("The server says: {text}.")))
    });
    let (run, data) =
        (class.part(|room| room.run.clone()), class.part(|room| Some(room.run.as_ref()?.setup.data.clone())));
    let count = move |pick: fn(&View) -> usize| move || class.room.with(|room| room.as_ref().map_or(0, pick));
    let is_lost = move || !class.is_connected.get() && is_teacher.get().is_some();
    view! {
        <p class="lede">"One model for the whole class. Each of you gets other questions, and every answer teaches it."</p>
        <Show when=is_lost>
            <p id="lost" class="banner problem" role="alert">"The connection is lost. Trying again…"</p>
        </Show>
        <div class="stage classroom" class:teaching=move || is_teacher.get() == Some(true)>
            <section class="card ask" aria-label="Your part">
                <fieldset disabled=is_lost>
                    {move || match is_teacher.get() {
                        None => view! { <div class="waiting"><p role="status">"Connecting to the class…"</p></div> }.into_any(),
                        Some(true) => view! { <TeacherControls class /> }.into_any(),
                        Some(false) => view! { <Seat class /> }.into_any(),
                    }}
                </fieldset>
            </section>
            <section id="board" class="card race" aria-label="Scores">
                {move || match run.get() {
                    Some(run) => view! { <Comparison manifest setup=run.setup accuracy=run.accuracy /> }.into_any(),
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
fn Seat(class: Class) -> impl IntoView {
    let (open, setup) =
        (class.part(|room| room.open.clone()), class.part(|room| Some(room.run.as_ref()?.setup.clone())));
    let (paused, can_undo) =
        (class.part(|room| Some(room.run.as_ref()?.paused)), class.part(|room| Some(room.can_undo)));
    let current = Memo::new(move |_| {
        open.get().filter(|_| class.unconfirmed.get().is_none() && class.is_connected.get())
    });
    let reply = move |reply: Reply| {
        if let Some(open) = current.get_untracked() {
            class.unconfirmed.set(Some((open.query.id, reply)));
            class.act(&Act::Answer { query: open.query.id, reply });
        }
    };
    let idle = move || match setup.get() {
        _ if class.unconfirmed.get().is_some() => "Sending your answer…",
        _ if !class.is_connected.get() => "Waiting for the connection.",
        None => "You are in. Wait for the teacher to start.",
        Some(setup) if !setup.asks(class.manifest) => {
            "This method asks no questions, so just watch the chart."
        }
        Some(_) => "No question for you right now.",
    };
    let asking = Asking {
        current,
        stream: Signal::derive(move || class.stream_of(setup.get().map(|setup| setup.data).as_deref())),
        idle: Signal::derive(idle),
        shows_offensive: Signal::stored(false),
        offers_every_class: Signal::stored(true),
        reply: Callback::new(reply),
        can_undo: Signal::derive(move || can_undo.get() == Some(true)),
        undo: Callback::new(move |()| {
            (can_undo.get_untracked() == Some(true))
                .then_some(Act::Undo)
                .iter()
                .for_each(|act| class.act(act))
        }),
    };
    view! {
        <Show when=move || paused.get() == Some(true)><p class="banner" role="status">"The teacher has paused the stream."</p></Show>
        <QuestionCard asking />
    }
}
