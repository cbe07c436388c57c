//! Writes an output of several files. A list of their checksums tells our files from the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Outputs, refuse_input};
use crate::failure::{refuse, tell};
use crate::files::{self, create_folder, refusal};

const LIST: &str = ".driftwise-output";
/// The prefix of a folder in which files are staged until they are complete.
const STAGING: &str = ".driftwise-partial";
/// A model does not load without this file, so it is removed first and written last.
const MODEL_CONFIG: &str = "config.json";

#[derive(Clone, Serialize, Deserialize)]
struct List {
    format: u32,
    /// The command that wrote the files.
    kind: String,
    /// The SHA-256 of each file or folder.
    entries: BTreeMap<String, String>,
}

/// Whether other files may share an output's folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Shared,
    Alone,
}

pub struct OutputFolder {
    path: PathBuf,
    names: Vec<String>,
    list: List,
}

impl Outputs {
    /// Claims a folder in which the command `kind` may write `names`. No other entry is ever touched.
    pub fn folder(
        &self,
        path: &Path,
        kind: &str,
        names: Vec<String>,
        sharing: Sharing,
    ) -> Result<OutputFolder> {
        if path.exists() && !path.is_dir() {
            refuse!("{} is a file; give --out a folder", path.display());
        }
        let list = fs::read(path.join(LIST)).ok().and_then(|json| serde_json::from_slice::<List>(&json).ok());
        let empty = List { format: 1, kind: kind.into(), entries: BTreeMap::new() };
        let list = list.filter(|list| list.kind == kind).unwrap_or(empty);
        let taken = || names.iter().filter(|name| path.join(name).symlink_metadata().is_ok());
        taken().try_for_each(|name| refuse_input("--out", &path.join(name)))?;
        for name in taken() {
            let place = path.join(name);
            if list.entries.get(name).is_none_or(|known| checksum(&place).ok().as_ref() != Some(known)) {
                self.require_force("--out", &place, &format!("an output of `{kind}`"))?;
            }
        }
        // What a user has put beside our output does not make it theirs.
        let is_ours = !list.entries.is_empty() && list.entries.keys().all(|name| names.contains(name));
        if sharing == Sharing::Alone && !is_ours {
            self.refuse_others(path, |name| names.iter().any(|own| own == name))?;
        }
        create_folder(path)?;
        let folder = OutputFolder { path: path.to_owned(), names, list };
        folder.staging()?;
        Ok(folder)
    }

    /// Claims a folder that has its own marker of being ours, as a site does, in order to write `names`.
    pub fn marked_folder<'a>(
        &self,
        path: &Path,
        is_ours: bool,
        mut names: impl Iterator<Item = &'a Path>,
    ) -> Result<()> {
        names.try_for_each(|name| refuse_input("--out", &path.join(name)))?;
        if is_ours { Ok(()) } else { self.refuse_others(path, |_| false) }
    }

    fn refuse_others(&self, path: &Path, is_expected: impl Fn(&str) -> bool) -> Result<()> {
        let mut names = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let is_other = |name: &str| !name.starts_with('.') && !is_expected(name);
        match names.find(|name| is_other(&name.to_string_lossy())).filter(|_| !self.force) {
            Some(other) => refuse!(
                "{} is in use, as it holds {}; give --out a new or empty folder, or write there with --force",
                path.display(),
                other.display()
            ),
            None => Ok(()),
        }
    }
}

impl OutputFolder {
    fn staging(&self) -> Result<tempfile::TempDir> {
        let staging = tempfile::Builder::new().prefix(STAGING).tempdir_in(&self.path);
        staging.map_err(|error| refusal(error, format!("can't write in {}", self.path.display())))
    }

    /// Lets `fill` write into an empty folder and return whether it finished. Partial work replaces nothing.
    pub fn write(&self, fill: impl FnOnce(&Path) -> Result<bool>) -> Result<()> {
        let (new, old) = (self.staging()?, self.staging()?);
        let is_there = |folder: &Path, name: &str| folder.join(name).symlink_metadata().is_ok();
        if !fill(new.path())? && self.names.iter().any(|name| is_there(&self.path, name)) {
            tell(&format!("They would replace whole ones, so {} stays as it was.", self.path.display()));
            return Ok(());
        }
        let mut list = self.list.clone();
        let mut names: Vec<&String> = self.names.iter().collect();
        names.sort_by_key(|name| *name == MODEL_CONFIG);
        for name in &names {
            list.entries.remove(*name);
            if is_there(new.path(), name) {
                list.entries.insert((*name).clone(), checksum(&new.path().join(name))?);
            }
        }
        // Nothing needs disk space after the list of checksums is written.
        files::write(&self.path.join(LIST), &serde_json::to_vec(&list)?)?;
        let shift = |name: &str, from: &Path, to: &Path| {
            let moved =
                if is_there(from, name) { fs::rename(from.join(name), to.join(name)) } else { Ok(()) };
            moved.with_context(|| format!("can't write {}", self.path.join(name).display()))
        };
        names.iter().rev().try_for_each(|name| shift(name, &self.path, old.path()))?;
        names.iter().try_for_each(|name| shift(name, new.path(), &self.path))
    }
}

/// Returns the SHA-256 of a file, or of every name and file under a folder.
fn checksum(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        hasher.update(entry.path().strip_prefix(path).unwrap_or(path).as_os_str().as_encoded_bytes());
        if entry.file_type().is_file() {
            io::copy(&mut fs::File::open(entry.path())?, &mut hasher)?;
        }
    }
    Ok(format!("{:x}", hasher.finalize()))
}
