//! Runs kept in the browser, so that a reload goes on where the visitor was.
//!
//! A run is stored under its link's query: a version, the length of the record's JSON, that JSON,
//! and the engine's snapshot. The two numbers are little-endian u32.

use driftwise_app::cache::FileCache;
use driftwise_protocol::Manifest;
use driftwise_protocol::setup::Setup;
use js_sys::Uint8Array;
use serde_json::Value;

use super::record::Record;

const FORMAT: u32 = 2;
const HEADER: u32 = 8;
const RUNS: &str = "driftwise-runs";
const OWN: &str = "driftwise-own";
/// Opening a friend's link should not cost the visitor their own run.
const MOST_RUNS: usize = 6;

fn key(query: &str) -> String {
    format!("run?{query}")
}

/// `formerly` is the query that the same run was last stored under.
pub async fn store(record: &Record, snapshot: &Uint8Array, formerly: Option<&str>) -> Result<(), String> {
    let (cache, query) = (FileCache::open(RUNS).await?, record.setup.query());
    let json = serde_json::to_vec(record).map_err(|error| error.to_string())?;
    let front = [&FORMAT.to_le_bytes()[..], &(json.len() as u32).to_le_bytes(), &json].concat();
    cache.put(&key(&query), &[front.as_slice().into(), snapshot.clone()]).await?;
    match formerly {
        Some(former) if former != query => cache.remove(&key(former)).await,
        Some(_) => {}
        None => cache.keep_latest(MOST_RUNS).await,
    }
    Ok(())
}

/// Returns the record and the snapshot, if a run of this set-up is stored. Its query may be from before a setting was added.
pub async fn load(manifest: &Manifest, setup: &Setup) -> Option<Result<(Record, Uint8Array), String>> {
    let cache = FileCache::open(RUNS).await.ok()?;
    let bytes = match cache.get(&key(&setup.query())).await {
        Some(bytes) => bytes,
        None => {
            let addresses = cache.addresses().await;
            let mut queries = addresses.iter().filter_map(|address| Some(address.split_once('?')?.1));
            let older = queries
                .rfind(|query| Setup::from_query(manifest, query).is_ok_and(|stored| stored == *setup))?;
            cache.get(&key(older)).await?
        }
    };
    let number = |at: u32| bytes.subarray(at, at + 4).to_vec().try_into().map_or(0, u32::from_le_bytes);
    if !(1..=FORMAT).contains(&number(0)) {
        return Some(Err("it was saved by another version of this page".to_owned()));
    }
    let end = HEADER.saturating_add(number(4));
    let record = serde_json::from_slice(&bytes.subarray(HEADER, end).to_vec())
        .map(|record| if number(0) == 1 { from_format_1(record) } else { record })
        .and_then(serde_json::from_value)
        .map_err(|_| "it is damaged".to_owned());
    Some(record.map(|record| (record, bytes.slice(end, bytes.length()))))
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

pub async fn store_own_data(packed: &Uint8Array) -> Result<(), String> {
    FileCache::open(OWN).await?.put("own-data", std::slice::from_ref(packed)).await
}

pub async fn load_own_data() -> Option<Uint8Array> {
    FileCache::open(OWN).await.ok()?.get("own-data").await
}

/// Removes every stored run and the visitor's files.
pub async fn forget_all() {
    for name in [RUNS, OWN] {
        if let Ok(cache) = FileCache::open(name).await {
            cache.keep_latest(0).await;
        }
    }
}
