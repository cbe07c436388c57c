//! The folder that lets a class outlive its server: its links' keys, the running class, and the one set aside.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_protocol::line::{frame, unframe};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failure::refuse;
use crate::files::{self, Readers, Staged};
use crate::serve::access::Keys;
use crate::store::Store;

const FORMAT: u32 = 1;
const KEYS: &str = "keys";
pub(super) const RUNNING: &str = "running.class";
pub(super) const SET_ASIDE: &str = "set-aside.class";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

pub struct ClassFolder(PathBuf);

impl ClassFolder {
    /// A port has one server at a time, so its folder needs no lock.
    pub fn of_port(port: u16) -> Result<Self> {
        let path = Store::from_environment()?.classroom(port);
        files::create_folder(&path)
            .context("a class is kept in the cache, which DRIFTWISE_CACHE can move")?;
        files::keep_private(&path)?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Returns the keys of the last start, so that everyone's link still works.
    pub fn keys(&self, wants_new: bool) -> Result<Keys> {
        if !wants_new
            && let Some((keys, _)) = self.read(KEYS).context("--new-links replaces the classroom's keys")?
        {
            return Ok(keys);
        }
        let keys = Keys::new()?;
        self.write(KEYS, &keys, Vec::new()).map(|()| keys)
    }

    /// A file is JSON and then a snapshot, each after its length.
    pub(super) fn write(&self, name: &str, content: &impl Serialize, snapshot: Vec<u8>) -> Result<()> {
        let bytes = frame(&Versioned { format: FORMAT, content }, &[snapshot]);
        Staged::by_way_of(&self.0, &self.0.join(name), Readers::Owner)?.commit(&bytes)
    }

    pub(super) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<(T, Vec<u8>)>> {
        let path = self.0.join(name);
        if !path.exists() {
            return Ok(None);
        }
        let bytes = files::read(&path)?;
        match unframe::<Versioned<T>>(&bytes) {
            Ok((Versioned { format: FORMAT, content }, parts)) => Ok(Some((content, parts.concat()))),
            _ => refuse!("{} is damaged, or from a later release", path.display()),
        }
    }

    /// Moves a class that can't be opened out of the way of the next save, and returns where it is.
    pub(super) fn put_by(&self, name: &str) -> Result<PathBuf> {
        let (_, kept) =
            tempfile::Builder::new().prefix("unopened-").suffix(".class").tempfile_in(&self.0)?.keep()?;
        std::fs::rename(self.0.join(name), &kept)?;
        Ok(kept)
    }
}
