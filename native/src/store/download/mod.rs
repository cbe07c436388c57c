//! Fetching what a publisher or a mirror offers: a file, or an archive that is then unpacked.

mod archive;
mod http;
mod proxy;
mod transfer;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub use http::{agent, header, patiently};
pub use transfer::{Checksum, Download};

use crate::failure::tell;

pub struct Published {
    pub url: &'static str,
    /// The name that it is saved under, and that a mirror has it under.
    pub file: &'static str,
    pub checksum: Checksum<'static>,
    /// For a zip or tar archive, gzipped or not, the files or folders that are needed from it.
    pub unpacks_to: &'static [&'static str],
}

impl Published {
    /// What is there once it has been fetched.
    pub fn entries(&self) -> &[&'static str] {
        if self.unpacks_to.is_empty() { std::slice::from_ref(&self.file) } else { self.unpacks_to }
    }

    pub fn fetch_into(&self, folder: &Path) -> Result<()> {
        let mirror = super::variable("DRIFTWISE_MIRROR");
        let url = mirror
            .map_or(self.url.to_owned(), |mirror| format!("{}/{}", mirror.trim_end_matches('/'), self.file));
        let (file, absent) =
            (folder.join(self.file), || self.entries().iter().find(|entry| !folder.join(entry).exists()));
        let fetch = || {
            if !file.exists() {
                Download { url: &url, token: None, checksum: self.checksum }.alone_to(&file)?;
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
