//! The WebSockets: a visitor's line to the engine, and a seat in the classroom.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;

use axum::Extension;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Path, RawQuery, State, WebSocketUpgrade};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use driftwise_protocol::class::View;
use driftwise_protocol::line::{self, FailureKind, frame};
use tokio::sync::{Semaphore, oneshot, watch};

use super::super::Refusal;
use super::super::access::Role;
use super::super::listen::Seat;
use super::classroom::{Download, Identity};
use super::engine::Call;
use super::link::Link;

/// Each has sessions of its own, which may hold a whole model's gradients.
const MOST_VISITORS: usize = 8;
/// A request may carry a snapshot, or a visitor's files.
const LONGEST_REQUEST: usize = 256 << 20;
const LONGEST_ACT: usize = 16 << 10;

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

    async fn serve_visitor(&self, socket: WebSocket) -> Option<()> {
        let (place, presence, mut link) = (self.visitors.try_acquire(), self.arrive(), Link::new(socket));
        let full =
            || FailureKind::Download.with(format!("the server's engine has its {MOST_VISITORS} visitors"));
        let greeting = if place.is_ok() { line::Response::Ready } else { line::Response::Failed(full()) };
        link.send(Message::Binary(frame(&greeting, &[]).into())).await?;
        while place.is_ok() {
            if let Message::Binary(request) = link.receive().await? {
                let (reply, response) = oneshot::channel();
                self.calls.send(Call::Request(presence.0, request, reply)).ok()?;
                let response = link.during(response).await?.ok()?;
                link.send(Message::Binary(response.into())).await?;
            }
        }
        None
    }

    async fn serve_member(&self, socket: WebSocket, identity: Identity) -> Option<()> {
        let (presence, (view, mut views), mut link) =
            (self.arrive(), watch::channel(View::default()), Link::new(socket));
        self.calls.send(Call::Join { id: presence.0, identity, view }).ok()?;
        let mut last_open = None;
        loop {
            tokio::select! {
                biased;
                message = link.receive() => {
                    if let Message::Text(act) = message? {
                        let (done, finished) = oneshot::channel();
                        self.calls.send(Call::Act(presence.0, serde_json::from_str(&act).ok()?, done)).ok()?;
                        let _ = link.during(finished).await?;
                    }
                }
                changed = views.changed() => {
                    changed.ok()?;
                    let mut view = views.borrow_and_update().clone();
                    view.keeps_open = std::mem::replace(&mut last_open, view.open.clone()) == view.open && view.open.take().is_some();
                    link.send(Message::Text(serde_json::to_string(&view).ok()?.into())).await?;
                }
            }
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
    RawQuery(query): RawQuery,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.max_message_size(LONGEST_ACT).max_frame_size(LONGEST_ACT).on_upgrade(move |socket| async move {
        sockets.serve_member(socket, Identity::new(role == Role::Owner, query.as_deref())).await;
        drop(seat);
    })
}

pub(super) async fn download(
    State(sockets): State<Arc<Sockets>>,
    Path(file): Path<String>,
) -> Result<Response, Refusal> {
    let what = Download::named(&file).ok_or_else(|| Refusal::not_found("a class has no such file"))?;
    let (reply, bytes) = oneshot::channel();
    sockets.calls.send(Call::Download(what, reply)).map_err(|_| Refusal::stopping())?;
    let bytes = bytes
        .await
        .map_err(|_| Refusal::stopping())?
        .map_err(|failure| Refusal::not_found(failure.message))?;
    Ok(([(header::CONTENT_DISPOSITION, "attachment"), (header::CACHE_CONTROL, "no-store")], bytes)
        .into_response())
}
