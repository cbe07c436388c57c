//! The dataset type, which holds samples, their classes and the notes that go with its results.

use std::rc::Rc;

use driftwise_protocol::{Modality, Skipped, Task};
use sha2::{Digest, Sha256};

use crate::labels::{Entry, Legend};
use crate::shift::CorruptionAssets;
use crate::stored::Stored;
use crate::{Error, Label, Result, Rows, Sample, Sheet};

/// A named range of rows, such as one language. A dataset with no named parts is one unnamed part.
#[derive(Clone, PartialEq)]
pub(crate) struct Part {
    pub(crate) name: Option<String>,
    pub(crate) rows: std::ops::Range<usize>,
}

impl Part {
    /// Returns the key of this part's random draws, which does not depend on the other parts.
    pub(crate) fn key(&self) -> usize {
        let digest = |name| u32::from_le_bytes(std::array::from_fn(|place| Sha256::digest(name)[place]));
        self.name.as_ref().map_or(0, digest) as usize
    }
}

/// Samples to stream, with or without labels. It is never empty, and cloning it is cheap.
#[derive(Clone)]
pub struct Dataset {
    /// The samples. For pre-corrupted data, these are the rows of one of its files.
    pub(crate) rows: Rc<dyn Rows>,
    pub(crate) stored: Option<Rc<Stored>>,
    /// Source-domain samples, for the methods that need some.
    pub(crate) clean: Option<Rc<Dataset>>,
    pub(crate) assets: CorruptionAssets,
    /// The named parts. It is empty if the data has none.
    pub(crate) parts: Vec<Part>,
    pub(crate) modality: Modality,
    pub(crate) classes: Vec<String>,
    /// The data's own labels with their classes, if a reader matched them.
    pub(crate) legend: Rc<[Entry]>,
    pub(crate) notes: Vec<String>,
    pub(crate) skipped: Rc<Skipped>,
    /// Whether the dataset is a placeholder for samples that the host supplies later.
    pub(crate) is_live: bool,
}

impl Dataset {
    /// Returns the class names. A label is an index into them.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    #[doc(hidden)]
    pub fn new(samples: Vec<Sample>, classes: Vec<String>) -> Result<Self> {
        let modality =
            samples.first().ok_or_else(|| Error::Data("the data has no samples".into()))?.input.modality();
        for (row, sample) in samples.iter().enumerate() {
            sample.check(classes.len()).map_err(|why| Error::Data(format!("sample {} {why}", row + 1)))?;
        }
        Ok(Self::of_rows(Rc::new(samples), modality, classes))
    }

    /// Joins named parts, such as languages, into one dataset.
    #[doc(hidden)]
    pub fn of_parts(mut named: Vec<(String, Self)>) -> Result<Self> {
        // Files with the same name form one part.
        named.sort_by(|a, b| a.0.cmp(&b.0));
        let (mut all, mut parts, mut notes) = (Vec::new(), Vec::<Part>::new(), Vec::new());
        let (mut classes, mut legend) = (Vec::new(), Vec::<Entry>::new());
        for (name, data) in named {
            let earlier = parts.pop_if(|last| last.name.as_ref() == Some(&name));
            let start = earlier.map_or(all.len(), |part| part.rows.start);
            all.extend(data.samples(0..data.count())?);
            parts.push(Part { name: Some(name), rows: start..all.len() });
            let is_new = |entry: &&Entry| legend.iter().all(|known| known.label != entry.label);
            legend.extend(data.legend.iter().filter(is_new).cloned().collect::<Vec<_>>());
            notes.extend(data.notes.into_iter().filter(|note| !notes.contains(note)).collect::<Vec<_>>());
            classes = data.classes;
        }
        Ok(Self { parts, notes, legend: legend.into(), ..Self::new(all, classes)? })
    }

    /// Creates a placeholder for samples that a host supplies later. `blank` shows their kind.
    #[doc(hidden)]
    pub fn of_arrivals(blank: Sample, classes: Vec<String>) -> Result<Self> {
        Ok(Self { is_live: true, ..Self::new(vec![blank], classes)? })
    }

    #[doc(hidden)]
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    pub(crate) fn of_rows(rows: Rc<dyn Rows>, modality: Modality, classes: Vec<String>) -> Self {
        Self {
            rows,
            stored: None,
            clean: None,
            assets: CorruptionAssets::default(),
            parts: Vec::new(),
            modality,
            classes,
            legend: Rc::default(),
            notes: Vec::new(),
            skipped: Rc::default(),
            is_live: false,
        }
    }

    /// Creates a pre-corrupted dataset. The stored corruption and severity `first` gives its labels and size.
    pub(crate) fn of_stored(stored: Stored, first: (&str, usize), classes: Vec<String>) -> Result<Self> {
        let rows = (stored.open)(first.0, first.1)?;
        Ok(Self { stored: Some(Rc::new(stored)), ..Self::of_rows(rows, Modality::Image, classes) })
    }

    pub(crate) fn with_legend(mut self, legend: &Legend) -> Self {
        self.notes.extend(legend.notes.iter().cloned());
        Self { legend: legend.entries().into(), ..self }
    }

    /// Records the bad rows that were left out, and refuses data that has no others.
    pub(crate) fn without(self, skipped: Skipped) -> Result<Self> {
        match skipped.rows.first().filter(|_| self.count() == 0) {
            Some(first) => Err(Error::Data(format!("every row is bad, starting with {first}"))),
            None if self.count() == 0 => Err(Error::Data("the data has no samples".into())),
            None => Ok(Self { skipped: Rc::new(skipped), ..self }),
        }
    }

    #[doc(hidden)]
    pub fn skipped(&self) -> &Skipped {
        &self.skipped
    }

    #[doc(hidden)]
    pub fn sheet(&self) -> Option<Sheet> {
        self.rows.sheet()
    }

    /// Returns a row's index in its file, where bad rows count too.
    #[doc(hidden)]
    pub fn index(&self, row: usize) -> usize {
        self.rows.index(row)
    }

    /// Returns the cells of the row that has this index in a report.
    #[doc(hidden)]
    pub fn cells(&self, index: usize) -> Result<Vec<String>> {
        self.rows.cells(index)
    }

    /// Sets the source samples for methods such as EATA. The default is this data before any shift.
    #[doc(hidden)]
    pub fn with_clean(self, clean: Self) -> Self {
        Self { clean: Some(Rc::new(clean)), ..self }
    }

    #[doc(hidden)]
    pub fn with_corruption_assets(self, assets: CorruptionAssets) -> Self {
        Self { assets, ..self }
    }

    /// Returns whether the data is pre-corrupted, as CIFAR-10-C is.
    #[doc(hidden)]
    pub fn is_corrupted(&self) -> bool {
        self.stored.is_some()
    }

    #[doc(hidden)]
    pub fn clean(&self) -> Option<&Self> {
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
    pub fn task(&self) -> Result<Task> {
        Ok(self.rows.input(0)?.task())
    }

    #[doc(hidden)]
    pub fn sample(&self, row: usize) -> Result<Sample> {
        Ok(Sample { input: self.rows.input(row)?, label: self.rows.label(row) })
    }

    /// Returns a dataset of these rows. A range that runs past the end is truncated.
    #[doc(hidden)]
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Result<Self> {
        self.with_samples(self.samples(rows)?)
    }

    #[doc(hidden)]
    pub fn filter(&self, keep: impl Fn(&Sample) -> bool) -> Result<Self> {
        self.with_samples(self.samples(0..self.count())?.into_iter().filter(keep).collect())
    }

    pub(crate) fn samples(&self, rows: std::ops::Range<usize>) -> Result<Vec<Sample>> {
        (rows.start..rows.end.min(self.count())).map(|row| self.sample(row)).collect()
    }

    fn with_samples(&self, samples: Vec<Sample>) -> Result<Self> {
        Ok(Self { notes: self.notes.clone(), ..Self::new(samples, self.classes.clone())? })
    }

    pub(crate) fn parts(&self) -> Vec<Part> {
        if self.parts.is_empty() {
            vec![Part { name: None, rows: 0..self.count() }]
        } else {
            self.parts.clone()
        }
    }

    #[doc(hidden)]
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    #[doc(hidden)]
    pub fn has_labels(&self) -> bool {
        self.labels().any(|label| label.is_some())
    }

    #[doc(hidden)]
    pub fn labels(&self) -> impl Iterator<Item = Option<Label>> {
        (0..self.count()).map(|row| self.rows.label(row))
    }
}

pub(crate) fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}
