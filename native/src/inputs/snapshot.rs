//! Reads a snapshot's file, and resumes from it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::{Adapter, Config, Dataset, Model, Session};

use super::{Inputs, LIVE, Started};
use crate::failure::{refuse, tell};
use crate::files::Limit;
use crate::store::Store;

pub struct Snapshot {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub config: Config,
}

impl Snapshot {
    pub fn read(path: &Path) -> Result<Self> {
        Self::of(path, Limit::SNAPSHOT.read(path)?)
    }

    /// `path` is what messages call it.
    pub fn of(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let mut config = Adapter::config_in(&bytes).with_context(|| path.display().to_string())?;
        // A snapshot that does not say was made without one.
        config.preprocessing.max_pool.get_or_insert(false);
        Ok(Self { path: path.to_owned(), bytes, config })
    }

    /// Refuses a config whose model is limited to other classes than the snapshot's.
    pub fn check_classes(&self, config: &Config) -> Result<()> {
        if self.config.classes != config.classes {
            let own = Some(self.config.classes.join(", ")).filter(|all| !all.is_empty());
            refuse!(
                "{} was made with other classes: {}. Leave out --classes, or limit it with `export --classes` and \
                 start from that model",
                self.path.display(),
                own.as_deref().unwrap_or("all of the model's")
            );
        }
        Ok(())
    }

    /// Returns the saved run itself, if `config` comes to the same set-up on the same data and the run has not ended.
    /// Otherwise it starts a new run, with what the saved one has learned.
    pub async fn go_on(&self, store: &Store, inputs: &Inputs, config: Config) -> Result<Started> {
        let mut started = inputs.start(store, config, None)?;
        let config = started.session.config().clone();
        self.check_classes(&config)?;
        if is_same_setup(self.config.clone(), &config)
            && let Ok(resumed) = inputs.start(store, config.clone(), Some(&self.bytes))
            && (resumed.session.remaining() > 0 || config.data.as_deref() == Some(LIVE))
        {
            tell(&format!("Going on after {} samples.", resumed.session.position()));
            return Ok(resumed);
        }
        let carried =
            Session::carry_on(inputs.model.clone(), started.data.clone(), config, &self.bytes).await;
        started.session = carried.with_context(|| self.path.display().to_string())?;
        tell(&format!("Starting a new stream with what {} has learned.", self.path.display()));
        Ok(started)
    }
}

/// Returns the snapshot's own adapter if it has this set-up, and else a new one with what the snapshot has learned.
pub async fn restore(
    model: &Model,
    config: Config,
    clean_data: &Option<Dataset>,
    snapshot: Option<&[u8]>,
) -> Result<Adapter> {
    let fresh = Adapter::new(model.clone(), config)?;
    let adapter = match snapshot {
        Some(bytes) if is_same_setup(Adapter::config_in(bytes)?, fresh.config()) => {
            Adapter::resume(model.clone(), bytes)?
        }
        Some(bytes) => fresh.carry_on(bytes).await?,
        None => fresh,
    };
    // With none named, a method that needs clean data is refused now, and not at the first request.
    Ok(adapter.with_clean_data(clean_data.clone().map_or_else(|| model.live_data(false), Ok)?)?)
}

/// Returns whether a snapshot was made under this config. Its fingerprints vouch for the model and the data, under any name.
fn is_same_setup(mut saved: Config, config: &Config) -> bool {
    (saved.device, saved.model, saved.data) = (config.device, config.model.clone(), config.data.clone());
    (saved.preprocessing.max_pool, saved.precision) = (config.preprocessing.max_pool, config.precision);
    saved == *config
}
