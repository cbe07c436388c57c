//! Pre-corrupted data, which stores the same samples once for each corruption and severity.

use std::rc::Rc;

use driftwise_protocol::Modality;

use crate::shift::{Severity, names_for};
use crate::{Result, Rows, unknown_name};

type Opener = dyn Fn(&str, usize) -> Result<Rc<dyn Rows>>;

pub(crate) struct Stored {
    pub names: Vec<String>,
    /// Opens the rows of one corruption at one severity.
    pub open: Box<Opener>,
}

impl Stored {
    /// Expands a shift, `all` or `extra` to the stored `name:severity` pairs.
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
}
