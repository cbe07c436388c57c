//! Where named data and models come from: `DRIFTWISE_DATA`, then the cache, then the publisher.

mod data;
mod download;
mod hub;
mod models;
mod names;
mod pytorch;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use data::open_data;
pub use models::{DISTILBERT, ModelParts, open_distilbert, open_model};
pub use names::{DATA, MODELS};

use crate::failure::bad_input;
use download::Published;

pub struct Store {
    /// Never written to.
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

    /// The first of these relative paths that exists. If none does, it downloads into `folder` and looks again.
    fn find(&self, folder: &str, entries: &[&str], published: &Published) -> Result<PathBuf> {
        let look = || {
            let roots = self.shared.iter().chain([&self.cache]);
            roots
                .flat_map(|root| entries.iter().map(|entry| root.join(folder).join(entry)))
                .find(|path| path.exists())
        };
        if let Some(path) = look() {
            return Ok(path);
        }
        let wanted = Path::new(folder).join(entries[0]);
        published.fetch_into(&self.cache.join(folder)).with_context(|| {
            let shared = self
                .shared
                .as_ref()
                .map_or("DRIFTWISE_DATA (not set)".to_owned(), |path| path.display().to_string());
            format!(
                "{} is in neither {shared} nor {}; put it in one of them, since downloading failed",
                wanted.display(),
                self.cache.display()
            )
        })?;
        look().with_context(|| {
            format!("the download from {} does not hold {}", published.url, wanted.display())
        })
    }
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Whether a word that is no known name was meant as a path.
fn looks_like_path(word: &str) -> bool {
    word.contains(['/', '\\', '.'])
}
