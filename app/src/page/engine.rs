//! The page's end of the line to the engine, in a worker or on the server. A line that fails is opened again on the next call.

use std::cell::Cell;
use std::rc::Rc;

use driftwise_app::describe;
use driftwise_app::message::{pack, unpack};
use driftwise_protocol::line::{Failure, FailureKind, Request, Response, Slot, frame, unframe};
use driftwise_protocol::{Command, Config, Event, Summary};
use futures::StreamExt;
use futures::channel::mpsc;
use futures::lock::Mutex;
use js_sys::{Reflect, Uint8Array};
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{MessageEvent, Worker, WorkerOptions, WorkerType};

use crate::socket::Socket;

type Incoming = Result<(Response, Vec<Uint8Array>), Failure>;

thread_local! {
    /// The lock also keeps requests in order.
    static LINE: Rc<Mutex<Option<Line>>> = Rc::default();
    static USES_SERVER: Cell<bool> = const { Cell::new(false) };
    static DOWNLOAD: ArcRwSignal<Option<(u64, u64)>> = ArcRwSignal::new(None);
}

struct Line {
    end: End,
    incoming: mpsc::UnboundedReceiver<Incoming>,
    ready: bool,
}

enum End {
    Worker { worker: Worker, _listeners: [Closure<dyn Fn(JsValue)>; 2] },
    Server(Socket),
}

impl End {
    fn worker(sender: mpsc::UnboundedSender<Incoming>) -> Result<Self, Failure> {
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        let worker = Worker::new_with_options("worker-loader.js", &options).map_err(crash)?;
        let listener = |read: fn(JsValue) -> Incoming| {
            let sender = sender.clone();
            Closure::<dyn Fn(JsValue)>::new(move |event| drop(sender.unbounded_send(read(event))))
        };
        let on_message = listener(|event| unpack(&event.unchecked_into::<MessageEvent>().data()));
        let on_error = listener(|event| {
            let message =
                Reflect::get(&event, &"message".into()).ok().and_then(|message| message.as_string());
            Err(FailureKind::Crash
                .with(message.unwrap_or_else(|| "the engine could not be loaded".to_owned())))
        });
        worker.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
        worker.set_onerror(Some(on_error.as_ref().unchecked_ref()));
        Ok(Self::Worker { worker, _listeners: [on_message, on_error] })
    }

    fn server(sender: mpsc::UnboundedSender<Incoming>) -> Result<Self, Failure> {
        let read = |data: Option<JsValue>| {
            let data =
                data.ok_or_else(|| FailureKind::Crash.with("the connection to the server was lost"))?;
            let bytes = Uint8Array::new(&data).to_vec();
            unframe(&bytes)
                .map(|(response, files)| (response, files.into_iter().map(Uint8Array::from).collect()))
        };
        let socket = Socket::open("engine", move |data| drop(sender.unbounded_send(read(data))));
        socket.map(Self::Server).map_err(|why| FailureKind::Crash.with(why))
    }
}

impl Line {
    fn open() -> Result<Self, Failure> {
        let (sender, incoming) = mpsc::unbounded();
        let end = if USES_SERVER.get() { End::server(sender) } else { End::worker(sender) }?;
        Ok(Self { end, incoming, ready: false })
    }

    async fn exchange(&mut self, request: &Request, files: &[Uint8Array]) -> Incoming {
        if !self.ready {
            self.response().await?;
            self.ready = true;
        }
        let sent = match &self.end {
            End::Worker { worker, .. } => worker.post_message(&pack(request, files)),
            End::Server(socket) => socket.inner.send_with_u8_array(&frame(
                request,
                &files.iter().map(Uint8Array::to_vec).collect::<Vec<_>>(),
            )),
        };
        sent.map_err(crash)?;
        self.response().await
    }

    async fn response(&mut self) -> Incoming {
        loop {
            match self.incoming.next().await.ok_or_else(unexpected)?? {
                (Response::Downloading { bytes, total }, _) => {
                    DOWNLOAD.with(|download| download.set(Some((bytes, total))))
                }
                (Response::Failed(failure), _) => return Err(failure),
                response => return Ok(response),
            }
        }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        if let Self::Worker { worker, .. } = self {
            worker.set_onmessage(None);
            worker.set_onerror(None);
            worker.terminate();
        }
    }
}

fn crash(error: JsValue) -> Failure {
    FailureKind::Crash.with(describe(error))
}

pub fn unexpected() -> Failure {
    FailureKind::Crash.with("the engine gave an unexpected response")
}

/// Starts loading the worker ahead of the first call.
pub fn warm_up() {
    if let Some(mut line) = LINE.with(Rc::clone).try_lock() {
        *line = Line::open().ok();
    }
}

/// Ends the worker, so that the server takes every call. It must come before the first one.
pub fn use_server() {
    USES_SERVER.set(true);
    LINE.with(Rc::clone).try_lock().into_iter().for_each(|mut line| *line = None);
}

/// Returns the bytes so far and in all, while the worker is downloading a file.
pub fn download_progress() -> Option<(u64, u64)> {
    DOWNLOAD.with(ArcRwSignal::get)
}

pub async fn call(request: Request, files: &[Uint8Array]) -> Incoming {
    let shared = LINE.with(Rc::clone);
    let mut slot = shared.lock().await;
    let mut line = slot.take().map_or_else(Line::open, Ok)?;
    let outcome = line.exchange(&request, files).await;
    if line.ready && !outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Crash) {
        *slot = Some(line);
    }
    DOWNLOAD.with(|download| download.maybe_update(|download| download.take().is_some()));
    outcome
}

pub struct Sent {
    pub events: Vec<Event>,
    pub config: Box<Config>,
    pub snapshot: Option<Uint8Array>,
}

pub async fn send(slot: Slot, commands: Vec<Command>, save: bool) -> Result<Sent, Failure> {
    match call(Request::Send { slot, commands, save }, &[]).await? {
        (Response::Events { events, config }, mut files) => {
            Ok(Sent { events, config, snapshot: files.pop() })
        }
        _ => Err(unexpected()),
    }
}

pub async fn summary(slot: Slot) -> Result<Box<Summary>, Failure> {
    match call(Request::Summary { slot }, &[]).await? {
        (Response::Summary(summary), _) => Ok(summary),
        _ => Err(unexpected()),
    }
}
