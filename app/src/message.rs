//! The messages between the page and the worker. Each request gets one response, in order.

use driftwise_protocol::{Command, Config, DeviceChoice, Event, MethodChoice, StreamInfo, Summary};
use js_sys::{Array, Uint8Array};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasm_bindgen::{JsCast, JsValue};

/// The worker holds one session for each, so a lesson leaves the visitor's run alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    Play,
    Lesson,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// Files: the visitor's packed data if `own`, then a snapshot if there is one to resume.
    Start {
        slot: Slot,
        stream: Box<StreamInfo>,
        own: bool,
        config: Box<Config>,
        rivals: Vec<MethodChoice>,
        device: DeviceChoice,
    },
    /// With `save`, the response's file is a snapshot taken after the commands.
    Send {
        slot: Slot,
        commands: Vec<Command>,
        save: bool,
    },
    Summary {
        slot: Slot,
    },
    /// For the benchmark: whether the CPU runs plain burn in place of the tuned operations.
    Kernels {
        plain: bool,
    },
    /// Reads the visitor's files as data for this stream's model. The response's file is that data, packed.
    Read {
        stream: Box<StreamInfo>,
        names: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "response", rename_all = "snake_case")]
pub enum Response {
    /// Sent when the worker can take requests, and in answer to `Kernels`.
    Ready,
    Started {
        device: String,
        passed_over: Option<String>,
        warnings: Vec<String>,
    },
    /// A command that was refused shows as a warning. `config` is the set-up that now holds.
    Events {
        events: Vec<Event>,
        config: Box<Config>,
    },
    Summary(Box<Summary>),
    Read,
    /// Comes before a response, any number of times.
    Downloading {
        bytes: u64,
        total: u64,
    },
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The set-up or the visitor's files.
    Input,
    Snapshot,
    Download,
    /// The device was lost or the worker crashed. The worker must be replaced.
    Crash,
}

impl FailureKind {
    pub fn with(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into() }
    }
}

/// A message travels as its JSON followed by its files, which stay bytes.
pub fn pack(message: &impl Serialize, files: &[Uint8Array]) -> JsValue {
    let json = JsValue::from(serde_json::to_string(message).unwrap_or_default());
    std::iter::once(&json).chain(files.iter().map(AsRef::as_ref)).collect::<Array>().into()
}

pub fn unpack<T: DeserializeOwned>(data: &JsValue) -> Result<(T, Vec<Uint8Array>), Failure> {
    let parts = Array::from(data);
    let message = serde_json::from_str(&parts.get(0).as_string().unwrap_or_default());
    let message = message.map_err(|error| {
        FailureKind::Crash.with(format!("the page and its engine do not match ({error})"))
    })?;
    Ok((message, parts.iter().filter_map(|part| part.dyn_into().ok()).collect()))
}
