//! A service's folder: its database, its current snapshot, those that were asked for, and a few earlier ones.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::failure::bad_input;
use crate::files::{Readers, Staged, create_folder, keep_private};

const ENDING: &str = ".snapshot";
const CURRENT: &str = "current.snapshot";
const SNAPSHOTS: &str = "snapshots";
const CHECKPOINTS: &str = "checkpoints";
/// Besides the oldest checkpoint, so many of the latest are kept.
const LATEST_CHECKPOINTS: usize = 2;
const DATABASE: &str = "answers.sqlite";
const UNFINISHED: &str = ".driftwise-unfinished";

pub(super) struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        [SNAPSHOTS, CHECKPOINTS].iter().try_for_each(|name| create_folder(&path.join(name)))?;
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
            name.starts_with(DATABASE)
                || ["lock", SNAPSHOTS, CHECKPOINTS, CURRENT, UNFINISHED].contains(&name)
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
        self.path.join(SNAPSHOTS).join(format!("{id}{ENDING}"))
    }

    /// Returns the ids of the kept snapshots, oldest first.
    pub fn kept_ids(&self) -> Result<Vec<u64>> {
        self.numbers_in(SNAPSHOTS)
    }

    fn numbers_in(&self, folder: &str) -> Result<Vec<u64>> {
        let id = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(ENDING)?.parse().ok();
        let mut ids: Vec<u64> = fs::read_dir(self.path.join(folder))?.flatten().filter_map(id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    fn checkpoint(&self, turn: u64) -> PathBuf {
        self.path.join(CHECKPOINTS).join(format!("{turn}{ENDING}"))
    }

    /// Keeps the current snapshot, which has learned up to this turn, in case a later label is withdrawn.
    pub fn add_checkpoint(&self, turn: u64) -> Result<()> {
        let (current, staged) = (Self::current(&self.path), self.unfinished().join(CHECKPOINTS));
        let _ = fs::remove_file(&staged);
        // Not every file system has links.
        fs::hard_link(&current, &staged).or_else(|_| fs::copy(&current, &staged).map(drop))?;
        fs::rename(staged, self.checkpoint(turn))?;
        let turns = self.numbers_in(CHECKPOINTS)?;
        let between = turns.iter().skip(1).rev().skip(LATEST_CHECKPOINTS);
        Ok(between.map(|turn| self.checkpoint(*turn)).try_for_each(fs::remove_file)?)
    }

    /// Deletes the checkpoints that have learned this turn, and returns the latest that is left.
    pub fn checkpoint_before(&self, turn: u64) -> Result<Option<PathBuf>> {
        let (earlier, later): (Vec<u64>, Vec<u64>) =
            self.numbers_in(CHECKPOINTS)?.into_iter().partition(|own| *own < turn);
        later.into_iter().try_for_each(|turn| fs::remove_file(self.checkpoint(turn)))?;
        Ok(earlier.last().map(|turn| self.checkpoint(*turn)))
    }

    pub fn write(&self, path: &Path, snapshot: &[u8]) -> Result<()> {
        Staged::by_way_of(&self.unfinished(), path, Readers::Owner)?.commit(snapshot)?;
        // The new name must be on the disk before the database forgets what the old file lacked. Windows can't do this.
        let _ = path.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }
}
