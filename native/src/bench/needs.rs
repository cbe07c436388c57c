//! Finds the data and models that a suite's runs lack. A suite starts only once it has them all.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use driftwise_data::shift::CorruptionAsset;
use driftwise_protocol::Modality;

use super::training;
use crate::failure::{bad_input, tell};
use crate::inputs::wanted;
use crate::results::{Folder, Plan, Run, Scale};
use crate::store::{self, Download, OpenData, Store, Wanted};

pub struct Needs<'a> {
    /// One run for each combination of data, model and shifts.
    runs: Vec<&'a Run>,
    folder: Option<&'a Folder>,
    scale: Scale,
    /// The pending downloads, each with the streams that wait for it.
    pub downloads: BTreeMap<Download, BTreeSet<&'a str>>,
    /// The downloads that have a stand-in, which only the small scale may use.
    optional: BTreeSet<String>,
    /// The error messages, each with its fix and the streams that it blocks.
    problems: BTreeMap<String, BTreeSet<&'a str>>,
}

impl<'a> Needs<'a> {
    pub fn of(store: &Store, plan: &Plan, runs: &[&'a Run], folder: Option<&'a Folder>) -> Self {
        let mut runs = runs.to_vec();
        runs.dedup_by(|a, b| {
            a.stream == b.stream && super::jobs::share_inputs(a, b) && a.config.shifts == b.config.shifts
        });
        let (downloads, optional, problems) = Default::default();
        let mut needs = Self { runs, folder, scale: plan.scale, downloads, optional, problems };
        needs.survey(store);
        needs
    }

    fn survey(&mut self, store: &Store) {
        self.downloads.clear();
        for run in self.runs.clone() {
            if let Err(error) = self.survey_run(store, run) {
                self.problems.entry(format!("{error:#}")).or_default().insert(&run.stream);
            }
        }
    }

    fn survey_run(&mut self, store: &Store, run: &'a Run) -> Result<()> {
        let (config, name) = (&run.config, run.config.data.as_deref().unwrap_or_default());
        let rows = run.size.and_then(|size| size.rows).filter(|_| self.scale == Scale::Full);
        let data = self.open(store, run, name, wanted(config), rows)?;
        let mut downloads = Vec::new();
        match &run.train {
            Some(recipe) if training::is_due(run, self.folder) => {
                let wanted = Wanted { split: Some("train"), prefers_english: true, ..Wanted::default() };
                let is_here = matches!(store.missing_data(&recipe.data, wanted), Ok(None));
                if !is_here || recipe.rows.is_some() {
                    self.open(store, run, &recipe.data, wanted, recipe.rows)
                        .context("the source model can't be trained, so give one with --model")?;
                }
                downloads.extend(store.missing_model(&recipe.base));
            }
            Some(_) => {}
            None => {
                let model = config.model.as_deref().or(data.as_ref().map(|data| data.usual_model));
                downloads.extend(model.and_then(|model| store.missing_model(model)));
            }
        }
        // Which shifts need corruption assets is known only once the data is open.
        if let Some(data) = data.filter(|data| !data.is_corrupted()) {
            let assets = store.missing_corruption_assets(&config.shifts, data.modality());
            self.optional.extend(assets.iter().map(|download| download.name.clone()));
            downloads.extend(assets);
            let translates = data.modality() == Modality::Text
                && CorruptionAsset::RoundTrips.is_needed(&config.shifts, Modality::Text);
            if translates && name != "starter-comments" {
                downloads.extend(store.missing_translators());
            }
        }
        downloads.into_iter().for_each(|download| self.wait_for(download, run));
        Ok(())
    }

    /// Opens the data, which must have the published `rows`. Returns `None` if it must be downloaded first.
    fn open(
        &mut self,
        store: &Store,
        run: &'a Run,
        name: &str,
        wanted: Wanted,
        rows: Option<usize>,
    ) -> Result<Option<OpenData>> {
        if let Some(download) = store.missing_data(name, wanted)? {
            self.wait_for(download, run);
            return Ok(None);
        }
        let data = OpenData::open(store, name, wanted)?;
        match data.count().zip(rows) {
            Some((found, rows)) if found != rows => Err(bad_input(format!(
                "the {} split of `{name}` has {found} samples here, and the published one has {rows}; \
                 move this copy away, so that the publisher's is downloaded",
                data.split.as_deref().unwrap_or("only")
            ))),
            _ => Ok(Some(data)),
        }
    }

    fn wait_for(&mut self, download: Download, run: &'a Run) {
        self.downloads.entry(download).or_default().insert(&run.stream);
    }

    /// Returns whether the run's data or model is missing.
    pub fn blocks(&self, run: &Run) -> bool {
        let needed = self.downloads.iter().filter(|(download, _)| !self.optional.contains(&download.name));
        let mut waiting = needed.map(|(_, streams)| streams).chain(self.problems.values());
        waiting.any(|streams| streams.contains(run.stream.as_str())) || training::is_due(run, self.folder)
    }

    /// Downloads what is missing, unless something else would stop the suite anyway.
    pub fn download_all(&mut self, store: &Store) -> Result<()> {
        let mut tried = BTreeSet::new();
        loop {
            self.check()?;
            let mut new = std::mem::take(&mut self.downloads);
            new.retain(|download, _| tried.insert(download.name.clone()));
            if new.is_empty() {
                return Ok(());
            }
            for (Download { name, .. }, streams) in new {
                match store::fetch(store, &name) {
                    Ok(_) => {}
                    Err(_) if self.scale == Scale::Small && self.optional.contains(&name) => {
                        tell(&format!(
                            "warning: `{name}` could not be downloaded, so its built-in stand-in is used"
                        ));
                    }
                    Err(error) => {
                        let problem = format!("{error:#}; `driftwise fetch {name}` tries again");
                        self.problems.entry(problem).or_default().extend(streams);
                    }
                }
            }
            // Data that has just been downloaded may need a model.
            self.survey(store);
        }
    }

    pub fn check(&self) -> Result<()> {
        if self.problems.is_empty() {
            return Ok(());
        }
        let mut lines = vec!["the suite can't start:".to_owned()];
        for (problem, streams) in &self.problems {
            lines.push(format!("- {}: {problem}", Vec::from_iter(streams.iter().copied()).join(", ")));
        }
        let is_stopped = |name: &&str| self.problems.values().any(|streams| streams.contains(name));
        let others: BTreeSet<&str> =
            self.runs.iter().map(|run| run.stream.as_str()).filter(|name| !is_stopped(name)).collect();
        if !others.is_empty() {
            let flags: Vec<String> =
                others.into_iter().map(|name| format!("--stream {}", super::slurm::quoted(name))).collect();
            lines.push(format!("To run the others, add {}", flags.join(" ")));
        }
        if self.scale == Scale::Full {
            lines.push("Nothing is put in its place unless you give --scale small.".into());
        }
        Err(bad_input(lines.join("\n")))
    }
}
