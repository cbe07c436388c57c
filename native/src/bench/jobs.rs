//! Resolves the requested runs to jobs, which are checked, have every default filled in, and have a key.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use driftwise_engine::{Compute, Config, DeviceChoice};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::{effort, training};
use crate::failure::tell;
use crate::inputs::{Inputs, Started};
use crate::results::{Folder, Identity, Run};
use crate::store::Store;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub title: String,
    pub slot: String,
    pub key: String,
    pub config: Config,
    pub identity: Identity,
    pub samples: usize,
    /// The estimated running time, which is zero if the job is done.
    pub seconds: f64,
    pub is_done: bool,
}

pub struct Resolver<'a> {
    pub store: &'a Store,
    pub folder: Option<&'a Folder>,
    pub compute: &'a Compute,
    /// The device, with `auto` resolved.
    pub device: DeviceChoice,
    /// Whether to make the round trips now, so that no two workers make the same ones.
    pub translates: bool,
}

/// Inputs that several runs share, with their checksums and their measured speed.
struct Shared {
    inputs: Inputs,
    weights: String,
    /// The data's checksums, keyed by its name and its stored shifts.
    data: BTreeMap<(Option<String>, Vec<String>), String>,
    forward_seconds: Option<f64>,
}

pub fn share_inputs(a: &Run, b: &Run) -> bool {
    fn inputs(Run { config, train, .. }: &Run) -> impl PartialEq {
        let reading =
            [&config.text_column, &config.label_column, &config.label_map, &config.encoding, &config.sheet];
        (&config.data, &config.split, &config.domains, &config.model, &config.preprocessing, train, reading)
    }
    inputs(a) == inputs(b)
}

impl Resolver<'_> {
    pub async fn resolve(&self, runs: &[&Run]) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for group in runs.chunk_by(|a, b| share_inputs(a, b)) {
            let mut shared = self.open(group[0]).await?;
            for run in group {
                let job = self.job(run, &mut shared).await;
                jobs.push(job.with_context(|| format!("{}: {}", run.stream, run.row))?);
            }
        }
        crate::memory::release_freed();
        Ok(jobs)
    }

    async fn open(&self, run: &Run) -> Result<Shared> {
        let (config, mut weights) = (self.config(run), String::new());
        let inputs =
            Inputs::open_inspecting(self.store, &config, self.compute, |parts| weights = parts.checksum());
        let inputs = inputs.with_context(|| run.stream.clone())?;
        let hint = || format!("{} (a suite has the flag as `label_map`)", run.stream);
        inputs.check_labels(&run.config).await.with_context(hint)?;
        Ok(Shared { inputs, weights, data: BTreeMap::new(), forward_seconds: None })
    }

    fn config(&self, run: &Run) -> Config {
        let mut config = run.config.clone();
        config.device = self.device;
        if let Some((recipe, folder)) = run.train.as_ref().zip(self.folder) {
            config.model = Some(training::model_path(recipe, folder).display().to_string());
        }
        config
    }

    /// A run with a damaged file counts as missing, so that it is made again.
    fn is_done(&self, key: &str, config: &Config) -> bool {
        let is_done = self.folder.map_or(Ok(false), |folder| folder.is_done(key, config));
        is_done.inspect_err(|error| tell(&format!("warning: {error:#}"))).unwrap_or(false)
    }

    async fn job(&self, run: &Run, shared: &mut Shared) -> Result<Job> {
        let mut started = shared.inputs.start(self.store, self.config(run), None)?;
        if let Some(order) = run.domain_order {
            started = shared.inputs.start(self.store, reordered(started.session.config(), order), None)?;
        }
        let (config, samples) = (started.session.config().clone(), started.session.remaining());
        let checksums = shared.checksums(self.store, &started)?;
        let identity =
            Identity { version: env!("CARGO_PKG_VERSION").into(), checksums, examples: run.examples };
        let key = identity.key(&config);
        let (is_done, mut seconds) = (self.is_done(&key, &config), 0.0);
        if !is_done {
            let forward = match shared.forward_seconds {
                Some(known) => known,
                None => effort::time_forward(self.store, &shared.inputs, &config).await?,
            };
            shared.forward_seconds = Some(forward);
            seconds = forward * samples as f64 * effort::passes(&config).unwrap_or(1.0);
            if self.translates {
                started.translated(self.store, self.compute).await?;
            }
        }
        Ok(Job { title: run.title(), slot: run.slot(), key, config, identity, samples, seconds, is_done })
    }
}

impl Shared {
    fn checksums(&mut self, store: &Store, started: &Started) -> Result<BTreeMap<String, String>> {
        let (config, data) = (started.session.config(), &self.inputs.data);
        let mut stored = if data.is_corrupted() { config.shifts.clone() } else { Vec::new() };
        stored.sort();
        let mut checksums = BTreeMap::from([("weights".to_owned(), self.weights.clone())]);
        let clean_key = (config.clean_data.clone(), Vec::new());
        let clean = started.clean_data.as_ref().map(|clean| ("clean_data", clean, clean_key));
        for (name, data, known_as) in [("data", data, (None, stored))].into_iter().chain(clean) {
            if !self.data.contains_key(&known_as) {
                self.data.insert(known_as.clone(), data.checksum(&known_as.1)?);
            }
            checksums.insert(name.to_owned(), self.data[&known_as].clone());
        }
        if !data.is_corrupted() {
            let assets = store.corruption_assets_checksum(&config.shifts, data.modality())?;
            checksums.extend(assets.map(|checksum| ("supplies".to_owned(), checksum)));
        }
        Ok(checksums)
    }
}

/// Shuffles the domains and shifts in the config itself, so that the result shows and repeats the order.
fn reordered(config: &Config, order: usize) -> Config {
    let (mut config, mut generator) = (config.clone(), ChaCha8Rng::seed_from_u64(config.seed));
    generator.set_stream(order as u64);
    config.domains.shuffle(&mut generator);
    config.shifts.shuffle(&mut generator);
    config
}
