//! What `ask` and `learn` share: the sheet's columns, the id of each of its rows, and the adapter that they work on.

use std::fmt::{self, Display};

use anyhow::{Context, Result};
use driftwise_engine::{Adapter, Config, Dataset, Input, digest_of};

use crate::flags::without_stream;
use crate::inputs::{Inputs, Snapshot};
use crate::store::Store;

pub const PREDICTION: &str = "prediction";
pub const LABEL: &str = "label";
pub const FILE: &str = "file";
pub const LINK: &str = "link";
pub const ID: &str = "id";
pub const TEXT_COLUMNS: &[&str] = &["text", PREDICTION, "confidence", LABEL, "index", ID];
/// A workbook has the images themselves in the first.
pub const IMAGE_COLUMNS: &[&str] = &["image", PREDICTION, "confidence", LABEL, FILE, LINK, "index", ID];

/// What a row must remember through sorting and saving. It starts with a letter, so no spreadsheet takes it for a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowId {
    /// Whether the row was drawn at random, or else chosen as useful.
    pub is_random: bool,
    /// The input's digest.
    pub key: u64,
    /// Part of the prediction's digest, which shows if someone has written over that.
    check: u16,
}

impl RowId {
    pub fn new(is_random: bool, key: u64, prediction: &str) -> Self {
        Self { is_random, key, check: digest_of(&Input::Text(prediction.into())) as u16 }
    }

    pub fn parse(cell: &str) -> Option<Self> {
        let cell = cell.trim().to_lowercase();
        let (kind, key, check) =
            (cell.get(..1)?, cell.get(1..17)?, cell.get(17..).filter(|rest| rest.len() == 4)?);
        let (key, check) = (u64::from_str_radix(key, 16).ok()?, u16::from_str_radix(check, 16).ok()?);
        ["r", "u"].contains(&kind).then_some(Self { is_random: kind == "r", key, check })
    }

    pub fn came_with(self, prediction: &str) -> bool {
        Self::new(self.is_random, self.key, prediction) == self
    }
}

impl Display for RowId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{:016x}{:04x}", if self.is_random { 'r' } else { 'u' }, self.key, self.check)
    }
}

/// Returns a row's cell in the column of this name, if its table has one.
pub fn cell(data: &Dataset, row: usize, column: &str) -> Result<Option<String>> {
    let columns = data.sheet().map(|sheet| sheet.columns).unwrap_or_default();
    let Some(place) = columns.iter().position(|name| name.trim().eq_ignore_ascii_case(column)) else {
        return Ok(None);
    };
    let cell = data.cells(data.index(row))?.into_iter().nth(place).unwrap_or_default();
    Ok(Some(driftwise_protocol::spreadsheet::as_written(&cell).to_owned()))
}

/// Returns what a sheet calls an image: its path in its folder, or else its place in the data.
pub fn image_name(data: &Dataset, row: usize, is_file: bool) -> Result<String> {
    let path = if is_file { cell(data, row, FILE)? } else { None };
    Ok(path.unwrap_or_else(|| format!("image {}", data.index(row))))
}

pub fn starting_config(snapshot: Option<&Snapshot>) -> Config {
    snapshot.map_or_else(Config::default, |snapshot| without_stream(&snapshot.config))
}

/// Returns an adapter with what any snapshot has learned. Its config names no data, since it will meet other data.
pub async fn open_adapter(
    store: &Store,
    inputs: &Inputs,
    config: &Config,
    snapshot: Option<&Snapshot>,
) -> Result<Adapter> {
    let mut config = config.clone();
    inputs.complete(store, &mut config)?;
    let mut config = without_stream(&config);
    if snapshot.is_none() {
        // Balancing would undo the mix of classes that the labels teach.
        config.settings.insert("balance".into(), "never".into());
    }
    let adapter = Adapter::new(inputs.model.clone(), config)?;
    let Some(snapshot) = snapshot else { return Ok(adapter) };
    snapshot.check_classes(adapter.config())?;
    adapter.carry_on(&snapshot.bytes).await.with_context(|| snapshot.path.display().to_string())
}
