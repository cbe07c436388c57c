//! The browser's services, as plain Rust functions.

use driftwise_app::describe;
use js_sys::{Array, Promise, Reflect, Uint8Array};
use leptos::prelude::{document, window};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, File, HtmlAnchorElement, Response, Url};

/// Milliseconds since the page opened.
pub fn now() -> f64 {
    window().performance().map_or(0.0, |performance| performance.now())
}

pub async fn sleep(milliseconds: i32) {
    let timer = Promise::new(&mut |wake, _| {
        let _ = window().set_timeout_with_callback_and_timeout_and_arguments_0(&wake, milliseconds);
    });
    let _ = JsFuture::from(timer).await;
}

pub async fn fetch_text(address: &str) -> Result<String, String> {
    let response: Response =
        JsFuture::from(window().fetch_with_str(address)).await.map_err(describe)?.unchecked_into();
    if !response.ok() {
        return Err(format!("the server answered {}", response.status()));
    }
    let text = JsFuture::from(response.text().map_err(describe)?).await.map_err(describe)?;
    Ok(text.as_string().unwrap_or_default())
}

pub async fn read(file: &File) -> Result<Uint8Array, String> {
    Ok(Uint8Array::new(&JsFuture::from(file.array_buffer()).await.map_err(describe)?))
}

/// Hands the visitor a file.
pub async fn download(name: &str, bytes: &Uint8Array) -> Result<(), JsValue> {
    let blob = Blob::new_with_u8_array_sequence(&Array::of1(bytes))?;
    let address = Url::create_object_url_with_blob(&blob)?;
    let link: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
    link.set_href(&address);
    link.set_download(name);
    link.click();
    // Some browsers read the blob only after the click has returned.
    sleep(10_000).await;
    Url::revoke_object_url(&address)
}

/// Says whether it worked. Without HTTPS there is no clipboard.
pub async fn copy(text: &str) -> bool {
    has("clipboard") && JsFuture::from(window().navigator().clipboard().write_text(text)).await.is_ok()
}

/// Registers the service worker. Without one the page still works, but only online.
pub async fn keep_for_offline() {
    if has("serviceWorker") {
        let _ = JsFuture::from(window().navigator().service_worker().register("offline.js")).await;
    }
}

fn has(service: &str) -> bool {
    Reflect::get(&window().navigator(), &service.into()).is_ok_and(|service| service.is_object())
}

/// Returns the address's query, without its `?`.
pub fn query() -> String {
    window().location().search().unwrap_or_default().trim_start_matches('?').to_owned()
}

/// Changes the query without loading anything or adding to the history.
pub fn set_query(query: &str) {
    let address = format!("?{query}{}", window().location().hash().unwrap_or_default());
    let _ = window()
        .history()
        .and_then(|history| history.replace_state_with_url(&JsValue::NULL, "", Some(&address)));
}

/// Returns a small choice that outlives the page, where the browser allows that.
pub fn remembered(key: &str) -> Option<String> {
    window().local_storage().ok()??.get_item(key).ok()?
}

pub fn remember(key: &str, value: &str) {
    if let Ok(Some(storage)) = window().local_storage() {
        let _ = storage.set_item(key, value);
    }
}
