//! How a message travels between the page and the worker: its JSON, and then its files, which stay bytes.

use driftwise_protocol::line::{Failure, mismatch};
use js_sys::{Array, Uint8Array};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::{JsCast, JsValue};

pub fn pack(message: &impl Serialize, files: &[Uint8Array]) -> JsValue {
    let json = JsValue::from(serde_json::to_string(message).unwrap_or_default());
    std::iter::once(&json).chain(files.iter().map(AsRef::as_ref)).collect::<Array>().into()
}

pub fn unpack<T: DeserializeOwned>(data: &JsValue) -> Result<(T, Vec<Uint8Array>), Failure> {
    let parts = Array::from(data);
    let message = serde_json::from_str(&parts.get(0).as_string().unwrap_or_default());
    let message = message.map_err(mismatch)?;
    Ok((message, parts.iter().filter_map(|part| part.dyn_into().ok()).collect()))
}
