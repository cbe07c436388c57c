//! A run's set-up on the page, and the engine's config for it.

mod command;
mod link;
mod offer;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Config, Manifest, MethodChoice, Modality, StreamInfo, Task, User};
pub use offer::{offered, preset, shifts};

/// The rival that is the chosen method itself, left without answers.
pub const UNANSWERED: &str = "unanswered";
/// The site's streams go round for far longer than anyone watches.
const ROUNDS: usize = 10_000;
/// Batches in a domain, where several take turns.
const BATCHES_A_DOMAIN: usize = 40;
pub const MAX_BATCH: usize = 256;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The site's stream. With `own`, only its model is used.
    pub data: String,
    /// Whether the samples are the visitor's files.
    pub own: bool,
    pub shifts: Vec<String>,
    /// With every setting written out, so that a link outlives a change of defaults.
    pub method: MethodChoice,
    pub rival: String,
    pub user: User,
    pub batch: usize,
    pub seed: u64,
}

impl Setup {
    /// Where a stream opens. Its shift is one that answers can mend and batch statistics can't.
    pub fn usual(manifest: &Manifest, stream: &StreamInfo) -> Self {
        let (method, shift, batch) = match (stream.modality, stream.task) {
            (Modality::Image, _) => ("thrift", "rotate:5", 16),
            (_, Task::Classification) => ("thrift", "keyboard:3", 4),
            (_, Task::Tagging) => ("uitta", "ocr:2", 4),
            (_, Task::Answering) => ("uitta", "keyboard:2", 1),
        };
        Self {
            data: stream.data.clone(),
            own: false,
            shifts: vec![shift.to_owned()],
            method: preset(manifest, method, stream),
            rival: UNANSWERED.to_owned(),
            user: User::Person,
            batch,
            seed: 0,
        }
    }

    /// A visitor's files may be very few: too few to ration questions over, or to take statistics from.
    pub fn for_own_files(manifest: &Manifest, stream: &StreamInfo) -> Self {
        let mut setup = Self { own: true, shifts: vec!["clean".to_owned()], ..Self::usual(manifest, stream) };
        for (name, value) in [("budget", 1.0), ("stored_stats", 0.9)] {
            setup.method.settings.entry(name.to_owned()).and_modify(|usual| *usual = json!(value));
        }
        setup
    }

    pub fn stream<'a>(&self, manifest: &'a Manifest) -> &'a StreamInfo {
        manifest.stream(&self.data).unwrap_or(&manifest.streams[0])
    }

    pub fn asks(&self, manifest: &Manifest) -> bool {
        self.learns_from_answers(manifest) || self.is_guarded()
    }

    pub fn learns_from_answers(&self, manifest: &Manifest) -> bool {
        manifest.catalog.method(&self.method.name).is_some_and(|method| method.asks)
    }

    pub fn is_guarded(&self) -> bool {
        self.method.settings.get("guard").and_then(Value::as_f64).is_some_and(|share| share > 0.0)
    }

    pub fn rival(&self, manifest: &Manifest) -> MethodChoice {
        match self.rival.as_str() {
            UNANSWERED => self.method.clone(),
            name => preset(manifest, name, self.stream(manifest)),
        }
    }

    pub fn config(&self, manifest: &Manifest) -> Config {
        let stream = self.stream(manifest);
        let mut config = Config {
            model: Some(stream.model.clone()),
            method: Some(self.method.name.clone()),
            settings: self.method.settings.clone(),
            shifts: self.shifts.clone(),
            batch: Some(self.batch),
            seed: self.seed,
            user: self.user,
            ..Config::default()
        };
        if self.own {
            config.data = Some("YOUR_FILE".to_owned());
        } else {
            (config.data, config.split) = (Some(stream.data.clone()), stream.split.clone());
            config.limit = Some(BATCHES_A_DOMAIN * self.batch);
            config.rounds = ROUNDS;
        }
        config
    }

    /// A method that asks nothing is the same with and without answers, so it needs another rival.
    pub fn with_fitting_rival(mut self, manifest: &Manifest) -> Self {
        if self.rival == self.method.name || self.rival == UNANSWERED {
            let has_staf = offered(manifest, self.stream(manifest)).any(|method| method.name == "staf");
            let other = match self.method.name.as_str() {
                "tent" if has_staf => "staf",
                "tent" => "pl",
                _ => "tent",
            };
            self.rival = if self.learns_from_answers(manifest) { UNANSWERED } else { other }.to_owned();
        }
        self
    }
}
