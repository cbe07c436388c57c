//! Turns a suite's name or file into its plan.

mod grid;
mod keys;
mod layer;
mod names;
mod reader;

use std::path::Path;

use anyhow::Result;
use driftwise_engine::unknown_name;
use serde::Serialize;

pub use grid::Choices;

use crate::failure::refuse;
use crate::files::Limit;
use crate::results::{Folder, Plan};

macro_rules! suites {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../suites/", $name, ".toml")))),*] };
}

const BUILT_IN: &[(&str, &str)] = suites!(
    "smoke" "field-cifar10" "field-correlated" "field-answers" "field-imagenet" "thrift" "natural"
    "uitta-length" "uitta-topk" "uitta-constant" "uitta-cost" "uitta-continual" "uitta-timeline" "uitta-fast"
    "uitta-fast-large" "uitta-time" "uitta-noisy-user" "uitta-equal-steps"
    "staf-examples" "staf-independent" "staf-continual" "staf-compare" "staf-mixed" "staf-parts"
    "staf-views" "staf-neighbours" "staf-severity" "staf-prior"
);
/// The papers' streams, which any suite can start from with `like`.
const STREAMS: &str = include_str!("../../../suites/streams.toml");

#[derive(Serialize)]
pub struct Listed {
    pub name: &'static str,
    pub summary: String,
}

pub fn built_in_suites() -> Result<Vec<Listed>> {
    let listed = |&(name, text)| Ok(Listed { name, summary: reader::read(text, name)?.summary });
    BUILT_IN.iter().map(listed).collect()
}

/// Returns the plan for a built-in suite's name, a TOML file, or a plan that an earlier command wrote.
pub fn plan(word: &str, choices: &Choices) -> Result<Plan> {
    let path = Path::new(word);
    if let Some((name, text)) = BUILT_IN.iter().find(|(name, _)| *name == word) {
        return plan_of(text, name, name, None, choices);
    }
    if !path.is_file() && !word.contains(['/', '\\', '.']) {
        return Err(unknown_name("suite", word, BUILT_IN.iter().map(|(name, _)| name)).into());
    }
    if path.extension().is_some_and(|extension| extension == "json") {
        if *choices != Choices::default() {
            refuse!(
                "{word} is a plan, which is run as it is; leave out --scale, --limit, --seeds, --model and --precision"
            );
        }
        return Folder::read_plan(path);
    }
    let text = Limit::SUITE.read_text(path)?;
    let (name, folder) = (path.file_stem().unwrap_or_default().to_string_lossy(), std::path::absolute(path)?);
    plan_of(&text, &name, word, folder.parent(), choices)
}

/// Plans a suite from its text. Errors call it `file`, and its relative paths start at `folder`.
pub fn plan_of(text: &str, name: &str, file: &str, folder: Option<&Path>, choices: &Choices) -> Result<Plan> {
    let known_streams = reader::read(STREAMS, "streams.toml")?.streams;
    grid::expand(name, &reader::read(text, file)?, &known_streams, folder, choices)
}

#[cfg(test)]
mod tests;
