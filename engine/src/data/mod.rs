//! Data sets, their parsers, and the stream of domains that a session plays.

mod cifar;
mod domain;
mod folder;
mod idx;
mod imagenet;
mod labels;
mod npy;
mod packed;
mod photo;
mod stored;
mod stream;
mod table;

use std::rc::Rc;

use driftwise_protocol::{Input, Modality};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use cifar::CifarKind;
pub use folder::PhotoFolder;
pub use imagenet::{IMAGENET_CLASSES, imagenet_classes, imagenet_ids};
pub use npy::{CorruptedFolder, Seekable};
pub use photo::{Framing, decode_image, decode_photo};
pub(crate) use stream::{Cursor, Stream};
pub use table::Table;

use crate::shift::Frost;
use crate::{Error, Result};
use stored::Stored;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub class: usize,
    /// One bit for each of WILDS's identities that the sample mentions.
    pub groups: u8,
}

impl Label {
    pub fn of(class: usize) -> Self {
        Self { class, groups: 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub input: Input,
    pub label: Option<Label>,
}

/// Samples by row. They may stay on disk until they are asked for.
pub(crate) trait Rows {
    fn count(&self) -> usize;
    fn input(&self, row: usize) -> Result<Input>;
    fn label(&self, row: usize) -> Option<Label>;
}

impl Rows for Vec<Sample> {
    fn count(&self) -> usize {
        self.len()
    }

    fn input(&self, row: usize) -> Result<Input> {
        Ok(self[row].input.clone())
    }

    fn label(&self, row: usize) -> Option<Label> {
        self[row].label
    }
}

/// Samples to stream, with or without labels. It is never empty, and cloning it is cheap.
#[derive(Clone)]
pub struct Dataset {
    /// For data that comes corrupted, one of its files.
    rows: Rc<dyn Rows>,
    stored: Option<Rc<Stored>>,
    /// Samples like those that the model was trained on, for methods that need some.
    clean: Option<Rc<Dataset>>,
    frost: Frost,
    modality: Modality,
    classes: Vec<String>,
    notes: Vec<String>,
}

impl Dataset {
    /// The class names. A label is an index into them.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    #[doc(hidden)]
    pub fn new(samples: Vec<Sample>, classes: Vec<String>) -> Result<Self> {
        let modality =
            samples.first().ok_or_else(|| Error::Data("the data has no samples".into()))?.input.modality();
        for (row, sample) in samples.iter().enumerate() {
            if let Some(label) = sample.label.filter(|label| label.class >= classes.len()) {
                return Err(Error::Data(format!(
                    "sample {} has label {}, but there are only {} classes",
                    row + 1,
                    label.class,
                    classes.len()
                )));
            }
        }
        Ok(Self::of_rows(Rc::new(samples), modality, classes))
    }

    fn of_rows(rows: Rc<dyn Rows>, modality: Modality, classes: Vec<String>) -> Self {
        Self {
            rows,
            stored: None,
            clean: None,
            frost: Frost::default(),
            modality,
            classes,
            notes: Vec::new(),
        }
    }

    /// Gives methods such as EATA their clean samples. Without it they take this data's, before any shift.
    #[doc(hidden)]
    pub fn with_clean(self, clean: Self) -> Self {
        Self { clean: Some(Rc::new(clean)), ..self }
    }

    #[doc(hidden)]
    pub fn with_frost(self, frost: Frost) -> Self {
        Self { frost, ..self }
    }

    /// Whether it comes corrupted, as CIFAR-10-C does.
    #[doc(hidden)]
    pub fn is_corrupted(&self) -> bool {
        self.stored.is_some()
    }

    pub(crate) fn clean(&self) -> Option<&Self> {
        self.clean.as_deref()
    }

    /// Adds a sentence to the notes of every result on this data.
    #[doc(hidden)]
    pub fn with_note(mut self, note: &str) -> Self {
        self.notes.push(note.to_owned());
        self
    }

    #[doc(hidden)]
    pub fn count(&self) -> usize {
        self.rows.count()
    }

    #[doc(hidden)]
    pub fn modality(&self) -> Modality {
        self.modality
    }

    #[doc(hidden)]
    pub fn sample(&self, row: usize) -> Result<Sample> {
        Ok(Sample { input: self.rows.input(row)?, label: self.rows.label(row) })
    }

    /// These rows only. A range that runs past the end is cut there.
    #[doc(hidden)]
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Result<Self> {
        let samples = (rows.start..rows.end.min(self.count())).map(|row| self.sample(row));
        Ok(Self {
            notes: self.notes.clone(),
            ..Self::new(samples.collect::<Result<_>>()?, self.classes.clone())?
        })
    }

    pub(crate) fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(crate) fn has_labels(&self) -> bool {
        (0..self.count()).any(|row| self.rows.label(row).is_some())
    }

    /// A hash of every label and of some inputs spread through the data.
    pub(crate) fn fingerprint(&self) -> Result<String> {
        let labels: Vec<_> = (0..self.count()).map(|row| self.rows.label(row)).collect();
        let spread = (0..self.count()).step_by(self.count().div_ceil(64));
        let inputs = spread.map(|row| self.rows.input(row)).collect::<Result<Vec<_>>>()?;
        Ok(format!("{:x}", Sha256::digest(crate::envelope::encode(&(labels, inputs))?)))
    }
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}
