//! The table of the latest predictions, which any label may be about.

use anyhow::Result;
use rusqlite::{Row, params};

use super::super::input::StoredInput;
use super::super::question::StoredQuestion;
use super::Database;

/// The bytes of one row, with about what SQLite adds.
pub(super) const SIZE: &str = "coalesce(octet_length(text), octet_length(image)) + 64";

pub(in super::super) struct Recent {
    pub id: u64,
    pub class: usize,
    pub confidence: f32,
    pub input: StoredInput,
}

fn read(row: &Row) -> Result<Recent> {
    let input = StoredInput::from_columns(row.get("text")?, row.get("image")?);
    Ok(Recent { id: row.get("id")?, class: row.get("class")?, confidence: row.get("confidence")?, input })
}

impl Database {
    pub fn keeps_predictions(&self) -> bool {
        self.retention.predictions > 0 && self.retention.bytes > 0
    }

    /// Stores a batch. Only one with questions waits for the disk; the others outlive a kill, but not a power cut.
    pub fn add_batch(&mut self, predictions: &[Recent], questions: &[StoredQuestion]) -> Result<()> {
        self.connection.pragma_update(
            None,
            "synchronous",
            if questions.is_empty() { "NORMAL" } else { "FULL" },
        )?;
        let outcome = self.atomically(|own| {
            questions.iter().try_for_each(|question| own.add_question(question))?;
            for Recent { id, class, confidence, input } in predictions {
                let insert = format!("INSERT INTO recent VALUES (?, ?, ?, ?, ?) RETURNING {SIZE}");
                let (text, image) = input.columns();
                let row = params![id, class, confidence, text, image];
                let size: u64 = own.connection.prepare_cached(&insert)?.query_row(row, |row| row.get(0))?;
                (own.counts.recent, own.counts.recent_bytes) =
                    (own.counts.recent + 1, own.counts.recent_bytes + size);
            }
            own.trim_recent()
        });
        self.connection.pragma_update(None, "synchronous", "FULL")?;
        outcome
    }

    pub(super) fn trim_recent(&mut self) -> Result<()> {
        let delete = format!("DELETE FROM recent WHERE id = (SELECT min(id) FROM recent) RETURNING {SIZE}");
        while self.counts.recent > self.retention.predictions
            || self.counts.recent_bytes > self.retention.bytes
        {
            let size: u64 = self.connection.prepare_cached(&delete)?.query_row([], |row| row.get(0))?;
            (self.counts.recent, self.counts.recent_bytes) =
                (self.counts.recent - 1, self.counts.recent_bytes - size);
        }
        Ok(())
    }

    pub fn recent(&self, id: u64) -> Result<Option<Recent>> {
        self.find("recent", id, read)
    }

    /// Returns the ids of the newest predictions that pass a test of their id, their class and any text.
    pub fn search(
        &self,
        before: i64,
        limit: usize,
        passes: impl Fn(u64, usize, &str) -> bool,
    ) -> Result<Vec<u64>> {
        let select = "SELECT id, class, coalesce(text, '') FROM recent WHERE id < ? ORDER BY id DESC";
        let test = |row: &Row| {
            let id = row.get(0)?;
            Ok(passes(id, row.get(1)?, row.get_ref(2)?.as_str()?).then_some(id))
        };
        let mut statement = self.connection.prepare_cached(select)?;
        statement.query_and_then([before], test)?.filter_map(Result::transpose).take(limit).collect()
    }
}
