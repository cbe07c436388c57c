//! A service's folder: its database, its current snapshot, and the snapshots that were asked for.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::failure::bad_input;
use crate::files::{Readers, Staged, create_folder, keep_private};

const ENDING: &str = ".snapshot";
const CURRENT: &str = "current.snapshot";
const DATABASE: &str = "answers.sqlite";
const UNFINISHED: &str = ".driftwise-unfinished";

pub(super) struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        create_folder(&path.join("snapshots"))?;
        let create = |name| {
            let file = Readers::Owner.options().create(true).truncate(false).open(path.join(name));
            file.with_context(|| format!("can't write in {}", path.display()))
        };
        let lock = create("lock")?;
        lock.try_lock().map_err(|_| {
            let path = path.display();
            bad_input(format!("another service is using {path}; stop it, or give --state another folder"))
        })?;
        let folder = Self { path: path.to_owned(), _lock: lock };
        // A kill may have left half a snapshot there.
        let _ = fs::remove_dir_all(folder.unfinished());
        create_folder(&folder.unfinished())?;
        // SQLite gives its other files the rights of this one.
        create(DATABASE)?;
        folder.keep_private()?;
        Ok(folder)
    }

    /// Makes our files private, also those that an earlier start left open to others. A folder that holds
    /// anything else is the user's to guard.
    fn keep_private(&self) -> Result<()> {
        let is_ours = |name: &str| {
            name.starts_with(DATABASE) || ["lock", "snapshots", CURRENT, UNFINISHED].contains(&name)
        };
        let entries = fs::read_dir(&self.path)?.flatten();
        let (ours, others): (Vec<_>, Vec<_>) =
            entries.partition(|entry| is_ours(&entry.file_name().to_string_lossy()));
        let kept = self.kept_ids()?.into_iter().map(|id| self.kept(id));
        ours.iter().map(fs::DirEntry::path).chain(kept).try_for_each(|path| keep_private(&path))?;
        // A mounted volume may not be ours to change, and all in it is private by now.
        let _ = others.is_empty().then(|| keep_private(&self.path));
        Ok(())
    }

    fn unfinished(&self) -> PathBuf {
        self.path.join(UNFINISHED)
    }

    pub fn database(path: &Path) -> PathBuf {
        path.join(DATABASE)
    }

    pub fn current(path: &Path) -> PathBuf {
        path.join(CURRENT)
    }

    pub fn kept(&self, id: u64) -> PathBuf {
        self.path.join("snapshots").join(format!("{id}{ENDING}"))
    }

    /// Returns the ids of the kept snapshots, oldest first.
    pub fn kept_ids(&self) -> Result<Vec<u64>> {
        let id = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(ENDING)?.parse().ok();
        let mut ids: Vec<u64> = fs::read_dir(self.path.join("snapshots"))?.flatten().filter_map(id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    pub fn write(&self, path: &Path, snapshot: &[u8]) -> Result<()> {
        Staged::by_way_of(&self.unfinished(), path, Readers::Owner)?.commit(snapshot)?;
        // The new name must be on the disk before the database forgets what the old file lacked. Windows can't do this.
        let _ = path.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }
}
