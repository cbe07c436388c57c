//! Reads labelled sheets back, and finds the images that they name.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_data::ClassNames;
use driftwise_data::random::{Purpose, generator};
use driftwise_engine::{Adapter, Config, Dataset, Input, digest_of};
use driftwise_protocol::Modality;
use driftwise_protocol::spreadsheet::as_written;
use rand::seq::SliceRandom;

use super::Arguments;
use crate::failure::{bad_input, refuse};
use crate::files::extension;
use crate::inputs::{Inputs, list_skipped, wanted};
use crate::labelling::{FILE, ID, LINK, PREDICTION, RowId, cell, image_name};
use crate::store::{OpenData, Store, Wanted};

pub(super) struct Row {
    pub input: Input,
    pub class: Option<usize>,
    /// A row that `ask` did not write has none.
    pub id: Option<RowId>,
    /// The prediction that its labeller saw.
    pub shown: Option<usize>,
}

/// Opens a table, whose texts are the names of images if the model reads those, or other labelled data.
pub(super) fn open(store: &Store, inputs: &Inputs, name: &str, config: &Config) -> Result<Dataset> {
    let mut wanted = wanted(config);
    let is_table = ["csv", "tsv", "txt", "xlsx", "xlsm"].contains(&extension(Path::new(name)).as_str());
    if inputs.model.modality() == Modality::Text || !is_table {
        return Ok(inputs.open_other(store, name, wanted)?.0);
    }
    wanted.reading.text_column.get_or_insert(FILE);
    OpenData::open(store, name, wanted)?.into_dataset(&inputs.classes.all, None).inspect(list_skipped)
}

/// Returns the labelled rows and the blank ones that `ask` wrote, in an order that no sorting of the table changes.
pub(super) fn rows(table: &Dataset, images: &mut Images, seed: u64) -> Result<Vec<Row>> {
    let mut kept = Vec::new();
    for (row, label) in table.labels().enumerate() {
        let id = cell(table, row, ID)?.and_then(|cell| RowId::parse(&cell));
        kept.extend((label.is_some() || id.is_some()).then_some((row, id)));
    }
    kept.shuffle(&mut generator(seed, Purpose::Draw, 0));
    kept.truncate(Adapter::MOST_TAUGHT);
    let names = ClassNames::new(table.classes());
    let read = |(row, id)| {
        let sample = table.sample(row)?;
        let input = match sample.input {
            Input::Text(name) if images.inputs.model.modality() == Modality::Image => {
                images.find(as_written(&name), cell(table, row, LINK)?, id)?
            }
            Input::Text(text) => Input::Text(as_written(&text).to_owned()),
            image => image,
        };
        let shown = cell(table, row, PREDICTION)?.and_then(|name| names.class_of(&name).ok());
        Ok(Row { input, class: sample.label.and_then(|label| label.class()), id, shown })
    };
    let mut rows = kept.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let is_blank = |row: &Row| row.input.text().is_some_and(|text| text.trim().is_empty());
    if let Some(id) = rows.iter().filter(|row| is_blank(row) && row.class.is_some()).find_map(|row| row.id) {
        refuse!(
            "the row with the id {id} has a label, but its text is gone; restore the text, or delete the row"
        );
    }
    rows.retain(|row| !is_blank(row));
    if rows.iter().all(|row| row.class.is_none()) {
        refuse!("no row has both an input and a label");
    }
    rows.sort_by_cached_key(|row| (row.id.map_or_else(|| digest_of(&row.input), |id| id.key), row.class));
    Ok(rows)
}

/// The images that sheets name. They are opened when the first is needed.
pub(super) struct Images<'a> {
    store: &'a Store,
    inputs: &'a Inputs,
    arguments: &'a Arguments,
    opened: Option<Opened>,
}

struct Opened {
    place: String,
    data: Dataset,
    are_files: bool,
    rows: HashMap<String, usize>,
}

impl<'a> Images<'a> {
    pub fn new(store: &'a Store, inputs: &'a Inputs, arguments: &'a Arguments) -> Self {
        Self { store, inputs, arguments, opened: None }
    }

    pub fn data(&self) -> Option<&Dataset> {
        self.opened.as_ref().map(|opened| &opened.data)
    }

    fn find(&mut self, name: &str, link: Option<String>, id: Option<RowId>) -> Result<Input> {
        let linked = link.as_deref().and_then(|link| link.strip_suffix(name));
        let fix = "give --data the images that `ask` was given";
        let place = self
            .arguments
            .data
            .as_deref()
            .or(linked)
            .ok_or_else(|| bad_input(format!("it does not say where `{name}` is; {fix}")))?;
        let opened = match self.opened.take().filter(|opened| opened.place == place) {
            Some(opened) => opened,
            None => self.open(place).with_context(|| format!("its images can't be opened; {fix}"))?,
        };
        let Opened { data, are_files, rows, .. } = self.opened.insert(opened);
        let row =
            rows.get(name.trim()).ok_or_else(|| bad_input(format!("{place} has no `{name}`; {fix}")))?;
        let input = data.sample(*row)?.input;
        // A place in the data is no name, and means another image once the data has changed.
        if !*are_files && id.is_some_and(|id| id.key != digest_of(&input)) {
            refuse!("`{name}` of {place} is not the one that was labelled; {fix}");
        }
        Ok(input)
    }

    fn open(&self, place: &str) -> Result<Opened> {
        let wanted =
            Wanted { split: self.arguments.split.as_deref(), ignores_labels: true, ..Wanted::default() };
        let (data, root) = self.inputs.open_other(self.store, place, wanted)?;
        let rows = (0..data.count()).map(|row| Ok((image_name(&data, row, root.is_some())?, row)));
        Ok(Opened {
            place: place.to_owned(),
            are_files: root.is_some(),
            rows: rows.collect::<Result<_>>()?,
            data,
        })
    }
}
