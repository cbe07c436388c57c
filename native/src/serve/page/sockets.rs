//! The WebSockets: a visitor's line to the engine, and a seat in the classroom.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use axum::Extension;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use driftwise_protocol::class::View;
use driftwise_protocol::line::{self, FailureKind, frame};
use tokio::sync::{Semaphore, oneshot, watch};

use super::super::access::Role;
use super::super::listen::Seat;
use super::engine::Call;

/// Each has sessions of its own, which may hold a whole model's gradients.
const MOST_VISITORS: usize = 8;
/// A request may carry a snapshot, or a visitor's files.
const LONGEST_REQUEST: usize = 256 << 20;
const LONGEST_ACT: usize = 16 << 10;
/// A member who answers no ping for this long has gone, and the question goes to another.
const HEARTBEAT: Duration = Duration::from_secs(30);

pub(super) struct Sockets {
    calls: Sender<Call>,
    count: AtomicU64,
    visitors: Semaphore,
}

/// A connection's id. Dropping it frees what the engine holds for that connection.
struct Presence(u64, Sender<Call>);

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = self.1.send(Call::Leave(self.0));
    }
}

impl Sockets {
    pub fn new(calls: Sender<Call>) -> Self {
        Self { calls, count: AtomicU64::new(0), visitors: Semaphore::new(MOST_VISITORS) }
    }

    fn arrive(&self) -> Presence {
        Presence(self.count.fetch_add(1, Ordering::Relaxed), self.calls.clone())
    }

    async fn serve_visitor(&self, mut socket: WebSocket) -> Option<()> {
        let (place, presence) = (self.visitors.try_acquire(), self.arrive());
        let full =
            || FailureKind::Download.with(format!("the server's engine has its {MOST_VISITORS} visitors"));
        let greeting = if place.is_ok() { line::Response::Ready } else { line::Response::Failed(full()) };
        socket.send(Message::Binary(frame(&greeting, &[]).into())).await.ok()?;
        while place.is_ok() {
            if let Message::Binary(request) = socket.recv().await?.ok()? {
                let (reply, response) = oneshot::channel();
                self.calls.send(Call::Request(presence.0, request, reply)).ok()?;
                socket.send(Message::Binary(response.await.ok()?.into())).await.ok()?;
            }
        }
        None
    }

    async fn serve_member(&self, mut socket: WebSocket, is_teacher: bool) -> Option<()> {
        let (presence, (view, mut views)) = (self.arrive(), watch::channel(View::default()));
        self.calls.send(Call::Join { id: presence.0, is_teacher, view }).ok()?;
        let (mut beats, mut is_heard) = (tokio::time::interval(HEARTBEAT), true);
        beats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let outgoing = tokio::select! {
                biased;
                message = socket.recv() => {
                    is_heard = true;
                    if let Message::Text(act) = message?.ok()? {
                        // One act at a time, so that nobody can flood the engine.
                        let (done, finished) = oneshot::channel();
                        self.calls.send(Call::Act(presence.0, serde_json::from_str(&act).ok()?, done)).ok()?;
                        let _ = finished.await;
                    }
                    continue;
                }
                changed = views.changed() => {
                    changed.ok()?;
                    Message::Text(serde_json::to_string(&*views.borrow_and_update()).ok()?.into())
                }
                _ = beats.tick() => std::mem::take(&mut is_heard).then(|| Message::Ping(Default::default()))?,
            };
            tokio::time::timeout(HEARTBEAT, socket.send(outgoing)).await.ok()?.ok()?;
        }
    }
}

pub(super) async fn visit(
    State(sockets): State<Arc<Sockets>>,
    Extension(seat): Extension<Seat>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.max_message_size(LONGEST_REQUEST).max_frame_size(LONGEST_REQUEST).on_upgrade(
        move |socket| async move {
            sockets.serve_visitor(socket).await;
            drop(seat);
        },
    )
}

pub(super) async fn attend(
    State(sockets): State<Arc<Sockets>>,
    Extension(seat): Extension<Seat>,
    Extension(role): Extension<Role>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.max_message_size(LONGEST_ACT).max_frame_size(LONGEST_ACT).on_upgrade(move |socket| async move {
        sockets.serve_member(socket, role == Role::Owner).await;
        drop(seat);
    })
}
