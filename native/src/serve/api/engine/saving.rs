//! Keeping the adapted model on the disk, and going back to an earlier one.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use driftwise_engine::{Adapter, Config, Dataset, Model};

use super::super::folder::Folder;
use super::super::shared::Shared;
use super::Engine;
use crate::inputs::is_same_setup;
use crate::serve::Refusal;

/// A kill loses at most this much of what was learned without answers.
const INTERVAL: Duration = Duration::from_secs(10);
/// A large model is saved more seldom, so that saving takes at most one part in so many of the time.
const WORK_TO_SAVING: u32 = 50;

pub(super) struct Saver {
    is_stale: bool,
    due: Instant,
    /// Writes in the background. It gives the last turn whose whole query is dropped.
    writer: Option<JoinHandle<u64>>,
}

impl Saver {
    pub fn new() -> Self {
        Self { is_stale: false, due: Instant::now() + INTERVAL, writer: None }
    }

    fn finish(&mut self) -> u64 {
        self.writer.take().and_then(|writer| writer.join().ok()).unwrap_or(0)
    }
}

fn write_current(shared: &Shared, snapshot: &[u8], turns: std::ops::RangeInclusive<u64>) -> Result<()> {
    let written = shared.folder.write(&Folder::current(&shared.folder.path), snapshot);
    shared.storage.snapshot.note(written.and_then(|()| shared.database().settle(turns)))
}

/// Returns the snapshot's own adapter if it has this set-up, and else a new one with what the snapshot has learned.
pub(super) async fn restore(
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

impl Engine {
    pub(super) async fn save(&mut self) -> Result<()> {
        let turns = self.saver.finish()..=self.adapter.bookmark.turn;
        self.saver.is_stale = false;
        write_current(&self.shared, &self.adapter.snapshot().await?, turns)
    }

    /// Starts a save in the background if one is due. A save that fails is tried again later, and the
    /// database has the answers meanwhile.
    pub(super) async fn save_if_due(&mut self, has_changed: bool) -> Result<()> {
        self.saver.is_stale |= has_changed || self.shared.storage.snapshot.fault().is_some();
        let (started, is_free) =
            (Instant::now(), self.saver.writer.as_ref().is_none_or(JoinHandle::is_finished));
        if self.saver.is_stale && started >= self.saver.due && is_free {
            let (dropped, learned) = (self.saver.finish(), self.adapter.bookmark.turn);
            let (shared, snapshot) = (Arc::clone(&self.shared), self.adapter.snapshot().await?);
            let write =
                move || write_current(&shared, &snapshot, dropped..=learned).map_or(dropped, |()| learned);
            let due = Instant::now() + INTERVAL.max(started.elapsed() * WORK_TO_SAVING);
            self.saver = Saver { is_stale: false, due, writer: Some(std::thread::spawn(write)) };
        }
        Ok(())
    }

    pub(super) async fn keep(&mut self) -> Result<u64> {
        let folder = &self.shared.folder;
        let id = self.shared.database().take_snapshot_id(folder.kept_ids()?.pop().unwrap_or(0))?;
        folder.write(&folder.kept(id), &self.adapter.snapshot().await?).map(|()| id)
    }

    /// Goes back to a snapshot. The service's own settings stay, if they have changed since then.
    pub(super) async fn roll_back(&mut self, snapshot: Option<Vec<u8>>) -> Result<u64, Refusal> {
        let (model, config) = (self.adapter.model(), self.adapter.config().clone());
        let earlier = restore(model, config, &self.clean_data, snapshot.as_deref());
        let mut earlier = earlier.await.map_err(|error| Refusal::bad(error.to_string()))?;
        earlier.bookmark = self.adapter.bookmark;
        let replaced = self.keep().await?;
        std::mem::swap(&mut self.adapter, &mut earlier);
        if let Err(error) = self.save().await {
            self.adapter = earlier;
            return Err(error.into());
        }
        self.report();
        Ok(replaced)
    }
}
