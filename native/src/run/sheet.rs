//! Writes predictions as a table: the data's own columns in its own order, and then driftwise's.

use std::fs::File;
use std::io::Write;

use anyhow::{Result, anyhow};
use driftwise_data::Sheet;
use driftwise_engine::{Config, Dataset, Order};
use driftwise_protocol::{BatchReport, ItemReport};

use crate::failure::refuse;
use driftwise_protocol::spreadsheet::inert;

/// A prediction that is buffered until its domain ends.
struct Pending {
    index: usize,
    /// The label, the prediction and the frozen model's prediction.
    classes: [Option<u32>; 3],
    confidence: f32,
    asked: bool,
    probabilities: Box<[f32]>,
}

pub(super) struct SheetWriter {
    writer: csv::Writer<File>,
    data: Dataset,
    /// The number of the data's own columns. Data with none gets an index and a label column instead.
    own_columns: Option<usize>,
    has_domains: bool,
    has_frozen: bool,
    has_probabilities: bool,
    /// Whether numbers have decimal commas, as is usual where cells are separated by semicolons.
    has_decimal_comma: bool,
    /// Whether the rows come in the data's order, and so need not wait.
    is_in_order: bool,
    domain: String,
    pending: Vec<Pending>,
}

impl SheetWriter {
    pub fn new(
        mut file: File,
        is_tsv: bool,
        (data, sheet): (&Dataset, Option<Sheet>),
        config: &Config,
        has_probabilities: bool,
    ) -> Result<Self> {
        let has_decimal_comma = !is_tsv && sheet.as_ref().is_some_and(|sheet| sheet.delimiter == b';');
        let csv_delimiter = if has_decimal_comma { b';' } else { b',' };
        let delimiter = if is_tsv { b'\t' } else { csv_delimiter };
        let is_new = file.metadata()?.len() == 0;
        // Excel reads a file with no byte order mark as Windows-1252.
        if is_new && (has_decimal_comma || sheet.as_ref().is_some_and(|sheet| sheet.is_marked)) {
            file.write_all("\u{feff}".as_bytes())?;
        }
        let has_domains = config.shifts != ["clean"] || config.rounds > 1;
        let own_columns = sheet.as_ref().map(|sheet| sheet.columns.len());
        let mut header = sheet.map_or_else(|| vec!["index".into(), "label".into()], |sheet| sheet.columns);
        let ours = [
            ("domain", has_domains),
            ("prediction", true),
            ("confidence", true),
            ("asked", true),
            ("frozen_prediction", config.source),
        ];
        let ours = ours.into_iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name.to_owned());
        let by_class = data.classes().iter().filter(|_| has_probabilities).map(|class| format!("p({class})"));
        for mut name in ours.chain(by_class) {
            while header.iter().any(|own| own.eq_ignore_ascii_case(&name)) {
                name.insert_str(0, "driftwise_");
            }
            header.push(name);
        }
        let header: Vec<String> = header.iter().map(|name| inert(name)).collect();
        if !is_new && *csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&file).headers()? != header
        {
            refuse!("it has other columns than this run would add to it; give --predictions another name");
        }
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(file);
        if is_new {
            writer.write_record(header)?;
        }
        Ok(Self {
            writer,
            data: data.clone(),
            own_columns,
            has_domains,
            has_frozen: config.source,
            has_probabilities,
            has_decimal_comma,
            is_in_order: config.order == Order::File,
            domain: String::new(),
            pending: Vec::new(),
        })
    }

    pub fn add(&mut self, report: &BatchReport, piped: Option<&[Vec<String>]>) -> Result<()> {
        if report.domain != self.domain {
            self.flush()?;
            self.domain.clone_from(&report.domain);
        }
        for (place, item) in report.items.iter().enumerate() {
            let pending = self.pending_of(item);
            match piped {
                Some(rows) => self.write(&pending, rows[place].clone())?,
                None if self.is_in_order => self.write(&pending, self.data.cells(pending.index)?)?,
                None => self.pending.push(pending),
            }
        }
        Ok(self.writer.flush()?)
    }

    /// Writes the domain so far, in the data's order.
    pub fn flush(&mut self) -> Result<()> {
        self.pending.sort_by_key(|pending| pending.index);
        for pending in std::mem::take(&mut self.pending) {
            self.write(&pending, self.data.cells(pending.index)?)?;
        }
        Ok(self.writer.flush()?)
    }

    fn pending_of(&self, item: &ItemReport) -> Pending {
        let classes = [item.label, Some(item.guess.class), item.source.map(|guess| guess.class)];
        Pending {
            index: item.index,
            classes: classes.map(|class| class.map(|class| class as u32)),
            confidence: item.guess.confidence,
            asked: item.asked,
            probabilities: if self.has_probabilities { item.probabilities[..].into() } else { [].into() },
        }
    }

    fn write(&mut self, pending: &Pending, mut cells: Vec<String>) -> Result<()> {
        let name = |class: Option<u32>| {
            class.map_or(String::new(), |class| self.data.classes()[class as usize].clone())
        };
        let share =
            |share: &f32| format!("{share:.6}").replace('.', if self.has_decimal_comma { "," } else { "." });
        let [label, prediction, frozen] = pending.classes.map(name);
        match self.own_columns {
            Some(count) => cells.resize(count, String::new()),
            None => cells = vec![pending.index.to_string(), label],
        }
        cells.extend(self.has_domains.then(|| self.domain.clone()));
        cells.extend([prediction, share(&pending.confidence), pending.asked.to_string()]);
        cells.extend(self.has_frozen.then_some(frozen));
        cells.extend(pending.probabilities.iter().map(share));
        // A closed pipe or a full disk is recognised only as an I/O error.
        self.writer.write_record(cells.iter().map(|cell| inert(cell))).map_err(|error| {
            match error.into_kind() {
                csv::ErrorKind::Io(error) => error.into(),
                other => anyhow!("{other:?}"),
            }
        })
    }
}
