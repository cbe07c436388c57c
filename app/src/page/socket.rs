//! A WebSocket to the server that the page came from.

use driftwise_app::describe;
use leptos::prelude::window;
use wasm_bindgen::prelude::*;
use web_sys::{BinaryType, MessageEvent, Url, WebSocket};

pub struct Socket {
    pub inner: WebSocket,
    _listeners: [Closure<dyn Fn(JsValue)>; 2],
}

impl Socket {
    /// `receive` gets each message's data, and `None` once the connection is lost.
    pub fn open(route: &str, receive: impl Fn(Option<JsValue>) + Clone + 'static) -> Result<Self, String> {
        let address =
            Url::new_with_base(route, &window().location().href().map_err(describe)?).map_err(describe)?;
        let inner = WebSocket::new(&address.href().replacen("http", "ws", 1)).map_err(describe)?;
        inner.set_binary_type(BinaryType::Arraybuffer);
        let lose = receive.clone();
        let on_message =
            Closure::new(move |event: JsValue| receive(Some(event.unchecked_into::<MessageEvent>().data())));
        let on_close = Closure::new(move |_: JsValue| lose(None));
        inner.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
        inner.set_onclose(Some(on_close.as_ref().unchecked_ref()));
        Ok(Self { inner, _listeners: [on_message, on_close] })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.inner.set_onmessage(None);
        self.inner.set_onclose(None);
        let _ = self.inner.close();
    }
}
