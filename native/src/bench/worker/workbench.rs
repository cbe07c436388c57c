//! The files of a run that has not ended: its predictions so far, and the state to go on from.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use crate::files::{self, Readers, Staged, create_folder};
use crate::results::{FORMAT, Folder, Record, Trace};

const PREDICTIONS: &str = "predictions.jsonl";
/// A line of JSON, and then the session's snapshot. One file, so that the two always agree.
const STATE: &str = "state";

/// What the session's snapshot does not hold.
#[derive(Serialize, Deserialize)]
pub struct SoFar {
    format: u32,
    /// The length of the predictions. A run that goes on drops any later ones, and makes them again.
    bytes: u64,
    pub seconds: f64,
    pub trace: Trace,
}

impl Default for SoFar {
    fn default() -> Self {
        Self { format: FORMAT, bytes: 0, seconds: 0.0, trace: Trace::default() }
    }
}

/// Only the holder of the run's lock may open it.
pub struct Workbench<'a> {
    folder: &'a Folder,
    key: &'a str,
    path: PathBuf,
    predictions: File,
    pub so_far: SoFar,
}

impl<'a> Workbench<'a> {
    pub fn open(folder: &'a Folder, key: &'a str) -> Result<Self> {
        let path = folder.place("work", key)?;
        create_folder(&path)?;
        // A kill may have left a state that was half written.
        let entries = fs::read_dir(&path)?.flatten().map(|entry| entry.path());
        for other in entries.filter(|path| !path.ends_with(PREDICTIONS) && !path.ends_with(STATE)) {
            fs::remove_file(&other).with_context(|| format!("can't remove {}", other.display()))?;
        }
        let predictions =
            File::options().read(true).write(true).create(true).truncate(false).open(path.join(PREDICTIONS));
        let predictions = predictions.with_context(|| format!("can't write in {}", path.display()))?;
        Ok(Self { folder, key, path, predictions, so_far: SoFar::default() })
    }

    fn unwritable(&self) -> String {
        format!("can't write {}", self.path.join(PREDICTIONS).display())
    }

    pub fn state_path(&self) -> PathBuf {
        self.path.join(STATE)
    }

    pub fn saved(&self) -> Result<Option<(SoFar, Vec<u8>)>> {
        let path = self.state_path();
        if !path.exists() {
            return Ok(None);
        }
        let mut bytes = files::read(&path)?;
        let line = bytes.iter().position(|byte| *byte == b'\n').context("it is cut short")?;
        let so_far: SoFar = serde_json::from_slice(&bytes[..line])?;
        ensure!(so_far.bytes <= self.predictions.metadata()?.len(), "some of its predictions are gone");
        bytes.drain(..=line);
        Ok(Some((so_far, bytes)))
    }

    pub fn rewind_to(&mut self, so_far: SoFar) -> Result<()> {
        self.predictions.set_len(so_far.bytes).with_context(|| self.unwritable())?;
        self.predictions.seek(io::SeekFrom::End(0))?;
        self.so_far = so_far;
        Ok(())
    }

    pub fn append(&mut self, lines: &[u8]) -> Result<()> {
        self.so_far.bytes += lines.len() as u64;
        self.predictions.write_all(lines).with_context(|| self.unwritable())
    }

    pub fn save(&self, snapshot: &[u8]) -> Result<()> {
        self.predictions.sync_all().with_context(|| self.unwritable())?;
        let line = serde_json::to_string(&self.so_far)? + "\n";
        Staged::by_way_of(&self.path, &self.state_path(), Readers::Owner)?
            .commit_with(|file| file.write_all(line.as_bytes()).and_then(|()| file.write_all(snapshot)))
    }

    /// Moves the run among the finished ones. The record comes last, since it marks the run as done.
    pub fn finish(mut self, record: &Record) -> Result<()> {
        create_folder(&self.folder.path().join("runs"))?;
        self.predictions.rewind()?;
        let stage = |path| Staged::by_way_of(&self.path, path, Readers::Usual);
        let (packed, record_path) =
            (self.folder.predictions_path(self.key), self.folder.record_path(self.key));
        stage(&packed)?.commit_with(|file| {
            let mut packer = GzEncoder::new(file, flate2::Compression::default());
            io::copy(&mut self.predictions, &mut packer)?;
            packer.finish().map(drop)
        })?;
        stage(&record_path)?.commit(&serde_json::to_vec(record)?)?;
        drop(self.predictions);
        fs::remove_dir_all(&self.path).with_context(|| format!("can't remove {}", self.path.display()))
    }
}
