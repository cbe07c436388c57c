//! The thread that runs every visitor's sessions and the class's, so that they share their models.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError};

use axum::body::Bytes;
use driftwise_engine::host::{Outcome, SessionHost};
use driftwise_protocol::class::{Act, View};
use driftwise_protocol::line::{Failure, FailureKind, Request, Response, frame, unframe};
use tokio::sync::{oneshot, watch};

use super::classroom::{Classroom, Download, Identity};
use super::crash::survive;
use super::loader::ServerLoader;

/// A call to the engine, which names its connection by id.
pub(super) enum Call {
    /// A visitor's framed request.
    Request(u64, Bytes, oneshot::Sender<Vec<u8>>),
    Join {
        id: u64,
        identity: Identity,
        view: watch::Sender<View>,
    },
    /// The sender is dropped once the act is done.
    Act(u64, Act, oneshot::Sender<()>),
    Download(Download, oneshot::Sender<Result<Vec<u8>, Failure>>),
    Leave(u64),
}

pub(super) struct Engine {
    loader: ServerLoader,
    visitors: HashMap<u64, SessionHost>,
    classroom: Classroom,
}

impl Engine {
    pub fn new(loader: ServerLoader, classroom: Classroom) -> Self {
        Self { loader, visitors: HashMap::new(), classroom }
    }

    pub fn work(mut self, inbox: &Receiver<Call>) -> anyhow::Result<()> {
        loop {
            let first = match inbox.recv_timeout(self.classroom.until_next_batch()) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                first => first.ok(),
            };
            for call in first.into_iter().chain(inbox.try_iter()).collect::<Vec<_>>() {
                self.take(call);
            }
            self.classroom.tick();
        }
    }

    fn take(&mut self, call: Call) {
        match call {
            Call::Request(id, bytes, reply) => {
                let (response, file) = survive(self.respond(id, &bytes))
                    .unwrap_or_else(|failure| (Response::Failed(failure), None));
                let _ = reply.send(frame(&response, file.as_slice()));
            }
            Call::Join { id, identity, view } => self.classroom.join(id, identity, view),
            Call::Act(id, act, _done) => self.classroom.act(id, act, &mut self.loader),
            Call::Download(what, reply) => drop(reply.send(survive(self.classroom.download(what)))),
            Call::Leave(id) => {
                self.visitors.remove(&id);
                self.classroom.leave(id);
            }
        }
    }

    async fn respond(&mut self, id: u64, bytes: &[u8]) -> Outcome {
        let (mut request, files) = unframe(bytes)?;
        match &mut request {
            Request::Start { stream, .. } | Request::Read { stream, .. } | Request::Sort { stream, .. } => {
                **stream = self.loader.stream(&stream.name)?
            }
            Request::Kernels { .. } => return Err(FailureKind::Input.with("a server keeps its kernels")),
            _ => {}
        }
        let files = files.into_iter().map(<[u8]>::to_vec);
        self.visitors.entry(id).or_default().handle(&mut self.loader, request, files).await
    }
}
