//! Limits the size of files that are read whole.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_data::expansion::too_large;
use driftwise_data::text;

use crate::failure::bad_input;

/// The size limit for one kind of file.
#[derive(Clone, Copy)]
pub struct Limit {
    bytes: u64,
    /// The kind of file and the advice for a larger one, as the error message words them.
    kind: &'static str,
    fix: &'static str,
}

impl Limit {
    pub const DATA: Self = Self { bytes: 2 << 30, kind: "data that is read whole", fix: "split it" };
    pub const IMAGE: Self = Self { bytes: 1 << 30, kind: "an image", fix: "shrink it" };
    pub const WEIGHTS: Self = Self { bytes: 8 << 30, kind: "a file of weights", fix: "use a smaller model" };
    pub const MODEL_TEXT: Self =
        Self { bytes: 128 << 20, kind: "a model's configuration or tokenizer", fix: "check that it is one" };
    /// Adam's two moments and a teacher make a snapshot four times the size of the weights.
    pub const SNAPSHOT: Self = Self { bytes: 32 << 30, kind: "a snapshot", fix: "check that it is one" };
    pub const RESULT: Self =
        Self { bytes: 64 << 20, kind: "a result or a plan", fix: "check that it is one" };
    pub const SUITE: Self = Self { bytes: 256 << 10, kind: "a suite", fix: "split it into several" };

    pub fn read(self, path: &Path) -> Result<Vec<u8>> {
        super::note_input(path);
        self.read_untracked(path).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => bad_input(format!("{}: {error}", path.display())),
            _ => super::unreadable(path, &error),
        })
    }

    pub fn read_text(self, path: &Path) -> Result<String> {
        Ok(text::decode(&self.read(path)?, None).with_context(|| path.display().to_string())?.0)
    }

    /// Reads a file for a caller that names it in errors itself, and has already noted it as an input.
    pub fn read_untracked(self, path: &Path) -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        self.read_from(&file, file.metadata()?.len())
    }

    /// Reads up to the limit. `expected` is the stated size, which is zero for a pipe.
    pub(super) fn read_from(self, source: impl Read, expected: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if expected <= self.bytes {
            bytes.try_reserve_exact(expected as usize)?;
            if source.take(self.bytes + 1).read_to_end(&mut bytes)? as u64 <= self.bytes {
                return Ok(bytes);
            }
        }
        let Self { bytes, kind, fix } = self;
        let power = bytes.ilog(1024);
        let (size, unit) = (bytes >> (10 * power), ["bytes", "KiB", "MiB", "GiB"][power as usize]);
        Err(too_large(format!("it is over {size} {unit}, the limit for {kind}; {fix}")))
    }
}
