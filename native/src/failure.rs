//! Turning an error into a message and an exit status.

use std::io::{self, Write};
use std::process::ExitCode;

/// A fault in what the user gave, which exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

pub fn bad_input(message: impl Into<String>) -> anyhow::Error {
    BadInput(message.into()).into()
}

pub fn report(error: anyhow::Error) -> ExitCode {
    // The reader of a closed pipe has all that it wants.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    tell(&format!("error: {error:#}"));
    let is_bad_input = error.chain().any(|cause| match cause.downcast_ref() {
        Some(driftwise_engine::Error::Device(_)) => false,
        Some(_) => true,
        None => cause.is::<BadInput>(),
    });
    ExitCode::from(if is_bad_input { 2 } else { 1 })
}

/// Writes a line to standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(message));
}

/// Keeps text from users' files from steering the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', " ")
}
