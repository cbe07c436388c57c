//! Streams the samples of a table that can be read only once, such as a pipe.

use std::collections::VecDeque;

use driftwise_protocol::Input;

use super::ROWS_SEARCHED;
use super::inputs::InputKind;
use super::labels::Columns;
use super::reader::TableReader;
use super::row::Row;
use crate::labels::{LabelCounts, Legend};
use crate::relabel::limited;
use crate::{ClassNames, Error, OnBad, OrderCheck, Result, Sample, Sheet, bail};

pub struct TableFeed {
    reader: TableReader,
    columns: Columns,
    classes: Vec<String>,
    names: ClassNames,
    counts: LabelCounts,
    legend: Legend,
    /// The rows that were read and counted, but not yet returned.
    ahead: VecDeque<Row>,
    /// The error that ended the look-ahead. It is returned after the rows before it.
    fault: Option<Error>,
    count: usize,
}

pub enum Arrival {
    /// A sample, with the cells of its row.
    Sample(Sample, Vec<String>),
    /// A row that was left out, and why.
    Skipped(String),
}

impl TableReader {
    /// Starts a feed for a model's classes. It reads ahead while the labels' numbering is ambiguous.
    pub fn into_feed(self, classes: &[String]) -> Result<TableFeed> {
        let columns = self.columns()?;
        if columns.text.kind != InputKind::Text {
            bail!("only whole texts can be piped; give --data the file");
        }
        let (classes, names) = (classes.to_vec(), ClassNames::new(classes));
        let (counts, legend, ahead) = Default::default();
        let mut feed =
            TableFeed { reader: self, columns, classes, names, counts, legend, ahead, fault: None, count: 0 };
        feed.read_ahead()?;
        Ok(feed)
    }
}

impl TableFeed {
    pub fn has_labels(&self) -> bool {
        self.columns.label.is_some()
    }

    pub fn notes(&self) -> Result<Vec<String>> {
        let legend = Legend::new(&self.counts, &self.names, &self.reader.map)?;
        let on_encoding = self.reader.origin.note().into_iter();
        Ok(on_encoding.chain(self.columns.notes.clone()).chain(legend.notes).collect())
    }

    pub fn sheet(&self) -> Sheet {
        self.reader.sheet()
    }

    /// Runs [`OrderCheck::verdict`] on the labels so far, for a model that is limited to the `kept` classes.
    pub fn verdict(&self, check: &OrderCheck, kept: &[usize]) -> Result<()> {
        let (legend, classes) = limited(&self.legend.entries(), &self.classes, kept);
        check.verdict_on(&legend, &classes)
    }

    /// Waits for the next row, and returns `None` at the end.
    pub fn read(&mut self) -> Result<Option<Arrival>> {
        if self.ahead.is_empty() {
            self.fault.take().map_or_else(|| self.read_ahead(), Err)?;
        }
        let Some(row) = self.ahead.pop_front() else { return Ok(None) };
        match self.columns.label_of(&row, &self.classes, &self.legend) {
            Ok(label) => {
                let input = Input::Text(row.text(self.columns.text.place));
                Ok(Some(Arrival::Sample(Sample { input, label }, row.cells)))
            }
            Err(why) if self.reader.on_bad == OnBad::Skip => Ok(Some(Arrival::Skipped(why))),
            Err(why) => Err(self.reader.on_bad.refusal(&why)),
        }
    }

    fn read_ahead(&mut self) -> Result<()> {
        let mut has_new_label = false;
        loop {
            let row = match self.reader.records.next() {
                Ok(Some(row)) => row,
                Err(error) if self.ahead.is_empty() => return Err(error),
                end => {
                    self.fault = end.err();
                    break;
                }
            };
            self.count += 1;
            // The first rows may have had no label.
            let has_new_key = self.reader.records.names().len() > self.columns.names.len();
            if self.count == 1 || !self.has_labels() && (has_new_key || self.count <= ROWS_SEARCHED) {
                self.columns = self.reader.columns()?;
                self.columns.seek_labels(std::slice::from_ref(&row), &self.names);
            }
            // A label's first row adds it to the legend, and its second shows that it is not a typo.
            has_new_label |= matches!(self.columns.count(&row, &self.classes, &mut self.counts)?, 1 | 2);
            self.ahead.push_back(row);
            if self.count >= ROWS_SEARCHED
                || self.reader.map.is_confirmed
                || !self.counts.is_unsettled(&self.reader.map)
            {
                break;
            }
        }
        if has_new_label {
            let legend = Legend::new(&self.counts, &self.names, &self.reader.map)?;
            if let Some((label, row)) = legend.revises(&self.legend).zip(self.ahead.back()) {
                bail!(
                    "line {}: its label shows that `{label}` means something else than it was taken for; say what \
                     each label means with --label-map",
                    row.line
                );
            }
            self.legend = legend;
        }
        Ok(())
    }
}
