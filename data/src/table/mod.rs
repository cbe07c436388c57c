//! Texts with optional labels, from CSV, JSON Lines or plain lines. The WILDS CivilComments file is such a table.

mod columns;
mod copy;
mod csv;
mod header;
mod jsonl;
mod lines;
#[cfg(feature = "files")]
pub mod parquet;
mod reader;
mod spool;

use std::collections::BTreeSet;
use std::io::Cursor;
use std::rc::Rc;

use driftwise_protocol::{Input, Modality, Skipped};

pub use columns::NO_LABELS;
pub use reader::{Arrival, Reading, TableFeed, TableReader};
pub use spool::{IN_MEMORY, Scratch};

use super::labels::ClassNames;
use super::limits::MOST_ROWS;
use super::{Dataset, Label, OnBad, Rows, Sheet};
use crate::{Error, Result, unknown_name};
use columns::{Columns, column_key, place_of};
use reader::{Form, Row};
use spool::Spool;

const SPLIT_COLUMN: &str = "split";
const MOST_SPLITS: usize = 100;
/// How many rows are looked at for a column of labels that has no usual name.
const LOOKED_AT: usize = 200;

/// A whole file, in scratch space. Its labels become classes only once a model names them.
pub struct Table {
    columns: Columns,
    rows: Spool<Row>,
    splits: BTreeSet<String>,
    form: Form,
    is_marked: bool,
    on_bad: OnBad,
}

impl Table {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::read(TableReader::open(Cursor::new(bytes.to_vec()), Reading::default())?, IN_MEMORY)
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
            return Err(Error::Data("the file has a header but no rows".into()));
        }
        let TableReader { form, is_marked, on_bad, .. } = reader;
        Ok(Self { columns: reader.columns()?, rows, splits, form, is_marked, on_bad })
    }

    /// For a format that states its rows ahead, too.
    pub fn check_length(rows: usize) -> Result<()> {
        if rows > MOST_ROWS {
            return Err(Error::Data(format!(
                "the table has over {MOST_ROWS} rows; split it, or pipe it to --data -"
            )));
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// The values of the `split` column, if there is one.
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
        if self.count() < all {
            let note = format!(
                "The split `{split}` has {} of the file's {all} rows; --split names another.",
                self.count()
            );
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
        self.rows.retain(|_, row| row.cell(self.columns.text).chars().count() <= most_characters)
    }

    /// Labels may be indices or names of `classes`.
    pub fn into_dataset(mut self, classes: &[String]) -> Result<Dataset> {
        let names = ClassNames::new(classes);
        self.columns.seek_labels(&self.rows.iter().take(LOOKED_AT).collect::<Result<Vec<_>>>()?, &names);
        let (mut kept, mut skipped) = (Spool::new(self.rows.scratch), Skipped::default());
        for (index, row) in self.rows.iter().enumerate() {
            match self.columns.sample(&row?, &names) {
                Ok(sample) => kept.push(&(index, sample.label))?,
                Err(why) if self.on_bad == OnBad::Skip => skipped.add(why),
                Err(why) => return Err(self.on_bad.refusal(&why)),
            }
        }
        let notes = self.columns.notes.clone();
        let data = Dataset::of_rows(Rc::new(Texts { table: self, kept }), Modality::Text, classes.to_vec());
        Dataset { notes, ..data }.without(skipped)
    }
}

impl Dataset {
    /// Texts from the bytes of a CSV, TSV or JSON Lines file. Any labels are names or indices of `classes`.
    pub fn from_table(bytes: &[u8], classes: &[String]) -> Result<Self> {
        Table::parse(bytes)?.into_dataset(classes)
    }
}

struct Texts {
    table: Table,
    /// Each good row's place in the table, and its label.
    kept: Spool<(usize, Option<Label>)>,
}

impl Rows for Texts {
    fn count(&self) -> usize {
        self.kept.len()
    }

    fn input(&self, row: usize) -> Result<Input> {
        Ok(self.table.columns.input(&self.table.rows.get(self.kept.get(row)?.0)?))
    }

    // A scratch file that fails here fails in `input` too.
    fn label(&self, row: usize) -> Option<Label> {
        self.kept.get(row).ok()?.1
    }

    fn index(&self, row: usize) -> usize {
        self.kept.get(row).map_or(row, |(index, _)| index)
    }

    fn sheet(&self) -> Option<Sheet> {
        Some(reader::sheet(&self.table.columns, self.table.form, self.table.is_marked))
    }

    fn cells(&self, index: usize) -> Result<Vec<String>> {
        Ok(self.table.rows.get(index)?.cells)
    }
}

#[cfg(test)]
mod tests;
