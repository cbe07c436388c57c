//! Downloads that resume, are checked, and take their name only once they are whole.

mod archive;
mod http;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use sha2::Digest;

pub use http::{agent, patiently};

use crate::failure::{bad_input, tell};
use crate::files::create_folder;
use crate::progress::Progress;
use archive::unpack;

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
            let _ = fs::remove_file(&partial);
            return Ok(());
        }
        let version = path.with_added_extension("partial-version");
        self.receive(&mut file, &version).map_err(|error| bad_input(format!("{}: {error:#}", self.url)))?;
        let _ = fs::remove_file(&version);
        file.rewind()?;
        if let Err(error) = check(&mut file) {
            file.set_len(0)?;
            bail!("{}: {error}", self.url);
        }
        Ok(fs::rename(&partial, path)?)
    }

    /// `version` keeps the ETag or the date of the part that has arrived, so that a changed file starts again.
    fn receive(&self, file: &mut File, version: &Path) -> Result<()> {
        let (have, known) = (file.seek(io::SeekFrom::End(0))?, fs::read_to_string(version).ok());
        let headers = [
            ("Range", (have > 0).then(|| format!("bytes={have}-"))),
            ("If-Range", known.filter(|known| have > 0 && !known.is_empty())),
            ("Authorization", self.token.map(|token| format!("Bearer {token}"))),
        ];
        let response = patiently(|| {
            let given = headers.iter().filter_map(|(name, value)| Some((*name, value.as_ref()?)));
            given
                .fold(agent().build().new_agent().get(self.url), |request, (name, value)| {
                    request.header(name, value)
                })
                .call()
        })?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let fits = |start: String| header("content-range").is_none_or(|range| range.starts_with(&start));
        let resumes = match response.status().as_u16() {
            200 => false,
            206 if fits(format!("bytes {have}-")) => true,
            // There is nothing past what we have.
            416 if have > 0
                && header("content-range").is_none_or(|range| range == format!("bytes */{have}")) =>
            {
                return Ok(());
            }
            206 | 416 if have > 0 => {
                file.set_len(0)?;
                return self.receive(file, version);
            }
            status => bail!("the server answered {status}"),
        };
        // A weak ETag may not stand in `If-Range`.
        let current = header("etag")
            .filter(|tag| !tag.starts_with("W/"))
            .or(header("last-modified"))
            .unwrap_or_default()
            .to_owned();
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
            fs::write(version, current)?;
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
