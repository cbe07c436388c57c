//! Data that has been found and opened, and that becomes a data set once a model names its classes.

use anyhow::{Context, Result};
use driftwise_data::{Framing, PhotoFolder, Reading, Table};
use driftwise_engine::Dataset;
use driftwise_protocol::{Modality, Task};

use super::corpus::Corpus;
use crate::failure::bad_input;

pub(super) const DEFAULT_SPLIT: &str = "test";
pub(super) const TUNING_SPLIT: &str = "tune";

/// Photos and texts can't be read until a model gives the classes, and the size of the images.
pub(super) enum Content {
    Images(Dataset),
    Photos(PhotoFolder),
    Texts { table: Box<Table>, place: String },
    Corpus(Corpus),
}

/// Which of a data set's samples to open.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub split: Option<&'a str>,
    /// Of data that comes in languages or sets. None stands for all.
    pub domains: &'a [String],
    /// Makes no domains stand for English, where the data has it.
    pub prefers_english: bool,
    pub reading: Reading<'a>,
}

pub struct OpenData {
    pub(super) content: Content,
    pub usual_model: &'static str,
    /// The split that was used, if the data has splits.
    pub split: Option<String>,
    pub notes: Vec<String>,
}

impl OpenData {
    pub fn modality(&self) -> Modality {
        if matches!(self.content, Content::Images(_) | Content::Photos(_)) {
            Modality::Image
        } else {
            Modality::Text
        }
    }

    pub fn task(&self) -> Task {
        if let Content::Corpus(corpus) = &self.content { corpus.task() } else { Task::Classification }
    }

    /// Those that its sentences use, if it has any.
    pub fn tags(&self) -> Vec<String> {
        if let Content::Corpus(corpus) = &self.content { corpus.tags() } else { Vec::new() }
    }

    /// Whether it comes with its shifts, as CIFAR-10-C does.
    pub fn is_corrupted(&self) -> bool {
        match &self.content {
            Content::Images(data) => data.is_corrupted(),
            Content::Photos(folder) => !folder.corruptions.is_empty(),
            _ => false,
        }
    }

    /// How many samples it has, where that can be told without a model.
    pub fn count(&self) -> Option<usize> {
        match &self.content {
            Content::Images(data) => Some(data.count()),
            Content::Photos(_) => None,
            Content::Texts { table, .. } => Some(table.count()),
            Content::Corpus(corpus) => Some(corpus.count()),
        }
    }

    pub fn into_table(self) -> Option<Table> {
        if let Content::Texts { table, .. } = self.content { Some(*table) } else { None }
    }

    pub fn photos(&self) -> Option<&PhotoFolder> {
        if let Content::Photos(folder) = &self.content { Some(folder) } else { None }
    }

    /// `classes` and `framing` are the model's.
    pub fn into_dataset(self, classes: &[String], framing: Option<Framing>) -> Result<Dataset> {
        let data = match self.content {
            Content::Images(data) => data,
            Content::Photos(folder) => {
                let framing =
                    framing.ok_or_else(|| bad_input("the data is images, which this model does not read"))?;
                folder.into_dataset(classes, framing)?
            }
            Content::Texts { table, place } => table.into_dataset(classes).context(place)?,
            Content::Corpus(corpus) => corpus.into_dataset(classes)?,
        };
        Ok(self.notes.iter().map(String::as_str).fold(data, Dataset::with_note))
    }

    pub(super) fn images(data: Dataset, usual_model: &'static str, split: Option<&str>) -> Self {
        Self {
            content: Content::Images(data),
            usual_model,
            split: split.map(str::to_owned),
            notes: Vec::new(),
        }
    }
}
