//! The table of labels that nobody asked for.

use anyhow::Result;
use rusqlite::{Row, params};

use super::super::input::StoredInput;
use super::Database;

pub(in super::super) struct Label {
    /// Its prediction's, or a new one if it came with its input.
    pub id: u64,
    pub class: usize,
    /// The class that was predicted.
    pub shown: Option<usize>,
    pub input: StoredInput,
}

pub(super) fn read(row: &Row) -> Result<Label> {
    let input = StoredInput::from_columns(row.get("text")?, row.get("image")?);
    Ok(Label { id: row.get("id")?, class: row.get("class")?, shown: row.get("shown")?, input })
}

impl Database {
    pub fn label(&self, id: u64) -> Result<Option<Label>> {
        self.find("labels", id, read)
    }

    /// Returns the latest label of the input with this digest.
    pub fn label_of_input(&self, digest: u64) -> Result<Option<Label>> {
        let mut statement =
            self.connection.prepare_cached("SELECT * FROM labels WHERE digest = ? ORDER BY turn DESC")?;
        statement.query_and_then([digest.cast_signed()], read)?.next().transpose()
    }

    pub fn add_label(&mut self, Label { id, class, shown, input }: &Label, digest: u64) -> Result<()> {
        let (text, image) = input.columns();
        self.counts.labels += 1;
        self.take_turn(|own, turn| {
            let row = params![id, turn, class, shown, digest.cast_signed(), text, image];
            own.connection.execute("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        })
    }

    pub fn withdraw_label(&mut self, id: u64) -> Result<()> {
        self.withdraw(
            self.connection.query_row("SELECT turn FROM labels WHERE id = ?", [id], |row| row.get(0))?,
            true,
        )?;
        self.connection.execute("DELETE FROM labels WHERE id = ?", [id])?;
        self.counts.labels -= 1;
        Ok(())
    }

    /// Returns how many more errors may be reported before a bare label on a question counts as one too.
    pub fn trust(&self) -> Result<u32> {
        Ok(self.connection.query_row("SELECT trust FROM ids", [], |row| row.get(0))?)
    }

    pub fn set_trust(&self, trust: u32) -> Result<()> {
        Ok(self.connection.execute("UPDATE ids SET trust = ?", [trust]).map(drop)?)
    }
}
