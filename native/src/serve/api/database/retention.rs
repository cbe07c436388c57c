//! Letting answered questions go: past the retention, or because the user deletes them.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use rusqlite::params;

use super::Database;

/// The bytes of one row: its question with its input, and about what SQLite adds.
pub(super) const SIZE: &str = "octet_length(asked) + 64";

impl Database {
    /// Drops the whole queries of these turns, which a snapshot on the disk has learned from. The oldest
    /// answers go too, until those that stay are within the retention.
    pub fn settle(&mut self, turns: RangeInclusive<u64>) -> Result<()> {
        let all = self.connection.transaction()?;
        let slips = "DELETE FROM slips WHERE id IN (SELECT id FROM questions WHERE turn BETWEEN ? AND ?)";
        all.execute(slips, [turns.start(), turns.end()])?;
        let (mut retained, mut last) = (self.retained, self.exempt);
        {
            let query =
                format!("SELECT turn, {SIZE} FROM questions WHERE turn > ? AND turn <= ? ORDER BY turn");
            let mut oldest = all.prepare(&query)?;
            let mut rows = oldest.query([&self.exempt, turns.end()])?;
            while retained > self.retention
                && let Some(row) = rows.next()?
            {
                (last, retained) = (row.get(0)?, retained.saturating_sub(row.get(1)?));
            }
        }
        all.execute("DELETE FROM questions WHERE turn > ? AND turn <= ?", [self.exempt, last])?;
        all.commit()?;
        self.retained = retained;
        Ok(())
    }

    /// Deletes the questions with these ids, open or answered, with their inputs. Returns their number.
    pub fn delete(&mut self, ids: RangeInclusive<i64>) -> Result<usize> {
        let (all, ids) = (self.connection.transaction()?, params![ids.start(), ids.end()]);
        all.execute("DELETE FROM slips WHERE id BETWEEN ? AND ?", ids)?;
        let count = all.execute("DELETE FROM questions WHERE id BETWEEN ? AND ?", ids)?;
        all.commit().context("nothing was deleted")?;
        self.count()?;
        // Many rows are worth the time to give their space back. Either way, the log has copies until it is emptied.
        if count > 1 {
            let _ = self.connection.execute_batch("VACUUM");
        }
        self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(count)
    }
}
