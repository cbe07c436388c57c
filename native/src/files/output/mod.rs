//! Enforces the rule for every output that a user names.
//!
//! - An output is never an input of the same command, and no flag changes that.
//! - A file is replaced only if it is our own earlier output of the same kind, or with `--force`, and only once
//!   the new one is complete.
//! - What holds users' inputs is readable by its owner alone.
//!
//! A command claims its outputs once it has opened its inputs, and before it starts its work.

mod folder;
mod kind;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use folder::Sharing;
pub use kind::Kind;

use super::inputs::{has_pipe, input_under};
use super::{Readers, Staged, folder_of};
use crate::failure::refuse;

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Force {
    /// Replace files that driftwise did not write. An input is never replaced
    #[arg(long)]
    pub force: bool,
}

/// The outputs that one command has claimed.
pub struct Outputs {
    force: bool,
    claimed: Vec<PathBuf>,
}

/// A claimed path at which a file may be written.
pub struct Output {
    pub path: PathBuf,
    pub readers: Readers,
    pub holds: Holds,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Nothing,
    Ours,
    /// Someone else's file, which `--force` allows to be replaced.
    Other,
    /// A terminal, a pipe or the like, which is written to and never replaced.
    Device,
}

impl Outputs {
    pub fn new(Force { force }: Force) -> Self {
        Self { force, claimed: Vec::new() }
    }

    /// Claims a file, which the user named with `flag`.
    pub fn file(&mut self, flag: &str, path: &Path, kind: Kind) -> Result<Output> {
        if path == Path::new("-") {
            refuse!("give {flag} a file's name");
        }
        let holds = match path.metadata() {
            Ok(facts) if facts.is_dir() => {
                refuse!("{} is a folder; give {flag} a file's name", path.display())
            }
            Ok(facts) if !facts.is_file() => Holds::Device,
            Ok(facts) if facts.len() > 0 && kind.wrote(path) => Holds::Ours,
            Ok(facts) if facts.len() > 0 => Holds::Other,
            _ => Holds::Nothing,
        };
        if !(holds == Holds::Ours && kind.is_state()) {
            refuse_input(flag, path)?;
        }
        if holds == Holds::Other {
            self.require_force(flag, path, kind.noun())?;
        }
        // A link to our own file stays a link. A link to someone else's is replaced, and its target stays.
        let target = path.canonicalize().ok().filter(|_| path.is_symlink() && holds != Holds::Other);
        let path = target.as_deref().filter(|_| holds != Holds::Device).unwrap_or(path);
        let readers = if kind.is_state() { Readers::Owner } else { Readers::Usual };
        let output = Output { path: path.to_owned(), readers, holds };
        if holds == Holds::Device && kind == Kind::Copy {
            refuse!("{} is no file; give {flag} a file's name", path.display());
        }
        if holds != Holds::Device {
            // An unwritable path fails now, not after an hour's work.
            output.staged()?;
            let whole = folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default());
            if self.claimed.contains(&whole) {
                refuse!("{} is another output of this command; give {flag} another name", path.display());
            }
            self.claimed.push(whole);
        }
        Ok(output)
    }

    /// Refuses to replace a path that is not `what` as driftwise wrote it, unless `--force` allows that.
    pub fn require_force(&self, flag: &str, path: &Path, what: &str) -> Result<()> {
        let place = path.display();
        if has_pipe() {
            refuse!(
                "{place} is not {what} as driftwise wrote it, and may be the file that is piped in, so not even \
                 --force replaces it; give {flag} another name"
            );
        }
        if !self.force {
            refuse!(
                "{place} is not {what} as driftwise wrote it; give {flag} another name, or replace it with --force"
            );
        }
        Ok(())
    }
}

fn refuse_input(flag: &str, path: &Path) -> Result<()> {
    let Some(input) = input_under(path) else { return Ok(()) };
    refuse!(
        "{} is an input of this command, and is never written over; give {flag} another name",
        input.display()
    )
}

impl Output {
    pub fn staged(&self) -> Result<Staged<'_>> {
        Staged::by_way_of(folder_of(&self.path), &self.path, self.readers)
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        if self.holds == Holds::Device {
            Ok(fs::write(&self.path, bytes)?)
        } else {
            self.staged()?.commit(bytes)
        }
    }

    /// Makes the output private if `data`, from which it copies, is private.
    pub fn private_like(mut self, data: &Path) -> Self {
        #[cfg(unix)]
        if data
            .metadata()
            .is_ok_and(|facts| facts.is_file() && std::os::unix::fs::MetadataExt::mode(&facts) & 0o044 == 0)
        {
            self.readers = Readers::Owner;
        }
        self
    }
}

#[cfg(all(test, unix))]
mod tests;
