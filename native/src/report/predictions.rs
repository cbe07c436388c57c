//! Reads a classifier's predictions back from a benchmark's folder.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::gather::Repeat;
use crate::files;
use crate::results::Folder;

#[derive(Deserialize)]
pub struct Line {
    pub index: usize,
    pub domain: String,
    pub label: Option<usize>,
    pub prediction: usize,
    pub confidence: f64,
}

pub fn of(repeat: &Repeat, folder: &Folder) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (key, _) in &repeat.0 {
        let path = folder.predictions_path(key);
        for line in serde_json::Deserializer::from_slice(&files::read_expanded(&path)?).into_iter() {
            lines.push(line.with_context(|| path.display().to_string())?);
        }
    }
    Ok(lines)
}
