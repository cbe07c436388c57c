//! A service's folder: its ledger, its current snapshot, and the snapshots that were asked for.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::failure::bad_input;
use crate::files::{Staged, create_folder};

const ENDING: &str = ".snapshot";

pub(super) struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        create_folder(&path.join("snapshots"))?;
        let lock =
            File::create(path.join("lock")).with_context(|| format!("can't write in {}", path.display()))?;
        lock.try_lock().map_err(|_| {
            bad_input(format!(
                "another service is using {}; stop it, or give --state another folder",
                path.display()
            ))
        })?;
        let folder = Self { path: path.to_owned(), _lock: lock };
        // A kill may have left half a snapshot there.
        let _ = fs::remove_dir_all(folder.unfinished());
        create_folder(&folder.unfinished())?;
        Ok(folder)
    }

    fn unfinished(&self) -> PathBuf {
        self.path.join(".driftwise-unfinished")
    }

    pub fn ledger(&self) -> PathBuf {
        self.path.join("answers.sqlite")
    }

    pub fn current(path: &Path) -> PathBuf {
        path.join(format!("current{ENDING}"))
    }

    pub fn kept(&self, id: u64) -> PathBuf {
        self.path.join("snapshots").join(format!("{id}{ENDING}"))
    }

    /// Oldest first.
    pub fn kept_ids(&self) -> Result<Vec<u64>> {
        let id = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(ENDING)?.parse().ok();
        let mut ids: Vec<u64> = fs::read_dir(self.path.join("snapshots"))?.flatten().filter_map(id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    pub fn write(&self, path: &Path, snapshot: &[u8]) -> Result<()> {
        Staged::by_way_of(&self.unfinished(), path)?.commit(snapshot)?;
        // The new name must be on the disk before the ledger forgets what the old file lacked. Windows can't do this.
        let _ = path.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }
}
