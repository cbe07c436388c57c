//! A run's set-up on the page, and the engine's config for it.

mod command;
mod link;
mod offer;

use serde::{Deserialize, Serialize};

use crate::{Audience, Config, Manifest, MethodChoice, SharedSettings, StreamInfo, Task, User};
pub use offer::{offered, preset, shifts};

/// The baseline that is the chosen method itself, left without answers.
pub const UNANSWERED: &str = "unanswered";
/// The first of these that fits is the baseline of a method that asks nothing.
const USUAL_BASELINES: [&str; 3] = ["tent", "staf", "pl"];
/// The site's streams go round for far longer than anyone watches.
const ROUNDS: usize = 10_000;
/// Batches in a domain, where several take turns.
const BATCHES_A_DOMAIN: usize = 40;
pub const MAX_BATCH: usize = 256;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The name of the site's stream. With `own`, only its model is used.
    pub data: String,
    /// Whether the samples are the visitor's files.
    pub own: bool,
    pub shifts: Vec<String>,
    /// With every setting written out, so that a link outlives a change of defaults.
    pub method: MethodChoice,
    pub baseline: String,
    pub user: User,
    pub batch: usize,
    pub seed: u64,
}

impl Setup {
    /// Returns the set-up that a stream opens with.
    pub fn usual(manifest: &Manifest, stream: &StreamInfo) -> Self {
        let (method, batch) = match stream.task {
            Task::Classification => ("thrift", stream.modality.pick(8, 4)),
            Task::Tagging => ("uitta", 4),
            Task::Answering => ("uitta", 1),
        };
        Self {
            data: stream.name.clone(),
            own: false,
            shifts: vec![stream.usual_shift().to_owned()],
            method: preset(manifest, method, stream),
            baseline: UNANSWERED.to_owned(),
            user: User::Person,
            batch,
            seed: 0,
        }
    }

    pub fn for_own_files(manifest: &Manifest, stream: &StreamInfo) -> Self {
        let usual = Self::usual(manifest, stream);
        let method = offer::preset_for(Audience::PageWithOwnFiles, manifest, &usual.method.name, stream);
        Self { own: true, shifts: vec!["clean".to_owned()], method, ..usual }
    }

    /// Returns this set-up with a method, or its own, at the pace of a whole class.
    pub fn for_class(self, manifest: &Manifest, method: Option<&str>) -> Self {
        let name = method.unwrap_or(&self.method.name);
        let method = offer::preset_for(Audience::Classroom, manifest, name, self.stream(manifest));
        Self { method, baseline: UNANSWERED.to_owned(), ..self }.with_fitting_baseline(manifest)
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
        SharedSettings::of(&self.method.settings).is_guarded()
    }

    /// Says whether a run can go on under the other set-up with all that it has learned.
    pub fn can_become(&self, other: &Self) -> bool {
        let basis = |setup: &Self| {
            let SharedSettings { params, optimizer, .. } = SharedSettings::of(&setup.method.settings);
            (
                setup.data.clone(),
                setup.own,
                setup.method.name.clone(),
                setup.batch,
                setup.seed,
                params,
                optimizer,
            )
        };
        basis(self) == basis(other)
    }

    /// Says whether round 2 may list every class. It keeps to the method's list once a visitor has chosen settings.
    pub fn offers_every_class(&self, manifest: &Manifest) -> bool {
        self.own || self.method == preset(manifest, &self.method.name, self.stream(manifest))
    }

    pub fn baseline(&self, manifest: &Manifest) -> MethodChoice {
        match self.baseline.as_str() {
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

    /// A method that asks nothing is the same with and without answers, so it needs another baseline.
    pub fn with_fitting_baseline(mut self, manifest: &Manifest) -> Self {
        if self.baseline == self.method.name || self.baseline == UNANSWERED {
            let fits = |name: &&str| {
                *name != self.method.name
                    && offered(manifest, self.stream(manifest)).any(|method| method.name == *name)
            };
            let other = USUAL_BASELINES.into_iter().find(fits).unwrap_or(UNANSWERED);
            self.baseline = if self.learns_from_answers(manifest) { UNANSWERED } else { other }.to_owned();
        }
        self
    }
}
