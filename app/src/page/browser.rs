//! The browser's services, as plain Rust functions.

use driftwise_app::describe;
use js_sys::{Array, Promise, Reflect, Uint8Array};
use leptos::prelude::{document, window};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, File, HtmlAnchorElement, Response, Storage, Url};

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

/// Returns a word that nothing else has, to tell runs, tabs and students apart. It is no secret.
pub fn unique_word() -> String {
    format!("{:x}", (js_sys::Math::random() * 2f64.powi(52)) as u64)
}

/// Returns a time from `Date::now` as the visitor would write it.
pub fn local_time(milliseconds: f64) -> String {
    let options =
        js_sys::JSON::parse(r#"{ "dateStyle": "medium", "timeStyle": "short" }"#).unwrap_or_default();
    let language = window().navigator().language().unwrap_or_else(|| "en".to_owned());
    js_sys::Date::new(&milliseconds.into()).to_locale_string(&language, &options).into()
}

/// Returns the address of the site's folder. Two sites on one host share their storage, and keep apart by this.
pub fn site() -> String {
    let here = window().location().href().unwrap_or_default();
    Url::new_with_base(".", &here).map_or(here, |folder| folder.href())
}

/// Small values by name, where the browser allows that.
pub struct Memory(Option<Storage>);

impl Memory {
    /// It outlives the page, and all tabs share it.
    pub fn shared() -> Self {
        Self(window().local_storage().ok().flatten())
    }

    /// It outlives a reload of this tab.
    pub fn of_tab() -> Self {
        Self(window().session_storage().ok().flatten())
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.0.as_ref()?.get_item(key).ok()?
    }

    pub fn set(&self, key: &str, value: &str) {
        self.0.iter().for_each(|storage| drop(storage.set_item(key, value)));
    }

    pub fn remove(&self, key: &str) {
        self.0.iter().for_each(|storage| drop(storage.remove_item(key)));
    }

    pub fn keys(&self) -> Vec<String> {
        let keys = |storage: &Storage| {
            (0..storage.length().unwrap_or(0)).filter_map(|place| storage.key(place).ok()?).collect()
        };
        self.0.as_ref().map_or(Vec::new(), keys)
    }
}
