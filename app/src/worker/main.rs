//! The Web Worker that hosts the engine, so that the page never waits for the maths.

mod assets;
mod loader;

use driftwise_app::message::{pack, unpack};
use driftwise_engine::host::SessionHost;
use driftwise_engine::kernel::{Product, offer_products};
use driftwise_protocol::line::{FailureKind, Response};
use futures::StreamExt;
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

#[wasm_bindgen]
extern "C" {
    /// `worker-loader.js` defines it, from `products.js`.
    #[wasm_bindgen(js_name = multiplyMatrices)]
    fn multiply(
        left: &[f32],
        right: &[f32],
        bias: &[f32],
        out: &mut [f32],
        depth: usize,
        is_transposed: bool,
    ) -> bool;
}

fn main() {
    offer_products(|Product { left, right, is_transposed, bias, depth, out }| {
        multiply(left, right, bias, out, depth, is_transposed)
    });
    std::panic::set_hook(Box::new(|panic| {
        console_error_panic_hook::hook(panic);
        let message = panic.payload_as_str().unwrap_or("unknown error").lines().next().unwrap_or_default();
        post(&Response::Failed(FailureKind::Crash.with(message)), &[]);
    }));

    let (sender, mut requests) = futures::channel::mpsc::unbounded();
    let enqueue = move |event: MessageEvent| drop(sender.unbounded_send(event.data()));
    scope()
        .set_onmessage(Some(Closure::<dyn Fn(MessageEvent)>::new(enqueue).into_js_value().unchecked_ref()));

    wasm_bindgen_futures::spawn_local(async move {
        let (mut host, mut loader) = (SessionHost::default(), loader::BrowserLoader::default());
        post(&Response::Ready, &[]);
        while let Some(data) = requests.next().await {
            let outcome = match unpack(&data) {
                Ok((request, files)) => {
                    host.handle(&mut loader, request, files.iter().map(Uint8Array::to_vec)).await
                }
                Err(failure) => Err(failure),
            };
            match outcome {
                Ok((response, file)) => {
                    post(&response, file.map(|bytes| Uint8Array::from(bytes.as_slice())).as_slice())
                }
                Err(failure) => post(&Response::Failed(failure), &[]),
            }
        }
    });
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn post(response: &Response, files: &[Uint8Array]) {
    let buffers: js_sys::Array = files.iter().map(Uint8Array::buffer).collect();
    // This fails only once the page is gone.
    let _ = scope().post_message_with_transfer(&pack(response, files), &buffers);
}
