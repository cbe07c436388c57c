//! Protects the work that someone has put into an earlier sheet.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use driftwise_data::{IN_MEMORY, NO_LABELS, OnBad, ReadOptions, Table, TableReader};
use driftwise_engine::Dataset;

use crate::failure::refuse;
use crate::files::{Force, Kind, Output, Outputs, extension};
use crate::labelling::{ID, IMAGE_COLUMNS, LABEL, PREDICTION, RowId, TEXT_COLUMNS, cell};

/// Claims the sheet's path. No flag gives up a file that has labels.
pub(super) fn claim(path: &Path, force: Force) -> Result<Output> {
    let earlier = path.is_file().then(|| labels_in(path).ok()).flatten();
    let has_label = |data: &Dataset, row| {
        cell(data, row, LABEL).is_ok_and(|own| own.is_some_and(|own| !own.trim().is_empty()))
    };
    if earlier.as_ref().is_some_and(|data| (0..data.count()).any(|row| has_label(data, row))) {
        refuse!("{} has labels filled in, and is never replaced; give --out another name", path.display());
    }
    Outputs::new(force).file(
        "--out",
        path,
        Kind::Sheet { is_untouched: earlier.is_some_and(|data| is_untouched(&data)) },
    )
}

/// Reads a table by its column of labels. It is not noted as an input, since it may yet be replaced.
fn labels_in(path: &Path) -> Result<Dataset> {
    let (text_column, label_column) = (Some(LABEL), Some(NO_LABELS));
    let options = ReadOptions { text_column, label_column, on_bad: OnBad::Skip, ..ReadOptions::default() };
    let reader = match File::open(path)? {
        file if extension(path) == "xlsx" => TableReader::of_workbook(file, options, IN_MEMORY)?,
        file => TableReader::open(file, options)?,
    };
    Ok(Table::read(reader, IN_MEMORY)?.into_dataset(&[], None)?)
}

fn is_untouched(data: &Dataset) -> bool {
    let is_as_written = |row| {
        let [id, prediction] = [ID, PREDICTION].map(|column| cell(data, row, column).ok().flatten());
        Some(RowId::parse(&id?)?.came_with(&prediction?))
    };
    let columns = data.sheet().map(|sheet| sheet.columns).unwrap_or_default();
    [TEXT_COLUMNS, IMAGE_COLUMNS, &IMAGE_COLUMNS[1..]].iter().any(|own| columns == *own)
        && data.skipped().is_empty()
        && (0..data.count()).all(|row| is_as_written(row) == Some(true))
}
