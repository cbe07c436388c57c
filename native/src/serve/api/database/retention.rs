//! Letting inputs go: past the retention, or because the user deletes them.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};

use super::Database;

impl Database {
    /// Takes the turn that a snapshot on the disk has learned up to. The oldest turns go, until those that stay
    /// are within the retention.
    pub fn settle(&mut self, learned: u64) -> Result<()> {
        self.atomically(|own| {
            let slips = "DELETE FROM slips WHERE (SELECT turn FROM questions WHERE id = slips.id) <= ?";
            own.connection.execute(slips, [learned])?;
            let mut last = own.exempt;
            {
                let select = "SELECT turn, size FROM turns WHERE turn > ? AND turn <= ? ORDER BY turn";
                let mut oldest = own.connection.prepare(select)?;
                let mut rows = oldest.query([own.exempt, learned])?;
                while own.counts.turn_bytes > own.retention.bytes
                    && let Some(row) = rows.next()?
                {
                    (last, own.counts.turn_bytes) =
                        (row.get(0)?, own.counts.turn_bytes.saturating_sub(row.get(1)?));
                }
            }
            let delete = |table| {
                own.connection
                    .execute(&format!("DELETE FROM {table} WHERE turn > ? AND turn <= ?"), [own.exempt, last])
            };
            delete("questions").and_then(|_| delete("withdrawals"))?;
            own.counts.labels -= delete("labels")?;
            Ok(())
        })
    }

    /// Deletes all that has one of these ids, with its input. Returns the number of questions and labels, and then
    /// that of the predictions.
    pub fn delete(&mut self, ids: RangeInclusive<i64>) -> Result<[usize; 2]> {
        let deleted = self.atomically(|own| {
            let delete = |table| {
                own.connection.execute(
                    &format!("DELETE FROM {table} WHERE id BETWEEN ? AND ?"),
                    [ids.start(), ids.end()],
                )
            };
            delete("slips")?;
            anyhow::Ok([delete("questions")? + delete("labels")?, delete("recent")?])
        });
        let counts = deleted.context("nothing was deleted")?;
        self.count()?;
        // Many rows are worth the time to give their space back. Either way, the log has copies until it is emptied.
        if counts.iter().any(|count| *count > 2) {
            let _ = self.connection.execute_batch("VACUUM");
        }
        self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(counts)
    }
}
