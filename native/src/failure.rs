//! Turns an error into a message and an exit status.

use std::io::{self, Write};

/// The error of a command that stopped early, as it was asked to.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

impl Interrupted {
    /// The exit status that a shell reports for Ctrl-C.
    pub const STATUS: u8 = 130;
}

/// A fault in what the user gave, which exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

pub fn bad_input(message: impl Into<String>) -> anyhow::Error {
    BadInput(message.into()).into()
}

/// Returns early with a [`bad_input`] error, as `anyhow::bail!` does with any other.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::failure::bad_input(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Tells of an error, and returns the exit status.
pub fn report(error: anyhow::Error) -> u8 {
    // The reader of a closed pipe has all that it wants.
    if is_closed_pipe(&error) {
        return 0;
    }
    if error.is::<Interrupted>() {
        return Interrupted::STATUS;
    }
    let is_full = error.chain().any(|cause| cause.downcast_ref().is_some_and(is_disk_full));
    let fix =
        if is_full { "; the disk is full, so free some space and give the same command again" } else { "" };
    tell(&format!("error: {error:#}{fix}"));
    if is_bad_input(&error) { 2 } else { 1 }
}

/// Says whether the fault is in what the user gave.
pub fn is_bad_input(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| match cause.downcast_ref() {
        Some(driftwise_engine::Error::Device(_)) => false,
        Some(_) => true,
        None => cause.is::<BadInput>(),
    })
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Writes a line to standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn tell(message: &str) {
    match crate::host::current() {
        Some(own) => own.host.tell(&printable(message)),
        None => drop(writeln!(io::stderr(), "{}", printable(message))),
    }
}

/// Replaces control characters, so that text from users' files can't steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', " ")
}

/// Returns the line that tells of an alert or a warning.
pub fn notice(event: &driftwise_protocol::Event) -> Option<String> {
    match event {
        driftwise_protocol::Event::Alert(alert) => Some(format!("guard: {alert}")),
        driftwise_protocol::Event::Warning { message } => Some(format!("warning: {message}")),
        _ => None,
    }
}
