//! One run's result: what `driftwise run --json` prints, and what a benchmark adds.

use std::collections::BTreeMap;

use driftwise_engine::{Config, Summary};
use driftwise_protocol::BatchReport;
use serde::{Deserialize, Serialize};

use super::short_hash;

/// The most stretches in which a stream is scored.
const STRETCHES: usize = 40;

#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub summary: Summary,
    pub identity: Identity,
    pub trace: Trace,
}

/// Everything besides its config that decides a result.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub version: String,
    /// The SHA-256 of `data` and `weights`, and of any `clean_data` and `supplies` (the corruption assets).
    pub checksums: BTreeMap<String, String>,
    /// The number of inputs that the trace keeps.
    pub examples: usize,
}

impl Identity {
    /// Returns the run's key, for a resolved `config` that names the device. The checksums replace the names
    /// of the data and the model, so that moving them repeats no work.
    pub fn key(&self, config: &Config) -> String {
        let mut config = config.clone();
        (config.data, config.clean_data, config.model) = (None, None, None);
        short_hash(&(config, self))
    }
}

/// The measurements taken during a run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    pub timeline: Vec<Stretch>,
    pub examples: Vec<String>,
    /// The peak resident memory on the host since the model was loaded, which is known only on Linux.
    pub peak_bytes: Option<u64>,
    pub threads: usize,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Stretch {
    pub samples: usize,
    /// The number of classes, words or whole answers that had a label.
    pub judged: usize,
    pub wrong: usize,
}

impl Trace {
    /// Adds a batch from a stream of `total` samples, of which the first `examples` are kept.
    pub fn add(&mut self, batch: &BatchReport, total: usize, examples: usize) {
        let open = self.timeline.pop_if(|last| last.samples * STRETCHES < total);
        let mut stretch = open.unwrap_or_default();
        for item in &batch.items {
            let verdicts = item.right.first().map_or(&[][..], Vec::as_slice);
            stretch.samples += 1;
            stretch.judged += verdicts.len();
            stretch.wrong += verdicts.iter().filter(|is_right| !**is_right).count();
        }
        self.timeline.push(stretch);
        let texts = batch.items.iter().filter_map(|item| item.input.as_ref()?.text());
        self.examples.extend(texts.take(examples.saturating_sub(self.examples.len())).map(str::to_owned));
    }
}
