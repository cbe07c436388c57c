//! One visitor's crash must not end the others' runs.

use std::panic::{AssertUnwindSafe, catch_unwind};

use driftwise_protocol::line::{Failure, FailureKind};

/// Does the work, and turns a panic into a failure.
pub(super) fn survive<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(|| pollster::block_on(work))).unwrap_or_else(|_| {
        Err(FailureKind::Crash.with("the server's engine crashed; its terminal says why"))
    })
}
