//! Treats Ctrl-C and SIGTERM as a request to stop gracefully.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use crate::failure::{Interrupted, tell};
use crate::host;

static IS_REQUESTED: AtomicBool = AtomicBool::new(false);

/// Waits for a signal, on a Tokio runtime. It listens from the call on, not from the first poll.
#[cfg(unix)]
pub fn signal() -> Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn signal() -> Result<impl Future<Output = ()> + use<>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

/// From now on the first signal only sets [`is_requested`]. A second ends the process.
/// `unit` names the work that the caller finishes before it checks.
pub fn watch(unit: &'static str) -> Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if host::current().is_some() || IS_WATCHING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let first = runtime.block_on(async { signal() })?;
    std::thread::spawn(move || {
        runtime.block_on(async {
            first.await;
            let second = signal();
            request();
            tell(&format!("Stopping after this {unit}. Ctrl-C again stops at once."));
            if let Ok(second) = second {
                second.await;
                std::process::exit(Interrupted::STATUS.into());
            }
        })
    });
    Ok(())
}

/// Requests a stop, as the first signal does.
pub fn request() {
    IS_REQUESTED.store(true, Ordering::Relaxed);
}

pub fn is_requested() -> bool {
    host::current().map_or_else(|| IS_REQUESTED.load(Ordering::Relaxed), |own| own.host.wants_stop())
}

/// Fails with [`Interrupted`] if a stop was requested. A command calls it once it has saved its work.
pub fn check() -> Result<()> {
    if is_requested() { Err(Interrupted.into()) } else { Ok(()) }
}

/// Waits for another thread's message. Returns `None` once that thread has ended or a stop is requested.
pub fn receive<T>(receiver: &Receiver<T>) -> Option<T> {
    loop {
        match receiver.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) if !is_requested() => {}
            received => return received.ok(),
        }
    }
}
