//! The page's end of the line to the worker. A worker that fails is replaced on the next call.

use std::rc::Rc;

use driftwise_app::describe;
use driftwise_app::message::{Failure, FailureKind, Request, Response, Slot, pack, unpack};
use driftwise_protocol::{Command, Config, Event, Summary};
use futures::StreamExt;
use futures::channel::mpsc;
use futures::lock::Mutex;
use js_sys::{Reflect, Uint8Array};
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{MessageEvent, Worker, WorkerOptions, WorkerType};

type Incoming = Result<(Response, Vec<Uint8Array>), Failure>;

thread_local! {
    /// The lock also keeps requests in order.
    static LINE: Rc<Mutex<Option<Line>>> = Rc::default();
    static DOWNLOAD: ArcRwSignal<Option<(u64, u64)>> = ArcRwSignal::new(None);
}

struct Line {
    worker: Worker,
    incoming: mpsc::UnboundedReceiver<Incoming>,
    ready: bool,
    _listeners: [Closure<dyn Fn(JsValue)>; 2],
}

impl Line {
    fn open() -> Result<Self, Failure> {
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        let worker = Worker::new_with_options("worker-loader.js", &options).map_err(crash)?;
        let (sender, incoming) = mpsc::unbounded();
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
        Ok(Self { worker, incoming, ready: false, _listeners: [on_message, on_error] })
    }

    async fn exchange(&mut self, request: &Request, files: &[Uint8Array]) -> Incoming {
        if !std::mem::replace(&mut self.ready, true) {
            self.response().await?;
        }
        self.worker.post_message(&pack(request, files)).map_err(crash)?;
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

impl Drop for Line {
    fn drop(&mut self) {
        self.worker.set_onmessage(None);
        self.worker.set_onerror(None);
        self.worker.terminate();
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

/// The bytes so far and in all, while the worker is downloading a file.
pub fn download_progress() -> Option<(u64, u64)> {
    DOWNLOAD.with(ArcRwSignal::get)
}

pub async fn call(request: Request, files: &[Uint8Array]) -> Incoming {
    let shared = LINE.with(Rc::clone);
    let mut slot = shared.lock().await;
    let mut line = slot.take().map_or_else(Line::open, Ok)?;
    let outcome = line.exchange(&request, files).await;
    if !outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Crash) {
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
