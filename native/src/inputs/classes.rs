//! `--classes`: which of a model's classes are kept. Labels are read against all of them, and then numbered anew.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use driftwise_data::{ClassNames, Label, Sample, left_out};
use driftwise_engine::{Config, Dataset, Model};

use crate::failure::{bad_input, refuse};

/// The value of `--classes` that takes them from the data's labels.
const OF_DATA: &str = "data";

#[derive(Clone)]
pub struct Classes {
    /// The whole model's.
    pub all: Vec<String>,
    /// In ascending order.
    pub kept: Vec<usize>,
}

impl Classes {
    pub fn come_from_data(config: &Config) -> bool {
        config.classes == [OF_DATA]
    }

    /// `data` has been read against all of the model's classes.
    pub fn of(config: &Config, model: &Model, data: &[Dataset]) -> Result<Self> {
        let all = model.classes().to_vec();
        let kept: BTreeSet<usize> = if config.classes.is_empty() {
            (0..all.len()).collect()
        } else if Self::come_from_data(config) {
            data.iter().flat_map(Dataset::labels).filter_map(|label| label?.class()).collect()
        } else {
            let names = ClassNames::new(&all);
            let named = config.classes.iter().map(|name| names.class_of(name).map_err(bad_input));
            named.collect::<Result<_>>().context("--classes")?
        };
        if kept.is_empty() {
            refuse!("`--classes data` takes the classes from labels, and there are none; name the classes");
        }
        Ok(Self { all, kept: kept.into_iter().collect() })
    }

    pub fn is_all(&self) -> bool {
        self.kept.len() == self.all.len()
    }

    /// Returns the words with which a config names the kept classes. It has none if all are kept.
    pub fn words(&self) -> Vec<String> {
        let names = ClassNames::new(&self.all);
        self.kept.iter().filter(|_| !self.is_all()).map(|class| names.word_for(*class)).collect()
    }

    pub fn limit_model(&self, model: Model) -> Result<Model> {
        if self.is_all() { Ok(model) } else { model.limited_to(&self.kept).context("--classes") }
    }

    pub fn limit_data(&self, data: Dataset) -> Result<Dataset> {
        match data.classes().len() {
            _ if self.is_all() => Ok(data),
            count if count == self.all.len() => Ok(data.limited_to(&self.kept)?),
            count => refuse!("the model has {} classes, but the data has {count}", self.all.len()),
        }
    }

    pub fn limit_sample(&self, mut sample: Sample) -> Result<Sample> {
        if let Some(Label::Class { class, .. }) = &mut sample.label {
            let name = &self.all[*class];
            *class = self.kept.binary_search(class).map_err(|_| left_out(name, name))?;
        }
        Ok(sample)
    }
}
