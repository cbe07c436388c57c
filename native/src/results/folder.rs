//! The layout of a benchmark's folder.
//!
//! Every file takes its name only once it is whole, and a run's are written only under its lock.
//! So any number of workers can share a folder, and copies of one can be merged.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::Config;
use flate2::read::GzDecoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FORMAT, Plan, Record, slug};
use crate::failure::bad_input;
use crate::files::{self, Force, Kind, Outputs, create_folder, write_if_changed};

#[derive(Clone, Serialize, Deserialize)]
pub struct Folder(PathBuf);

/// The latest outcome of a requested run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The run finished, and its record has this key.
    Done(String),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
struct JobStatus {
    format: u32,
    outcome: Outcome,
}

impl Folder {
    /// Makes the path absolute, so that a job on another machine finds it.
    pub fn new(path: &Path) -> Result<Self> {
        std::path::absolute(path).map(Self).map_err(|error| bad_input(format!("{}: {error}", path.display())))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Returns a path in a subfolder, which is created if need be.
    pub fn place(&self, folder: &str, name: &str) -> Result<PathBuf> {
        create_folder(&self.0.join(folder))?;
        Ok(self.0.join(folder).join(name))
    }

    /// Returns the paths in a subfolder, of which there are none if it can't be read.
    fn files_in(&self, folder: &str) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// Refuses a folder in which the report, or a plan that is new there, would replace someone's files.
    pub fn claim(&self, plan: Option<&Plan>, force: Force) -> Result<()> {
        let mut outputs = Outputs::new(force);
        let reports = ["report.html", "report.md"].map(|name| self.0.join(name));
        for report in reports.iter().filter(|path| path.exists()) {
            outputs.file("--out", report, Kind::Report)?;
        }
        let Some(stem) = plan.map(Plan::stem) else { return Ok(()) };
        let own = self.0.join("plans").join(format!("{stem}.json"));
        let json = fs::read(&own).ok();
        // A plan that was cut short is ours too, and is made again.
        let is_ours = |json: &Vec<u8>| json.iter().zip(br#"{"format":"#).all(|(own, ours)| own == ours);
        if json.as_ref().is_some_and(is_ours) {
            return Ok(());
        }
        let known: Vec<String> =
            self.plan_files().iter().filter_map(|path| Some(Self::read_plan(path).ok()?.stem())).collect();
        let made = self.files_in("tables").chain(self.files_in("plots"));
        let is_in_the_way = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_of = |stem: &String| name.starts_with(&format!("{stem}-"));
            is_of(&stem) && !known.iter().any(is_of)
        };
        let mut others = made.filter(is_in_the_way).chain(json.map(|_| own));
        others.try_for_each(|path| outputs.require_force("--out", &path, "a benchmark's file"))
    }

    pub fn write_plan(&self, plan: &Plan) -> Result<PathBuf> {
        let path = self.place("plans", &format!("{}.json", plan.stem()))?;
        write_if_changed(&path, &serde_json::to_vec(plan)?)?;
        Ok(path)
    }

    pub fn read_plan(path: &Path) -> Result<Plan> {
        read_json(path)
    }

    /// Returns the paths of the plans, sorted by name.
    pub fn plan_files(&self) -> Vec<PathBuf> {
        let is_plan = |path: &PathBuf| {
            path.extension().is_some_and(|extension| extension == "json")
                && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        };
        let mut paths: Vec<PathBuf> = self.files_in("plans").filter(is_plan).collect();
        paths.sort();
        paths
    }

    pub fn record_path(&self, key: &str) -> PathBuf {
        self.0.join("runs").join(format!("{}.json", slug(key)))
    }

    pub fn predictions_path(&self, key: &str) -> PathBuf {
        self.record_path(key).with_extension("jsonl.gz")
    }

    /// Reads a record, and checks it against the wanted run's `config`, with or without its defaults.
    pub fn record(&self, key: &str, config: &Config) -> Result<Record> {
        let path = self.record_path(key);
        let record: Record = read_json(&path)?;
        let own = &record.summary.config;
        if own.method != config.method || own.seed != config.seed {
            return Err(damaged(&path, "it holds another run"));
        }
        Ok(record)
    }

    /// Returns whether a run's files exist. If one is damaged, the error names it.
    pub fn is_done(&self, key: &str, config: &Config) -> Result<bool> {
        let path = self.predictions_path(key);
        if !path.exists() || !self.record_path(key).exists() {
            return Ok(false);
        }
        self.record(key, config)?;
        // gzip ends with a checksum.
        let unpacked =
            File::open(&path).and_then(|file| io::copy(&mut GzDecoder::new(file), &mut io::sink()));
        unpacked.map(|_| true).map_err(|error| damaged(&path, error))
    }

    pub fn set_outcome(&self, slot: &str, outcome: Outcome) -> Result<()> {
        let json = serde_json::to_vec(&JobStatus { format: FORMAT, outcome })?;
        write_if_changed(&self.place("slots", &format!("{slot}.json"))?, &json)
    }

    pub fn outcome(&self, slot: &str) -> Result<Option<Outcome>> {
        let path = self.0.join("slots").join(format!("{slot}.json"));
        path.exists().then(|| read_json(&path).map(|file: JobStatus| file.outcome)).transpose()
    }

    /// Locks a name until the file is dropped or the process dies. Without `wait`, a busy lock gives `None`.
    pub fn lock(&self, name: &str, wait: bool) -> Result<Option<File>> {
        let path = self.place("locks", name)?;
        let open = File::options().write(true).create(true).truncate(false).open(&path);
        let file = open.with_context(|| format!("can't write {}", path.display()))?;
        let locked = if wait { file.lock().map_err(TryLockError::Error) } else { file.try_lock() };
        match locked {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| {
                format!("can't lock {}; give --out a folder on a disk that has file locks", path.display())
            }),
        }
    }
}

fn damaged(path: &Path, why: impl std::fmt::Display) -> anyhow::Error {
    bad_input(format!("{} is damaged ({why}); running its suite remakes it", path.display()))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = files::Limit::RESULT.read(path)?;
    let json: Value = serde_json::from_slice(&bytes).map_err(|error| damaged(path, error))?;
    match json["format"].as_u64() {
        Some(format) if format > FORMAT.into() => {
            Err(bad_input(format!("{} is in format {format}; upgrade driftwise to open it", path.display())))
        }
        _ => serde_json::from_value(json).map_err(|error| damaged(path, error)),
    }
}
