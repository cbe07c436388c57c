//! What the Python package binds: the commands in its own process, an adapter, and the streams.
//!
//! Options come as the command line's words, so that they have one parser and one set of messages.

mod adapter;
mod streams;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{CommandFactory, Parser};

pub use adapter::{Given, Live};
pub use streams::{Batches, shift};

use crate::Cli;
pub use crate::failure::is_bad_input;
use crate::failure::{self, bad_input};
use crate::files::{Force, Kind, Limit, Outputs};
pub use crate::host::{Host, set_host};
pub use crate::memory::keep_freed;

/// Runs the `driftwise` command as this process's whole job, and returns its exit status. `program` starts another.
pub fn main(program: PathBuf, words: Vec<OsString>) -> u8 {
    let _ = crate::host::PROGRAM.set(program);
    match Cli::try_parse_from([OsString::from("driftwise")].into_iter().chain(words)) {
        Ok(command) => crate::execute(command).map_or_else(failure::report, |()| 0),
        Err(error) => error.print().map_or(0, |()| error.exit_code() as u8),
    }
}

/// Runs a command for this thread's [`Host`].
pub fn command(words: &[String]) -> Result<()> {
    crate::execute(parse(words)?)
}

/// Returns the flags of a command, or of `adapter` or `stream`, and whether each takes a value.
pub fn flags(name: &str) -> Vec<(String, bool)> {
    let command = match name {
        "adapter" => Some(adapter::Flags::command()),
        "stream" => Some(streams::Flags::command()),
        _ => Cli::command().find_subcommand(name).cloned(),
    };
    let flag = |own: &clap::Arg| Some((own.get_long()?.to_owned(), own.get_action().takes_values()));
    command.iter().flat_map(|own| own.get_arguments().filter_map(flag)).collect()
}

fn parse<T: Parser>(words: &[String]) -> Result<T> {
    T::try_parse_from(["driftwise"].into_iter().chain(words.iter().map(String::as_str))).map_err(|error| {
        let text = error.to_string();
        let lines =
            text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
        let lines: Vec<&str> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();
        bad_input(lines.join(" ").trim_start_matches("error: "))
    })
}

pub fn read_snapshot(path: &Path) -> Result<Vec<u8>> {
    Limit::SNAPSHOT.read(path)
}

/// Writes an adapter's or a corrector's snapshot, under the rule for outputs.
pub fn write_snapshot(path: &Path, bytes: &[u8], force: bool) -> Result<()> {
    let kind = if bytes.starts_with(b"DWCORR") { Kind::Corrector } else { Kind::Snapshot };
    Outputs::new(Force { force }).file("it", path, kind)?.write(bytes)
}
