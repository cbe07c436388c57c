//! Keeping the adapted model on the disk, and going back to an earlier one.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use driftwise_engine::Bookmark;

use super::super::folder::Folder;
use super::super::shared::Shared;
use super::Engine;
use crate::inputs::restore;
use crate::serve::Refusal;

/// A kill loses at most this much of what was learned without answers.
const INTERVAL: Duration = Duration::from_secs(10);
/// A large model is saved more seldom, so that saving takes at most one part in so many of the time.
const WORK_TO_SAVING: u32 = 50;

pub(super) struct Saver {
    is_stale: bool,
    due: Instant,
    /// Writes in the background.
    writer: Option<JoinHandle<Result<()>>>,
}

impl Saver {
    pub fn new() -> Self {
        Self { is_stale: false, due: Instant::now() + INTERVAL, writer: None }
    }

    /// Waits for any save in the background. A failed one is noted in the storage's state.
    pub fn finish(&mut self) {
        let _ = self.writer.take().map(JoinHandle::join);
    }
}

fn write_current(shared: &Shared, snapshot: &[u8], learned: u64) -> Result<()> {
    let written = shared.folder.write(&Folder::current(&shared.folder.path), snapshot);
    let kept = written.and_then(|()| shared.folder.add_checkpoint(learned));
    shared.storage.snapshot.note(kept.and_then(|()| shared.database().settle(learned)))
}

impl Engine {
    pub(super) async fn save(&mut self) -> Result<()> {
        self.saver.finish();
        self.saver.is_stale = false;
        write_current(&self.shared, &self.adapter.snapshot().await?, self.adapter.bookmark.turn)
    }

    /// Starts a save in the background if one is due. A save that fails is tried again later, and the
    /// database has the answers meanwhile.
    pub(super) async fn save_if_due(&mut self, has_changed: bool) -> Result<()> {
        self.saver.is_stale |= has_changed || self.shared.storage.snapshot.fault().is_some();
        let (started, is_free) =
            (Instant::now(), self.saver.writer.as_ref().is_none_or(JoinHandle::is_finished));
        if self.saver.is_stale && started >= self.saver.due && is_free {
            let learned = self.adapter.bookmark.turn;
            let (shared, snapshot) = (Arc::clone(&self.shared), self.adapter.snapshot().await?);
            let write = move || write_current(&shared, &snapshot, learned);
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
        let (own, now) = (std::mem::take(&mut earlier.bookmark), &self.adapter.bookmark);
        let (turn, mut rolled_back) =
            if own.store == now.store { (own.turn, own.rolled_back) } else { Default::default() };
        rolled_back.push(turn + 1..=now.turn);
        earlier.bookmark = Bookmark { rolled_back, rewound: 0, ..now.clone() };
        let replaced = self.keep().await?;
        self.saver.finish();
        self.shared.folder.checkpoint_before(0)?;
        std::mem::swap(&mut self.adapter, &mut earlier);
        if let Err(error) = self.save().await {
            self.adapter = earlier;
            return Err(error.into());
        }
        self.report();
        Ok(replaced)
    }
}
