//! Whether the service's folder takes what is written to it. Predictions go on while it does not.

use anyhow::Result;
use tokio::sync::watch;

use crate::failure::{is_disk_full, tell};

pub(super) struct Storage {
    pub database: Writes,
    pub snapshot: Writes,
}

/// How the latest write to one file went.
pub(super) struct Writes {
    /// What can't be done while the writes fail.
    loss: &'static str,
    fault: watch::Sender<Option<String>>,
}

impl Storage {
    pub fn new() -> Self {
        let writes = |loss| Writes { loss, fault: watch::Sender::default() };
        Self {
            database: writes("predictions come with no questions, and answers are not stored"),
            snapshot: writes("what the model learns is not saved"),
        }
    }

    /// Returns what is wrong, if anything. It names no path, since `/health` needs no token.
    pub fn fault(&self) -> Option<String> {
        self.database.fault().or_else(|| self.snapshot.fault())
    }
}

impl Writes {
    /// Logs a change of state, and not each failure.
    pub fn note<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(error) = &outcome {
            let cause =
                if is_full(error) { "the disk is full" } else { "the service's folder can't be written" };
            let fault = format!("{cause}, so {}", self.loss);
            if self.fault.send_replace(Some(fault.clone())).is_none() {
                tell(&format!("warning: {fault}: {error:#}"));
            }
        } else if self.fault.send_replace(None).is_some() {
            tell("The service's folder can be written again.");
        }
        outcome
    }

    pub fn fault(&self) -> Option<String> {
        self.fault.borrow().clone()
    }
}

fn is_full(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let code = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        code == Some(rusqlite::ErrorCode::DiskFull) || cause.downcast_ref().is_some_and(is_disk_full)
    })
}
