//! Predictions, questions and labels in SQLite. Whatever a client has been told is on the disk first.
//!
//! Each finished answer, volunteered label and withdrawal takes the next turn, and the engine goes through them in order.

mod labels;
mod questions;
mod recent;
mod retention;
mod schema;
mod turns;

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rusqlite::Connection;

pub(super) use labels::Label;
pub(super) use recent::Recent;
pub(super) use turns::Turn;

/// Ids are reserved on the disk so many at a time, in case the clock is set back before a restart.
const ID_BLOCK: u64 = 10_000;
/// A service starts at the id of the time since 2026, at more ids a second than it can give out. So it gives out no
/// old one, also after its folder is deleted or is restored from a backup.
const ID_EPOCH: Duration = Duration::from_secs(1_767_225_600);
const ID_TICK: Duration = Duration::from_micros(100);

pub(super) struct Database {
    connection: Connection,
    /// The ids that are reserved and not yet given out.
    ids: Range<u64>,
    pub counts: Counts,
    /// Tells it from every other database.
    pub store: u64,
    pub retention: Retention,
    /// The answers up to this turn were stored with no retention, and stay until they are deleted.
    exempt: u64,
    /// The answers up to this turn were learned with no id, so no method can find one to withdraw.
    pub unnamed: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Retention {
    /// The bytes that the turns may have, and the recent predictions as many again.
    pub bytes: u64,
    pub predictions: usize,
}

/// What the tables add up to.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    /// The latest turn, which is also how many there have been.
    pub answered: u64,
    pub open: usize,
    pub labels: usize,
    pub recent: usize,
    turn_bytes: u64,
    recent_bytes: u64,
}

impl Database {
    pub fn open(path: &Path, retention: Retention) -> Result<Self> {
        let (connection, damaged) = (schema::open(path)?, |error| schema::damaged(path, error));
        let facts = connection
            .query_row("SELECT reserved, exempt, unnamed, store FROM ids", [], |row| row.try_into());
        let (reserved, exempt, unnamed, store): (u64, _, _, _) = facts.map_err(damaged)?;
        let age = (SystemTime::UNIX_EPOCH + ID_EPOCH).elapsed().unwrap_or_default();
        let next = reserved.max((age.as_micros() / ID_TICK.as_micros()) as u64);
        let counts = Counts::default();
        let mut database = Self { connection, ids: next..next, counts, store, retention, exempt, unnamed };
        database.count().map_err(damaged)?;
        // The retention may be shorter than it was. On a full disk, the next prediction tries again.
        let _ = database.atomically(Self::trim_recent);
        Ok(database)
    }

    fn count(&mut self) -> rusqlite::Result<()> {
        let counts = format!(
            "SELECT (SELECT answered FROM ids), (SELECT count(*) FROM questions WHERE turn IS NULL),
                    (SELECT count(*) FROM labels), (SELECT count(*) FROM recent),
                    (SELECT coalesce(sum(size), 0) FROM turns WHERE turn > ?), (SELECT coalesce(sum({}), 0) FROM recent)",
            recent::SIZE
        );
        let (answered, open, labels, recent, turn_bytes, recent_bytes) =
            self.connection.query_row(&counts, [self.exempt], |row| row.try_into())?;
        self.counts = Counts { answered, open, labels, recent, turn_bytes, recent_bytes };
        Ok(())
    }

    /// Makes all of these changes, or none.
    pub fn atomically<T, E: From<anyhow::Error>>(
        &mut self,
        change: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let (before, run) = (self.counts, |own: &Self, sql| {
            Ok(own.connection.execute_batch(sql).map_err(anyhow::Error::new)?)
        });
        let outcome = run(self, "BEGIN")
            .and_then(|()| change(self))
            .and_then(|done| run(self, "COMMIT").map(|()| done));
        if outcome.is_err() {
            // SQLite may have rolled back by itself.
            let _ = self.connection.execute_batch("ROLLBACK");
            self.counts = before;
        }
        outcome
    }

    /// Returns the first of so many new ids. Predictions need them on a full disk too, where the clock alone keeps them new.
    pub fn take_ids(&mut self, count: u64) -> u64 {
        let reserved = self.ids.start + count + ID_BLOCK;
        if self.ids.start + count > self.ids.end
            && self.connection.execute("UPDATE ids SET reserved = ?", [reserved]).is_ok()
            && self.connection.is_autocommit()
        {
            self.ids.end = reserved;
        }
        self.ids.start += count;
        self.ids.start - count
    }

    /// Returns an id that was never used, also if its snapshot has been deleted since, and is above `highest`.
    pub fn take_snapshot_id(&self, highest: u64) -> Result<u64> {
        let update = "UPDATE ids SET snapshot = max(snapshot, ?) + 1 RETURNING snapshot";
        Ok(self.connection.query_row(update, [highest], |row| row.get(0))?)
    }

    /// Returns the row of a table that has this id.
    fn find<T>(&self, table: &str, id: u64, read: fn(&rusqlite::Row) -> Result<T>) -> Result<Option<T>> {
        let Ok(id) = i64::try_from(id) else { return Ok(None) };
        let mut statement = self.connection.prepare_cached(&format!("SELECT * FROM {table} WHERE id = ?"))?;
        statement.query_and_then([id], read)?.next().transpose()
    }
}
