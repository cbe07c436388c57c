//! Data that comes corrupted: the same samples, stored once for each corruption and severity.

use std::rc::Rc;

use driftwise_protocol::Modality;

use crate::shift::{Severity, names_for};
use crate::{Dataset, Result, Rows, unknown_name};

type Opener = dyn Fn(&str, usize) -> Result<Rc<dyn Rows>>;

pub(crate) struct Stored {
    pub names: Vec<String>,
    /// Takes one of the names, and a severity.
    pub open: Box<Opener>,
}

impl Stored {
    /// The stored `name:severity` pairs that a shift, `all` or `extra` stands for.
    pub fn select(&self, spec: &str) -> Result<Vec<String>> {
        let (word, severity) = Severity::split(spec)?;
        let is_stored = |name: &&str| self.names.iter().any(|stored| stored == name);
        let mut names: Vec<&str> = names_for(word, Modality::Image).filter(is_stored).collect();
        if names.is_empty() {
            let own = Some(word).filter(is_stored);
            names.push(own.ok_or_else(|| unknown_name("stored corruption", word, &self.names))?);
        }
        Ok(names.into_iter().map(|name| format!("{name}:{}", severity.level())).collect())
    }

    /// `first` is a corruption and a severity that are there. It gives the labels and the size.
    pub fn into_dataset(self, first: (&str, usize), classes: Vec<String>) -> Result<Dataset> {
        let rows = (self.open)(first.0, first.1)?;
        Ok(Dataset { stored: Some(Rc::new(self)), ..Dataset::of_rows(rows, Modality::Image, classes) })
    }
}
