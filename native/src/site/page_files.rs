//! Finds the page's own files, in a folder that Trunk built or in the binary itself.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::failure::bad_input;
use crate::files;

/// The embedded page, which is empty unless `DRIFTWISE_EMBED_PAGE` was set at build time, as for a release.
const BUILT_IN: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/page.rs"));

const HOW_TO_GET_IT: &str = "this binary was built without the page; a release archive has it, and so do `./dev demo` and the wheel of `./dev wheel` in a checkout";

fn folder(given: Option<&Path>) -> Option<PathBuf> {
    given
        .map(Into::into)
        .or_else(|| std::env::var_os("DRIFTWISE_PAGE").filter(|_| BUILT_IN.is_empty()).map(Into::into))
}

/// Explains why the page is missing and how to get it, or returns `None` if it is available.
pub fn why_missing() -> Option<String> {
    match folder(None) {
        Some(page) if page.join("index.html").exists() => None,
        Some(page) => Some(format!(
            "DRIFTWISE_PAGE names {}, which has no index.html, and {HOW_TO_GET_IT}",
            page.display()
        )),
        None => BUILT_IN.is_empty().then(|| HOW_TO_GET_IT.into()),
    }
}

/// Returns the name and content of each of the page's files.
pub fn page_files(given: Option<&Path>) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    match folder(given) {
        Some(page) if page.join("index.html").exists() => {
            let entries = fs::read_dir(&page).with_context(|| format!("can't read {}", page.display()))?;
            let found = entries.flatten().filter(|entry| entry.path().is_file());
            found.map(|entry| Ok((entry.file_name().into(), files::read(&entry.path())?))).collect()
        }
        Some(page) if given.is_some() => Err(bad_input(format!(
            "{} has no index.html; give --page the folder that Trunk wrote",
            page.display()
        ))),
        _ => match why_missing() {
            Some(why) => Err(bad_input(why)),
            None => Ok(BUILT_IN.iter().map(|(name, bytes)| (name.into(), bytes.to_vec())).collect()),
        },
    }
}
