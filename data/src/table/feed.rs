//! A table that can be read only once, as samples that arrive.

use std::collections::VecDeque;

use driftwise_protocol::Input;

use super::LOOKED_AT;
use super::inputs::Holds;
use super::labels::Columns;
use super::reader::{Row, TableReader};
use crate::labels::{Census, Legend};
use crate::{ClassNames, Error, OnBad, OrderCheck, Result, Sample, Sheet};

pub struct TableFeed {
    reader: TableReader,
    columns: Columns,
    classes: Vec<String>,
    names: ClassNames,
    census: Census,
    legend: Legend,
    /// Rows that were read and counted, but not yet given out.
    ahead: VecDeque<Row>,
    /// What ended the look ahead. It comes after the rows before it.
    fault: Option<Error>,
    count: usize,
}

pub enum Arrival {
    /// With the cells of its row.
    Sample(Sample, Vec<String>),
    /// A row that was left out, and why.
    Skipped(String),
}

impl TableReader {
    /// `classes` are the model's. While the labels could be numbered in two ways, it waits for more rows.
    pub fn into_feed(self, classes: &[String]) -> Result<TableFeed> {
        let columns = self.columns()?;
        if columns.text.holds != Holds::Text {
            return Err(Error::Data("only whole texts can be piped; give --data the file".into()));
        }
        let (classes, names) = (classes.to_vec(), ClassNames::new(classes));
        let (census, legend, ahead) = Default::default();
        let mut feed =
            TableFeed { reader: self, columns, classes, names, census, legend, ahead, fault: None, count: 0 };
        feed.read_ahead()?;
        Ok(feed)
    }
}

impl TableFeed {
    pub fn has_labels(&self) -> bool {
        self.columns.label.is_some()
    }

    pub fn notes(&self) -> Result<Vec<String>> {
        let legend = Legend::new(&self.census, &self.names, &self.reader.map)?;
        Ok(self
            .reader
            .origin
            .note()
            .into_iter()
            .chain(self.columns.notes.clone())
            .chain(legend.notes)
            .collect())
    }

    pub fn sheet(&self) -> Sheet {
        self.reader.sheet()
    }

    /// As [`OrderCheck::verdict`], on the labels so far.
    pub fn verdict(&self, check: &OrderCheck) -> Result<()> {
        check.verdict_on(&self.legend.entries(), &self.classes)
    }

    /// Waits for the next row. `None` is the end.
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
        let mut has_news = false;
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
            if self.count == 1 || !self.has_labels() && (has_new_key || self.count <= LOOKED_AT) {
                self.columns = self.reader.columns()?;
                self.columns.seek_labels(std::slice::from_ref(&row), &self.names);
            }
            // A label's first row adds it to the legend, and its second shows that it is no slip.
            has_news |= matches!(self.columns.count(&row, &self.classes, &mut self.census)?, 1 | 2);
            self.ahead.push_back(row);
            if self.count >= LOOKED_AT
                || self.reader.map.is_vouched
                || !self.census.is_unsettled(&self.reader.map)
            {
                break;
            }
        }
        if has_news {
            let legend = Legend::new(&self.census, &self.names, &self.reader.map)?;
            if let Some((label, row)) = legend.revises(&self.legend).zip(self.ahead.back()) {
                return Err(Error::Data(format!(
                    "line {}: its label shows that `{label}` means something else than it was taken for; say what \
                     each label means with --label-map",
                    row.line
                )));
            }
            self.legend = legend;
        }
        Ok(())
    }
}
