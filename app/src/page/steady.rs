//! Keeps the second half of a double tap from answering a question that nobody has seen.

use leptos::prelude::*;

use crate::browser;

/// Nobody reads a new question faster, and a double tap is over by then.
const SETTLE_MS: i32 = 450;

/// Counts the changes to a question that are too recent for anyone to have taken in.
#[derive(Clone, Copy)]
pub struct Steady(RwSignal<usize>);

impl Steady {
    /// It is shaken whenever `shown` changes.
    pub fn new<T: PartialEq + Send + Sync + 'static>(shown: impl Fn() -> T + Send + Sync + 'static) -> Self {
        let (steady, shown) = (Self(RwSignal::new(0)), Memo::new(move |_| shown()));
        Effect::new(move || {
            shown.track();
            steady.shake();
        });
        steady
    }

    pub fn shake(self) {
        self.0.update(|changes| *changes += 1);
        wasm_bindgen_futures::spawn_local(async move {
            browser::sleep(SETTLE_MS).await;
            self.0.try_update(|changes| *changes -= 1);
        });
    }

    pub fn is_steady(self) -> bool {
        self.0.get() == 0
    }

    /// Acts only on a question that has been seen.
    pub fn then(self, act: impl FnOnce()) {
        if untrack(|| self.is_steady()) {
            self.shake();
            act();
        }
    }
}
