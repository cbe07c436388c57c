//! Turns errors and panics into the package's exceptions.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;

thread_local! {
    /// What a user's function raised on this thread, which the engine's own error stands for on its way out.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub enum Failure {
    Raised(PyErr),
    Ours { message: String, is_bad_input: bool },
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        let (message, is_bad_input) = match failure {
            Failure::Raised(error) => return error,
            Failure::Ours { message, is_bad_input } => (message, is_bad_input),
        };
        Python::attach(|py| {
            let made = py
                .import("driftwise._errors")
                .and_then(|module| module.call_method1("of", (message, is_bad_input)));
            made.map_or_else(|error| error, Self::from_value)
        })
    }
}

pub fn broken(message: &str) -> Failure {
    Failure::Ours { message: message.into(), is_bad_input: false }
}

pub fn raised(error: PyErr) -> driftwise_engine::Error {
    RAISED.set(Some(error));
    driftwise_engine::Error::Usage("a Python function failed".into())
}

/// Does work that may fail or panic.
pub fn guarded<T>(work: impl FnOnce() -> anyhow::Result<T>) -> Result<T, Failure> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let why =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        broken(&format!("driftwise failed, which is a bug to report: {}", why.unwrap_or("it gave no reason")))
    })?;
    outcome.map_err(|error| {
        let ours = Failure::Ours {
            message: format!("{error:#}"),
            is_bad_input: driftwise::embed::is_bad_input(&error),
        };
        RAISED.take().map_or(ours, Failure::Raised)
    })
}
