//! Reads tables of texts, sentences, questions or images with optional labels, such as WILDS's CivilComments.

mod array;
#[cfg(feature = "files")]
mod arrow;
mod cells;
#[cfg(feature = "files")]
mod columnar;
mod columns;
mod copy;
mod csv;
mod feed;
mod header;
mod inputs;
mod json;
mod labels;
mod lines;
mod nan;
#[cfg(feature = "files")]
mod parquet;
mod reader;
mod row;
mod samples;
mod spool;
#[cfg(feature = "files")]
mod workbook;

use std::collections::BTreeSet;
use std::io::Cursor;

use driftwise_protocol::{Modality, Task};

#[cfg(feature = "files")]
pub use columnar::Shard;
pub use feed::{Arrival, TableFeed};
pub use labels::NO_LABELS;
pub use reader::TableReader;
pub use spool::{IN_MEMORY, Scratch};

use crate::limits::MOST_ROWS;
use crate::{Dataset, Error, LabelMap, OnBad, ReadOptions, Result, Sheet, bail, unknown_name};
use columns::{column_key, place_of};
use inputs::InputKind;
use labels::Columns;
use reader::Format;
use row::Row;
use spool::Spool;

const SPLIT_COLUMN: &str = "split";
const MOST_SPLITS: usize = 100;
/// The number of rows searched for a label column that has no usual name.
const ROWS_SEARCHED: usize = 200;

/// A whole file, in scratch space. Its labels become classes only once a model names them.
pub struct Table {
    columns: Columns,
    rows: Spool<Row>,
    splits: BTreeSet<String>,
    format: Format,
    sheet: Sheet,
    map: LabelMap,
    on_bad: OnBad,
}

impl Table {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::read(TableReader::open(Cursor::new(bytes.to_vec()), ReadOptions::default())?, IN_MEMORY)
    }

    pub fn read(mut reader: TableReader, scratch: Scratch) -> Result<Self> {
        // A fault in the header should not wait for the end of a long file.
        reader.columns()?;
        let (mut rows, mut splits) = (Spool::new(scratch), BTreeSet::new());
        let split_column = place_of(reader.records.names(), SPLIT_COLUMN);
        while let Some(row) = reader.records.next()? {
            match row.check() {
                Err(why) if reader.on_bad != OnBad::Skip => return Err(reader.on_bad.refusal(&why)),
                Ok(()) if splits.len() < MOST_SPLITS => {
                    splits.extend(split_column.map(|column| column_key(row.cell(column))))
                }
                _ => {}
            }
            rows.push(&row)?;
            Self::check_length(rows.len())?;
        }
        if rows.len() == 0 {
            let why = if reader.format == Format::Lines { "is empty" } else { "has a header but no rows" };
            bail!("the file {why}");
        }
        let (mut columns, sheet) = (reader.columns()?, reader.sheet());
        columns.notes.splice(..0, reader.origin.note());
        let TableReader { format, map, on_bad, .. } = reader;
        Ok(Self { columns, rows, splits, format, sheet, map, on_bad })
    }

    /// Refuses too many rows, whether they were counted or a file states their number.
    fn check_length(rows: usize) -> Result<()> {
        if rows > MOST_ROWS {
            bail!("the table has over {MOST_ROWS} rows; split it, or pipe it to --data -");
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn columns(&self) -> &[String] {
        &self.sheet.columns
    }

    pub fn modality(&self) -> Modality {
        if self.columns.text.kind == InputKind::Images { Modality::Image } else { Modality::Text }
    }

    pub fn task(&self) -> Task {
        match self.columns.text.kind {
            InputKind::Text | InputKind::Images => Task::Classification,
            InputKind::Words => Task::Tagging,
            InputKind::Questions(_) => Task::Answering,
        }
    }

    /// Returns the assumptions that were made in reading the table.
    pub fn notes(&self) -> &[String] {
        &self.columns.notes
    }

    /// Returns the values of the `split` column, if there is one.
    pub fn splits(&self) -> &BTreeSet<String> {
        &self.splits
    }

    pub fn keep_split(&mut self, split: &str) -> Result<()> {
        let column = place_of(&self.columns.names, SPLIT_COLUMN)
            .ok_or_else(|| Error::Usage("the file has no `split` column, so leave the split out".into()))?;
        let (split, all) = (&column_key(split), self.count());
        if !self.splits.contains(split) {
            return Err(unknown_name("split", split, &self.splits));
        }
        self.rows.retain(|_, row| row.fault.is_some() || column_key(row.cell(column)) == *split)?;
        let kept = self.count();
        if kept < all {
            let note =
                format!("The split `{split}` has {kept} of the file's {all} rows; --split names another.");
            self.columns.notes.push(note);
        }
        Ok(())
    }

    pub fn keep_first(&mut self, count: usize) -> Result<()> {
        self.rows.retain(|place, _| place < count)
    }

    pub fn keep_last(&mut self, count: usize) -> Result<()> {
        let first = self.count().saturating_sub(count);
        self.rows.retain(|place, _| place >= first)
    }

    pub fn keep_short(&mut self, most_characters: usize) -> Result<()> {
        self.rows.retain(|_, row| row.cell(self.columns.text.place).chars().count() <= most_characters)
    }
}

impl Dataset {
    /// Reads texts from the bytes of a CSV, TSV, JSON or JSON Lines file. Labels name or index `classes`.
    pub fn from_table(bytes: &[u8], classes: &[String]) -> Result<Self> {
        Table::parse(bytes)?.into_dataset(classes, None)
    }
}

#[cfg(test)]
mod tests;
