//! The line between the page and an engine, in a worker or on a server. Each request gets one response, in order.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::collection::{Contents, Labelling, Sorted};
use crate::{Command, Config, DeviceChoice, Event, MethodChoice, StreamInfo, Summary};

/// An engine holds one session for each, so a lesson leaves the visitor's run alone.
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
        /// Whether the snapshot is of another stream, so that only what it has learned goes on.
        #[serde(default)]
        carries: bool,
        config: Box<Config>,
        baselines: Vec<MethodChoice>,
        device: DeviceChoice,
    },
    /// Goes back to an earlier snapshot of the same session, which is the file.
    Rewind {
        slot: Slot,
    },
    /// With `save`, or if a person is asked something, the response's file is a snapshot taken after the commands.
    Send {
        slot: Slot,
        commands: Vec<Command>,
        save: bool,
    },
    Summary {
        slot: Slot,
    },
    /// The benchmark sets whether the CPU runs the reference kernels in place of its own.
    Kernels {
        reference: bool,
    },
    /// Reads the visitor's files as data for this stream's model. The response's file is that data, packed, if any
    /// could be read.
    Read {
        stream: Box<StreamInfo>,
        names: Vec<String>,
        /// What a table's labels may name.
        classes: Vec<String>,
    },
    /// The files are packed data, and the response's is all of it as one.
    Join,
    /// Reads a few more of the visitor's items, and predicts all that are read. With a file, it starts on that data.
    Sort {
        stream: Box<StreamInfo>,
        device: DeviceChoice,
        /// The texts of a collection that has no file. Later requests may add to them.
        typed: Vec<String>,
        labelling: Labelling,
        /// How many of the items the page already has. With none, a typed collection starts again.
        known: usize,
    },
    /// The file is a snapshot.
    Inspect,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "response", rename_all = "snake_case")]
pub enum Response {
    /// Sent when the engine can take requests, and in answer to `Kernels`, `Rewind` and `Join`.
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
    Read(Contents),
    Sorted(Sorted),
    /// The set-up that the snapshot was made under.
    Inspected(Box<Config>),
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
    /// The device, the worker or the connection was lost. The line must be opened again.
    Crash,
}

impl FailureKind {
    pub fn with(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into() }
    }
}

/// Returns a message on a WebSocket: its JSON and then its files, each after its length as a little-endian u32.
pub fn frame(message: &impl Serialize, files: &[Vec<u8>]) -> Vec<u8> {
    let (json, mut bytes) = (serde_json::to_vec(message).unwrap_or_default(), Vec::new());
    for part in std::iter::once(&json).chain(files) {
        bytes.extend((part.len() as u32).to_le_bytes());
        bytes.extend(part);
    }
    bytes
}

pub fn unframe<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<(T, Vec<&[u8]>), Failure> {
    let mut parts = Vec::new();
    while let Some((length, mut rest)) = bytes.split_first_chunk() {
        parts.push(
            rest.split_off(..u32::from_le_bytes(*length) as usize)
                .ok_or_else(|| mismatch("a part is cut short"))?,
        );
        bytes = rest;
    }
    let (json, files) = parts.split_first().ok_or_else(|| mismatch("a message is empty"))?;
    Ok((serde_json::from_slice(json).map_err(mismatch)?, files.to_vec()))
}

pub fn mismatch(why: impl std::fmt::Display) -> Failure {
    FailureKind::Crash.with(format!("the page and its engine do not match ({why})"))
}
