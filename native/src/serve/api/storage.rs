//! Whether the service's folder takes what is written to it. Predictions go on while it does not.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use crate::failure::{is_disk_full, tell};

#[derive(Default)]
pub(super) struct Storage {
    pub database: Writes,
    pub snapshot: Writes,
}

/// How the latest write to one file went.
#[derive(Default)]
pub(super) struct Writes {
    has_failed: AtomicBool,
    is_full: AtomicBool,
}

impl Writes {
    /// Logs a change of state, and not each failure. `loss` says what can't be done meanwhile.
    pub fn note<T>(&self, outcome: Result<T>, loss: &str) -> Result<T> {
        let had_failed = self.has_failed.swap(outcome.is_err(), Ordering::Relaxed);
        match &outcome {
            Ok(_) if had_failed => tell("The service's folder can be written again."),
            Ok(_) => {}
            Err(error) => {
                let is_full = error.chain().any(|cause| {
                    let code = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
                    code == Some(rusqlite::ErrorCode::DiskFull)
                        || cause.downcast_ref().is_some_and(is_disk_full)
                });
                self.is_full.store(is_full, Ordering::Relaxed);
                if !had_failed {
                    tell(&format!("warning: {}, so {loss}: {error:#}", self.cause()));
                }
            }
        }
        outcome
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    fn cause(&self) -> &'static str {
        if self.is_full.load(Ordering::Relaxed) {
            "the disk is full"
        } else {
            "the service's folder can't be written"
        }
    }
}

impl Storage {
    pub const NO_QUESTIONS: &str = "predictions come with no questions, and answers are not stored";
    pub const NOT_SAVED: &str = "what the model learns is not saved";

    /// It names no path, since `/health` needs no token.
    pub fn fault(&self) -> Option<String> {
        let all = [(&self.database, Self::NO_QUESTIONS), (&self.snapshot, Self::NOT_SAVED)];
        let (writes, loss) = all.into_iter().find(|(writes, _)| writes.has_failed())?;
        Some(format!("{}, so {loss}", writes.cause()))
    }
}
