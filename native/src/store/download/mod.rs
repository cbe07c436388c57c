//! Downloads that resume, are checked, and take their name only once they are whole.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sha2::Digest;
use ureq::tls::{RootCerts, TlsConfig};

use crate::failure::{bad_input, tell};
use crate::files::create_folder;
use crate::progress::Progress;

/// A digest in hex, or the start of one, as PyTorch's file names give it.
#[derive(Clone, Copy)]
pub enum Checksum {
    Md5(&'static str),
    Sha256(&'static str),
    Unknown,
}

pub struct Published {
    pub url: &'static str,
    /// The name that it is saved under, and that a mirror has it under.
    pub file: &'static str,
    pub checksum: Checksum,
    /// For a zip or tar archive, gzipped or not, the files or folders that are needed from it.
    pub unpacks_to: &'static [&'static str],
}

impl Published {
    /// What is there once it has been fetched.
    pub fn entries(&self) -> &[&'static str] {
        if self.unpacks_to.is_empty() { std::slice::from_ref(&self.file) } else { self.unpacks_to }
    }

    pub fn fetch_into(&self, folder: &Path) -> Result<()> {
        let mirror = std::env::var("DRIFTWISE_MIRROR").ok().filter(|mirror| !mirror.is_empty());
        let url = mirror
            .map_or(self.url.to_owned(), |mirror| format!("{}/{}", mirror.trim_end_matches('/'), self.file));
        let file = folder.join(self.file);
        Download { url: &url, token: None, checksum: self.checksum }.to(&file)?;
        if !self.unpacks_to.is_empty() {
            tell(&format!("Unpacking {}", self.file));
            let unpacked = unpack(&file, folder).with_context(|| format!("can't unpack {}", file.display()));
            // A checked archive is whole, so the fault is here, such as a full disk. It is kept for the next try.
            if unpacked.is_ok() || matches!(self.checksum, Checksum::Unknown) {
                fs::remove_file(&file)?;
            }
            unpacked?;
        }
        match self.entries().iter().find(|entry| !folder.join(entry).exists()) {
            Some(entry) => bail!("the download from {url} does not hold {entry}"),
            None => Ok(()),
        }
    }
}

/// Both crates refuse entries that lead outside the folder.
fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let mut file = File::open(archive)?;
    let mut magic = [0; 2];
    file.read_exact(&mut magic)?;
    file.rewind()?;
    let staging = tempfile::tempdir_in(folder)?;
    if magic == *b"PK" {
        zip::ZipArchive::new(file)?.extract(staging.path())?;
    } else {
        let reader: Box<dyn Read> =
            if magic == [0x1f, 0x8b] { Box::new(flate2::read::GzDecoder::new(file)) } else { Box::new(file) };
        let mut archive = tar::Archive::new(reader);
        archive.unpack(staging.path())?;
        // gzip checks its CRC only at the very end.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
    }
    for entry in fs::read_dir(staging.path())? {
        let entry = entry?;
        let place = folder.join(entry.file_name());
        // An earlier try may have got this far.
        if !place.exists() {
            fs::rename(entry.path(), place)?;
        }
    }
    Ok(())
}

/// Trusts the system's certificates, so that it works behind a company's proxy.
pub fn agent() -> ureq::config::ConfigBuilder<ureq::typestate::AgentScope> {
    ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!("driftwise/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(Duration::from_secs(300)))
}

pub struct Download<'a> {
    pub url: &'a str,
    pub token: Option<&'a str>,
    pub checksum: Checksum,
}

impl Download<'_> {
    pub fn to(&self, path: &Path) -> Result<()> {
        self.checked_by(path, |file| match self.checksum {
            Checksum::Md5(expected) => verify::<md5::Md5>(file, expected),
            Checksum::Sha256(expected) => verify::<sha2::Sha256>(file, expected),
            Checksum::Unknown => Ok(()),
        })
    }

    pub fn checked_by(&self, path: &Path, check: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        create_folder(path.parent().unwrap_or(path))?;
        let partial = path.with_added_extension("partial");
        let open = File::options().read(true).write(true).create(true).truncate(false).open(&partial);
        let mut file = open.with_context(|| format!("can't write {}", partial.display()))?;
        // Another process may be fetching the same file.
        file.lock()?;
        if path.exists() {
            return Ok(());
        }
        self.receive(&mut file).map_err(|error| bad_input(format!("{}: {error:#}", self.url)))?;
        file.rewind()?;
        if let Err(error) = check(&mut file) {
            file.set_len(0)?;
            bail!("{}: {error}", self.url);
        }
        Ok(fs::rename(&partial, path)?)
    }

    fn receive(&self, file: &mut File) -> Result<()> {
        let have = file.seek(io::SeekFrom::End(0))?;
        let mut request = agent().build().new_agent().get(self.url);
        if have > 0 {
            request = request.header("Range", format!("bytes={have}-"));
        }
        if let Some(token) = self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = request.call()?;
        let resumes = match response.status().as_u16() {
            200 => false,
            206 => true,
            // There is nothing past what we have.
            416 if have > 0 => return Ok(()),
            status => bail!("the server answered {status}"),
        };
        let is_labelled_html = response.body().mime_type() == Some("text/html");
        let length = response.body().content_length().unwrap_or(0);
        let mut body = BufReader::new(response.into_body().into_reader());
        let start = body.fill_buf()?.trim_ascii_start().to_ascii_lowercase();
        let looks_like_html =
            !resumes && (start.starts_with(b"<!doctype html") || start.starts_with(b"<html"));
        ensure!(
            !is_labelled_html && !looks_like_html,
            "the server sent a web page in place of the file; try again later"
        );
        if !resumes {
            file.set_len(0)?;
            file.rewind()?;
        }

        tell(&format!("{} {}", if resumes { "Resuming" } else { "Downloading" }, self.url));
        let (mut progress, mut buffer) = (Progress::of_bytes(length), vec![0; 1 << 16]);
        loop {
            match body.read(&mut buffer).context("the connection broke; run the command again to resume")? {
                0 => return Ok(()),
                count => {
                    file.write_all(&buffer[..count])?;
                    progress.advance(count, "downloading");
                }
            }
        }
    }
}

pub fn verify<D: Digest + Write>(file: &mut File, expected: &str) -> Result<()> {
    let mut hasher = D::new();
    io::copy(file, &mut hasher)?;
    let found: String = hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    ensure!(
        found.starts_with(expected),
        "the download's checksum is {found}, not {expected}, so it was thrown away"
    );
    Ok(())
}

#[cfg(test)]
mod tests;
