//! A stored run as bytes: a version, the length of the record's JSON, that JSON, and the engine's snapshot.
//! The two numbers are little-endian u32.

use driftwise_protocol::rolling::domain_title;
use js_sys::Uint8Array;
use serde_json::{Value, json};

use crate::play::record::Record;

const FORMAT: u32 = 3;
const HEADER: u32 = 8;
/// Formats 1 and 2 kept the files of the latest drop under this name.
pub const FORMER_FILES: &str = "own-data";

pub fn encode(record: &Record, snapshot: &Uint8Array) -> [Uint8Array; 2] {
    let json = serde_json::to_vec(record).unwrap_or_default();
    let front = [&FORMAT.to_le_bytes()[..], &(json.len() as u32).to_le_bytes(), &json].concat();
    [front.as_slice().into(), snapshot.clone()]
}

pub fn decode(bytes: &Uint8Array) -> Result<(Record, Uint8Array), String> {
    let number = |at: u32| bytes.subarray(at, at + 4).to_vec().try_into().map_or(0, u32::from_le_bytes);
    let (format, end) = (number(0), HEADER.saturating_add(number(4)));
    let json = bytes.subarray(HEADER, end).to_vec();
    let migrate = |steps: fn(Value) -> Value| {
        let record: serde_json::Map<_, _> = serde_json::from_slice(&json)?;
        serde_json::from_value(steps(record.into()))
    };
    let record = match format {
        1 => migrate(|record| from_format_2(from_format_1(record))),
        2 => migrate(from_format_2),
        FORMAT => serde_json::from_slice(&json),
        _ => return Err("it was saved by another version of this page".to_owned()),
    };
    Ok((record.map_err(|_| "it is damaged")?, bytes.slice(end, bytes.length())))
}

/// Format 2 has one place for the files of every run, does not say which baseline made its chart, and has
/// other names for the shifts on it.
fn from_format_2(mut record: Value) -> Value {
    record["charted_baseline"] = record["setup"]["baseline"].clone();
    for mark in record.pointer_mut("/accuracy/marks").and_then(Value::as_array_mut).into_iter().flatten() {
        let old = mark[1].as_str().unwrap_or_default();
        let spec = old
            .rsplit_once(' ')
            .map_or(old.to_owned(), |(name, level)| format!("{}:{level}", name.replace(' ', "_")));
        *mark = json!([mark[0], domain_title(&spec)]);
    }
    if record["setup"]["own"] == true {
        record["files"] = json!({ "key": FORMER_FILES, "origins": [] });
    }
    record
}

/// Format 1 has other keys, and its questions do not say which item of their batch they are about.
fn from_format_1(mut record: Value) -> Value {
    fn rename(object: &mut Value, old: &str, new: &str) {
        if let Some(value) = object.as_object_mut().and_then(|object| object.remove(old)) {
            object[new] = value;
        }
    }
    fn each<'a>(record: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
        record.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
    }
    rename(&mut record, "race", "accuracy");
    rename(&mut record, "drift", "distance_from_source");
    record.get_mut("setup").into_iter().for_each(|setup| rename(setup, "rival", "baseline"));
    for open in each(&mut record, "open") {
        rename(open, "question", "query");
        open.get_mut("query")
            .and_then(Value::as_object_mut)
            .map(|query| query.insert("item".into(), 0.into()));
    }
    for command in each(&mut record, "journal") {
        rename(command, "question", "query");
        rename(command, "rivals", "baselines");
        if command["command"] == "set_rivals" {
            command["command"] = "set_baselines".into();
        }
    }
    record
}
