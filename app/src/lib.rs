//! What the page and its worker share. Nothing here may use the engine, or the page would link it.

pub mod cache;
pub mod message;

use wasm_bindgen::{JsCast, JsValue};

/// Returns a JavaScript error's message.
pub fn describe(error: JsValue) -> String {
    match error.dyn_ref::<js_sys::Error>() {
        Some(error) => error.message().into(),
        None => error.as_string().unwrap_or_else(|| "unknown error".to_owned()),
    }
}
