//! Data that has been found and opened, and that becomes a data set once a model names its classes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use driftwise_data::{ImagePreprocessing, LabelMap, PhotoFolder, Table};
use driftwise_engine::Dataset;
use driftwise_protocol::{Modality, Task};

use super::corpus::{Corpus, usual_model};
use super::names::RESNET18;
use crate::failure::bad_input;

pub(super) const DEFAULT_SPLIT: &str = "test";
pub(super) const TUNING_SPLIT: &str = "tune";
/// The number of rows at the end of a table's `train` split that training holds out for tuning.
const TUNING_ROWS: usize = 2000;

/// Photos and texts can't be read until a model gives the classes, and the size of the images.
pub(super) enum Content {
    Images(Dataset),
    Photos(PhotoFolder),
    Table { table: Box<Table>, place: String },
    Corpus(Corpus),
}

pub struct OpenData {
    pub(super) content: Content,
    pub usual_model: &'static str,
    /// The split that was used, if the data has splits.
    pub split: Option<String>,
    pub notes: Vec<String>,
    pub(super) map: LabelMap,
}

impl OpenData {
    pub(super) fn new(content: Content, usual_model: &'static str) -> Self {
        Self { content, usual_model, split: None, notes: Vec::new(), map: LabelMap::default() }
    }

    pub(super) fn of_table(table: Table, place: &str) -> Result<Self> {
        let model = match (table.modality(), table.task()) {
            (Modality::Image, _) => RESNET18,
            (_, Task::Classification) => "toxicity",
            (_, task) => usual_model(task, &table.classes().with_context(|| place.to_owned())?),
        };
        Ok(Self::new(Content::Table { table: Box::new(table), place: place.to_owned() }, model))
    }

    pub(super) fn of_table_split(mut table: Table, place: &str, split: Option<&str>) -> Result<Self> {
        let split = split.or_else(|| table.splits().contains(DEFAULT_SPLIT).then_some(DEFAULT_SPLIT));
        let is_held_out = split == Some(TUNING_SPLIT) && !table.splits().contains(TUNING_SPLIT);
        let stored = if is_held_out { Some("train") } else { split };
        stored.map(|split| table.keep_split(split)).transpose().with_context(|| place.to_owned())?;
        if is_held_out {
            table.keep_last(TUNING_ROWS)?;
        }
        Ok(Self { split: split.map(str::to_owned), ..Self::of_table(table, place)? })
    }

    pub(super) fn of_corpus(corpus: Corpus) -> Self {
        let model = usual_model(corpus.task(), &corpus.tags());
        Self { split: corpus.split.clone(), ..Self::new(Content::Corpus(corpus), model) }
    }

    pub fn modality(&self) -> Modality {
        match &self.content {
            Content::Images(_) | Content::Photos(_) => Modality::Image,
            Content::Table { table, .. } => table.modality(),
            Content::Corpus(_) => Modality::Text,
        }
    }

    pub fn task(&self) -> Task {
        match &self.content {
            Content::Images(_) | Content::Photos(_) => Task::Classification,
            Content::Table { table, .. } => table.task(),
            Content::Corpus(corpus) => corpus.task(),
        }
    }

    /// Returns the classes that a model trained on this data would have.
    pub fn classes(&self) -> Result<Vec<String>> {
        Ok(match &self.content {
            Content::Images(data) => data.classes().to_vec(),
            Content::Photos(folder) => folder.classes(&self.map),
            Content::Table { table, place } => table.classes().context(place.clone())?,
            Content::Corpus(corpus) => corpus.tags(),
        })
    }

    /// Returns whether the data comes with stored corruptions, as CIFAR-10-C does.
    pub fn is_corrupted(&self) -> bool {
        match &self.content {
            Content::Images(data) => data.is_corrupted(),
            Content::Photos(folder) => !folder.corruptions.is_empty(),
            _ => false,
        }
    }

    /// Returns the number of samples, if that is known without a model.
    pub fn count(&self) -> Option<usize> {
        match &self.content {
            Content::Images(data) => Some(data.count()),
            Content::Photos(_) => None,
            Content::Table { table, .. } => Some(table.count()),
            Content::Corpus(corpus) => Some(corpus.count()),
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.content, Content::Table { .. })
    }

    /// Returns the table, or `None` unless the data is a table of texts to classify.
    pub fn into_table(self) -> Option<Table> {
        if (self.modality(), self.task()) != (Modality::Text, Task::Classification) {
            return None;
        }
        if let Content::Table { table, .. } = self.content { Some(*table) } else { None }
    }

    pub fn photos(&self) -> Option<&PhotoFolder> {
        if let Content::Photos(folder) = &self.content { Some(folder) } else { None }
    }

    /// Returns the folder that its files' paths start from, if it is image files that are read as they are.
    pub fn photo_root(&self) -> Option<PathBuf> {
        self.photos().filter(|folder| folder.corruptions.is_empty()).map(|folder| folder.root.clone())
    }

    /// Builds the data set for a model with these `classes` and this `preprocessing`.
    pub fn into_dataset(
        self,
        classes: &[String],
        preprocessing: Option<ImagePreprocessing>,
    ) -> Result<Dataset> {
        let data = match self.content {
            Content::Images(data) => data.relabelled(classes, &self.map)?,
            Content::Photos(folder) => {
                let preprocessing = preprocessing
                    .ok_or_else(|| bad_input("the data is images, which this model does not read"))?;
                folder.into_dataset(classes, preprocessing, &self.map)?
            }
            Content::Table { table, place } => table.into_dataset(classes, preprocessing).context(place)?,
            Content::Corpus(corpus) => corpus.into_dataset(classes, &self.map)?,
        };
        Ok(self.notes.iter().map(String::as_str).fold(data, Dataset::with_note))
    }

    pub(super) fn images(data: Dataset, usual_model: &'static str, split: Option<&str>) -> Self {
        Self { split: split.map(str::to_owned), ..Self::new(Content::Images(data), usual_model) }
    }
}
