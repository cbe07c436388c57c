//! Downloads a file from its publisher or a mirror, and unpacks it if it is an archive.

mod archive;
mod http;
mod proxy;
mod transfer;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub use http::{agent, header, with_retries};
pub use transfer::{Checksum, Download, acquire_lock};

use super::hub_settings;
use crate::failure::{refuse, tell};
use crate::files;

/// The extension of a marker file, which says that the file beside it came from the fallback source.
const FALLBACK_MARK: &str = "source";

#[derive(Clone, Copy)]
pub struct Published {
    pub url: &'static str,
    /// The file's name, both in the cache and on a mirror.
    pub file: &'static str,
    pub checksum: Checksum<'static>,
    /// The files or folders that are needed from it, if it is a zip or tar archive, gzipped or not.
    pub unpacks_to: &'static [&'static str],
    /// A third party's copy of the first entry, for when the publisher fails, and a note about that copy.
    pub fallback: Option<(&'static Published, &'static str)>,
}

impl Published {
    /// Returns the files or folders that exist once it has been fetched.
    pub fn entries(&self) -> &[&'static str] {
        if self.unpacks_to.is_empty() { std::slice::from_ref(&self.file) } else { self.unpacks_to }
    }

    pub fn fetch_into(&self, folder: &Path) -> Result<()> {
        let mark = folder.join(self.entries()[0]).with_added_extension(FALLBACK_MARK);
        match (self.fetch_own(folder), self.fallback) {
            (Err(error), Some((fallback, note))) => {
                tell(&format!("warning: {error:#}. Trying a second source."));
                fallback.fetch_own(folder)?;
                tell(note);
                files::write(&mark, note.as_bytes())
            }
            (outcome, _) => outcome.inspect(|()| drop(fs::remove_file(mark))),
        }
    }

    /// Returns the note that results must carry if the first entry, at `path`, came from the fallback.
    pub fn note_on(&self, path: &Path) -> Option<String> {
        let (_, note) = self.fallback?;
        path.with_added_extension(FALLBACK_MARK).exists().then(|| note.to_owned())
    }

    /// Returns the URL to request and its token. Files on the hub follow the hub's own settings.
    fn address(&self) -> Result<(String, Option<String>)> {
        if let Some(mirror) = super::variable("DRIFTWISE_MIRROR") {
            return Ok((format!("{}/{}", mirror.trim_end_matches('/'), self.file), None));
        }
        match (self.url.strip_prefix(hub_settings::USUAL_ENDPOINT), hub_settings::offline_variable()) {
            (None, _) => Ok((self.url.to_owned(), None)),
            (_, Some(variable)) => refuse!("{} is on the hub; unset {variable} to download it", self.file),
            (Some(path), None) => Ok((format!("{}{path}", hub_settings::endpoint()), hub_settings::token())),
        }
    }

    fn fetch_own(&self, folder: &Path) -> Result<()> {
        let (url, token) = self.address()?;
        let file = folder.join(self.file);
        let lock_file = file.with_added_extension("lock");
        let _lock = acquire_lock(&lock_file, &file)?;
        let absent = || self.entries().iter().find(|entry| !folder.join(entry).exists());
        // Another process may have done the work in the meantime.
        if absent().is_some() {
            if !file.exists() {
                Download { url: &url, token: token.as_deref(), checksum: self.checksum }.to(&file)?;
            }
            if !self.unpacks_to.is_empty() {
                self.unpack(&file, folder)?;
            }
            if let Some(entry) = absent() {
                bail!("the download from {url} does not hold {entry}");
            }
        }
        // The lock file is removed only now, so whoever creates a new one finds the work done.
        let _ = fs::remove_file(lock_file);
        Ok(())
    }

    fn unpack(&self, file: &Path, folder: &Path) -> Result<()> {
        tell(&format!("Unpacking {}", self.file));
        let unpacked =
            archive::unpack(file, folder).with_context(|| format!("can't unpack {}", file.display()));
        // A verified archive is sound, so a failure is local, such as a full disk. Keep it for a retry.
        if unpacked.is_ok() || matches!(self.checksum, Checksum::Unknown) {
            fs::remove_file(file)?;
        }
        unpacked
    }
}

#[cfg(test)]
mod tests;
