//! Fetching what a publisher or a mirror offers: a file, or an archive that is then unpacked.

mod archive;
mod http;
mod proxy;
mod transfer;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub use http::{agent, header, patiently};
pub use transfer::{Checksum, Download, wait_for_turn};

use super::hub_settings;
use crate::failure::{bad_input, tell};
use crate::files;

/// Ends the name of a file that marks its neighbour as a second source's.
const SECOND_MARK: &str = "source";

pub struct Published {
    pub url: &'static str,
    /// The name that it is saved under, and that a mirror has it under.
    pub file: &'static str,
    pub checksum: Checksum<'static>,
    /// For a zip or tar archive, gzipped or not, the files or folders that are needed from it.
    pub unpacks_to: &'static [&'static str],
    /// Another's copy of its first entry, for when the publisher fails, and what to say of that copy.
    pub second: Option<(&'static Published, &'static str)>,
}

impl Published {
    /// What is there once it has been fetched.
    pub fn entries(&self) -> &[&'static str] {
        if self.unpacks_to.is_empty() { std::slice::from_ref(&self.file) } else { self.unpacks_to }
    }

    pub fn fetch_into(&self, folder: &Path) -> Result<()> {
        let mark = folder.join(self.entries()[0]).with_added_extension(SECOND_MARK);
        match (self.fetch_own(folder), self.second) {
            (Err(error), Some((second, note))) => {
                tell(&format!("warning: {error:#}. Trying a second source."));
                second.fetch_own(folder)?;
                tell(note);
                files::write(&mark, note.as_bytes())
            }
            (outcome, _) => outcome.inspect(|()| drop(fs::remove_file(mark))),
        }
    }

    /// What a result must say of the first entry, which is at this path.
    pub fn note_on(&self, path: &Path) -> Option<String> {
        self.second
            .filter(|_| path.with_added_extension(SECOND_MARK).exists())
            .map(|(_, note)| note.to_owned())
    }

    /// The address to ask, and a token for it. The hub's files follow the hub's own settings.
    fn address(&self) -> Result<(String, Option<String>)> {
        match (super::variable("DRIFTWISE_MIRROR"), self.url.strip_prefix(hub_settings::USUAL_ENDPOINT)) {
            (Some(mirror), _) => Ok((format!("{}/{}", mirror.trim_end_matches('/'), self.file), None)),
            (None, Some(path)) => match hub_settings::offline_by() {
                Some(variable) => {
                    Err(bad_input(format!("{} is on the hub; unset {variable} to download it", self.file)))
                }
                None => Ok((format!("{}{path}", hub_settings::endpoint()), hub_settings::token())),
            },
            (None, None) => Ok((self.url.to_owned(), None)),
        }
    }

    fn fetch_own(&self, folder: &Path) -> Result<()> {
        let (url, token) = self.address()?;
        let (file, absent) =
            (folder.join(self.file), || self.entries().iter().find(|entry| !folder.join(entry).exists()));
        let fetch = || {
            if !file.exists() {
                Download { url: &url, token: token.as_deref(), checksum: self.checksum }.to(&file)?;
            }
            if !self.unpacks_to.is_empty() {
                self.unpack(&file, folder)?;
            }
            match absent() {
                Some(entry) => bail!("the download from {url} does not hold {entry}"),
                None => Ok(()),
            }
        };
        transfer::in_turn(&file, || absent().is_none(), fetch)
    }

    fn unpack(&self, file: &Path, folder: &Path) -> Result<()> {
        tell(&format!("Unpacking {}", self.file));
        let unpacked =
            archive::unpack(file, folder).with_context(|| format!("can't unpack {}", file.display()));
        // A checked archive is whole, so the fault is here, such as a full disk. It is kept for the next try.
        if unpacked.is_ok() || matches!(self.checksum, Checksum::Unknown) {
            fs::remove_file(file)?;
        }
        unpacked
    }
}

#[cfg(test)]
mod tests;
