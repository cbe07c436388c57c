//! A WebSocket to the server that the page came from.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use driftwise_app::describe;
use leptos::prelude::{IntervalHandle, set_interval_with_handle, window};
use wasm_bindgen::prelude::*;
use web_sys::{BinaryType, MessageEvent, Url, WebSocket};

/// The server sends an empty text at this pace. Missed beats are counted, since a tab that slept has missed none.
const HEARTBEAT: Duration = Duration::from_secs(3);
const MOST_MISSED: u32 = 4;

pub struct Socket {
    pub inner: WebSocket,
    watchdog: IntervalHandle,
    _listeners: [Closure<dyn Fn(JsValue)>; 2],
}

impl Socket {
    /// `receive` gets each message's data, and `None` once the connection is closed or has fallen silent.
    pub fn open(route: &str, receive: impl Fn(Option<JsValue>) + Clone + 'static) -> Result<Self, String> {
        let address =
            Url::new_with_base(route, &window().location().href().map_err(describe)?).map_err(describe)?;
        let inner = WebSocket::new(&address.href().replacen("http", "ws", 1)).map_err(describe)?;
        inner.set_binary_type(BinaryType::Arraybuffer);
        let missed = Rc::new(Cell::new(0));
        let (heard, lose, give_up) = (Rc::clone(&missed), receive.clone(), receive.clone());
        let on_message = Closure::new(move |event: JsValue| {
            heard.set(0);
            let data = event.unchecked_into::<MessageEvent>().data();
            if data != "" {
                receive(Some(data));
            }
        });
        let on_close = Closure::new(move |_: JsValue| lose(None));
        inner.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
        inner.set_onclose(Some(on_close.as_ref().unchecked_ref()));
        let watch = move || {
            missed.set(missed.get() + 1);
            if missed.get() == MOST_MISSED {
                give_up(None);
            }
        };
        let watchdog = set_interval_with_handle(watch, HEARTBEAT).map_err(describe)?;
        Ok(Self { inner, watchdog, _listeners: [on_message, on_close] })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.watchdog.clear();
        self.inner.set_onmessage(None);
        self.inner.set_onclose(None);
        let _ = self.inner.close();
    }
}
