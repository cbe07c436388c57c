//! Finds named data and models: first in `DRIFTWISE_DATA`, then in the cache, then at the publisher.

mod arrays;
mod corpus;
mod corruption_assets;
mod data;
mod download;
mod fetch;
mod folder;
mod hub;
mod hub_settings;
mod image_model;
mod inventory;
mod missing;
mod model_folder;
mod model_parts;
mod models;
mod names;
mod natural;
mod opened;
mod paths;
mod peft;
mod photos;
mod places;
mod pytorch;
mod round_trips;
mod shards;
mod text_file;
mod text_model;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_data::ReadOptions;

pub use data::open_data;
pub use fetch::fetch;
pub use missing::Download;
pub use model_parts::ModelParts;
pub use models::{COMPANIONS, companions, open_model};
pub use names::{DATA, DISTILBERT, MODELS, XLM_ROBERTA, built_in_names, origin_of};
pub use opened::OpenData;
pub use photos::packed_photos;
pub use text_file::TextFile;
pub use text_model::{TextParts, open_encoder, tokenizer_config};

use crate::failure::bad_input;
use download::Published;

/// The choice of which samples of a data set to open, and how to read them.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub split: Option<&'a str>,
    /// The languages or sets to open, for data that has them. An empty list means all.
    pub domains: &'a [String],
    /// Whether an empty `domains` means English, for data that has it.
    pub prefers_english: bool,
    /// Whether the labels are of no use, so that data which can do without them is not refused for them.
    pub ignores_labels: bool,
    pub reading: ReadOptions<'a>,
}

pub struct Store {
    /// The folder that `DRIFTWISE_DATA` names, which is never written to.
    shared: Option<PathBuf>,
    cache: PathBuf,
}

impl Store {
    pub fn from_environment() -> Result<Self> {
        let usual = || Some(directories::ProjectDirs::from("", "", "driftwise")?.cache_dir().to_owned());
        let cache = path_variable("DRIFTWISE_CACHE").or_else(usual);
        let cache = cache.ok_or_else(|| {
            bad_input("there is no home folder to cache in; set DRIFTWISE_CACHE to a folder")
        })?;
        Ok(Self { shared: path_variable("DRIFTWISE_DATA"), cache })
    }

    /// Returns the folder in which `serve` keeps the site that it writes for itself.
    pub fn site(&self) -> PathBuf {
        self.cache.join(concat!("site-", env!("CARGO_PKG_VERSION")))
    }

    /// Returns the folder in which `serve` keeps the class that meets on this port.
    pub fn classroom(&self, port: u16) -> PathBuf {
        self.cache.join("classrooms").join(port.to_string())
    }

    fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.shared.iter().chain([&self.cache])
    }

    /// Returns the first of these entries of `folder` that exists.
    fn look(&self, folder: &str, entries: &[&str]) -> Option<PathBuf> {
        self.roots()
            .flat_map(|root| entries.iter().map(|entry| root.join(folder).join(entry)))
            .find(|path| path.exists())
    }

    /// Returns the first entry of a publication, after downloading it into `folder` if any entry is missing.
    fn find(&self, folder: &str, published: &Published) -> Result<PathBuf> {
        let entries = published.entries();
        let found: Option<Vec<PathBuf>> = entries.iter().map(|entry| self.look(folder, &[entry])).collect();
        if let Some(mut paths) = found {
            return Ok(paths.swap_remove(0));
        }
        let (wanted, places) = (Path::new(folder).join(entries[0]), self.places());
        published.fetch_into(&self.cache.join(folder)).with_context(|| {
            format!(
                "{} is in neither {places}; put it in one of them, since downloading failed",
                wanted.display()
            )
        })?;
        Ok(self.cache.join(wanted))
    }

    fn places(&self) -> String {
        let shared = self.shared.as_deref().unwrap_or(Path::new("DRIFTWISE_DATA (not set)"));
        format!("{} nor {}", shared.display(), self.cache.display())
    }
}

/// Reads an environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Returns whether a word that is not a known name was meant as a path.
fn looks_like_path(word: &str) -> bool {
    word.contains(['/', '\\', '.'])
}
