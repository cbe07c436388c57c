//! The formats that more than one command writes.

pub mod classes;
pub mod html;
pub mod lines;
pub mod png;
pub mod table;

use std::io::{self, Write};

use anyhow::Result;

/// Prints a command's result as JSON or in words. A host gets both.
pub fn print_result(
    result: &impl serde::Serialize,
    is_json: bool,
    in_words: impl FnOnce() -> String,
) -> Result<()> {
    match crate::host::current() {
        Some(own) => own.host.report(serde_json::to_string(result)?, in_words()),
        None if is_json => writeln!(io::stdout(), "{}", serde_json::to_string(result)?)?,
        None => writeln!(io::stdout(), "{}", in_words())?,
    }
    Ok(())
}
