//! Downloads one file. It resumes, is verified, and gets its final name only once it is complete.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use driftwise_data::foreign::{Kind, kind_of};
use sha2::Digest;
use ureq::Body;
use ureq::http::Response;

use super::http::{agent, header, with_retries};
use crate::failure::{bad_input, is_disk_full, tell};
use crate::files::create_folder;
use crate::progress::Progress;

/// A digest in hex, or the start of one, as PyTorch's file names give it.
#[derive(Clone, Copy)]
pub enum Checksum<'a> {
    Md5(&'a str),
    Sha256(&'a str),
    /// The two digests of a text that is published with either kind of line break.
    EitherSha256([&'a str; 2]),
    Unknown,
}

impl Checksum<'_> {
    fn verify(self, file: &mut File) -> Result<()> {
        fn digest<D: Digest + Write>(file: &mut File) -> io::Result<String> {
            let mut hasher = D::new();
            file.rewind().and_then(|()| io::copy(file, &mut hasher))?;
            Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
        }
        let (found, expected) = match self {
            Self::Md5(expected) => (digest::<md5::Md5>(file)?, expected),
            Self::Sha256(expected) | Self::EitherSha256([expected, _]) => {
                (digest::<sha2::Sha256>(file)?, expected)
            }
            Self::Unknown => return Ok(()),
        };
        ensure!(
            found.starts_with(expected) || matches!(self, Self::EitherSha256([_, other]) if found == other),
            "the download's checksum is {found}, not {expected}, so it was thrown away; try again, \
             and if that fails too, the publisher has changed the file"
        );
        Ok(())
    }
}

/// Waits for the lock file `place`, and holds the lock until the returned file is dropped.
pub fn acquire_lock(place: &Path, wanted: &Path) -> Result<File> {
    create_folder(place.parent().unwrap_or(place))?;
    let lock = File::create(place).with_context(|| format!("can't write {}", place.display()))?;
    if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
        tell(&format!("Waiting for another process that is fetching {}", wanted.display()));
        lock.lock()?;
    }
    Ok(lock)
}

#[derive(Debug, thiserror::Error)]
#[error("the connection broke ({0}); run the command again to resume")]
struct Broken(io::Error);

pub struct Download<'a> {
    pub url: &'a str,
    pub token: Option<&'a str>,
    pub checksum: Checksum<'a>,
}

impl Download<'_> {
    /// Downloads to `path`, whose lock the caller must hold.
    pub(super) fn to(&self, path: &Path) -> Result<()> {
        let version = path.with_added_extension("partial-version");
        self.via_partial(&path.with_added_extension("partial"), Some(&version), path)
    }

    /// Downloads through `partial`, and notes its version in `version`. An immutable URL needs no version.
    pub fn via_partial(&self, partial: &Path, version: Option<&Path>, path: &Path) -> Result<()> {
        let open = File::options().read(true).write(true).create(true).truncate(false).open(partial);
        let mut file = open.with_context(|| format!("can't write {}", partial.display()))?;
        self.receive_all(&mut file, version).map_err(|error| match error.downcast_ref() {
            Some(cause) if is_disk_full(cause) => error.context(format!("can't write {}", partial.display())),
            _ => bad_input(format!("{}: {error:#}", self.url)),
        })?;
        let _ = version.map(fs::remove_file);
        if let Err(error) = self.checksum.verify(&mut file) {
            file.set_len(0)?;
            bail!("{}: {error}", self.url);
        }
        file.sync_all()?;
        Ok(fs::rename(partial, path)?)
    }

    /// Resumes after a broken connection for as long as each attempt makes progress.
    fn receive_all(&self, file: &mut File, version: Option<&Path>) -> Result<()> {
        loop {
            let had = file.metadata()?.len();
            match self.receive(file, version) {
                Err(error) if error.is::<Broken>() && file.metadata()?.len() > had => {}
                outcome => return outcome,
            }
        }
    }

    /// Makes one attempt. `version` keeps the partial file's ETag or date, so a changed file starts again.
    fn receive(&self, file: &mut File, version: Option<&Path>) -> Result<()> {
        let have = file.seek(SeekFrom::End(0))?;
        let response = self.ask(have, version.and_then(|version| fs::read_to_string(version).ok()))?;
        let range = header(&response, "content-range");
        let resumes = match response.status().as_u16() {
            200 => false,
            206 if range.is_none_or(|range| range.starts_with(&format!("bytes {have}-"))) => true,
            // There is nothing past what we have.
            416 if have > 0 && range.is_none_or(|range| range == format!("bytes */{have}")) => return Ok(()),
            206 | 416 if have > 0 => {
                file.set_len(0)?;
                return self.receive(file, version);
            }
            status => bail!("the server answered {status}"),
        };
        // A weak ETag is not allowed in `If-Range`.
        let strong = header(&response, "etag").filter(|tag| !tag.starts_with("W/"));
        let current = strong.or(header(&response, "last-modified")).unwrap_or_default().to_owned();
        let is_labelled_html = response.body().mime_type() == Some("text/html");
        let mut progress = Progress::of_bytes(response.body().content_length().unwrap_or(0));
        let mut body = BufReader::new(response.into_body().into_reader());
        let looks_like_html =
            matches!(kind_of(body.fill_buf().map_err(Broken)?), Some(Kind::WebPage)) && !resumes;
        ensure!(
            !is_labelled_html && !looks_like_html,
            "the server sent a web page in place of the file; try again later"
        );
        if !resumes {
            file.set_len(0)?;
            file.rewind()?;
            version.map_or(Ok(()), |version| fs::write(version, current))?;
        }

        progress.print(&format!("{} {}", if resumes { "Resuming" } else { "Downloading" }, self.url));
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = body.read(&mut buffer).map_err(Broken)? {
            file.write_all(&buffer[..count])?;
            progress.advance(count, "downloading");
        }
        Ok(())
    }

    /// Requests all but the first `have` bytes, provided that the file still has this version.
    fn ask(&self, have: u64, version: Option<String>) -> Result<Response<Body>> {
        let headers = [
            ("Range", (have > 0).then(|| format!("bytes={have}-"))),
            ("If-Range", version.filter(|version| have > 0 && !version.is_empty())),
            ("Authorization", self.token.map(|token| format!("Bearer {token}"))),
        ];
        let agent = agent(self.url)?.build().new_agent();
        with_retries(|| {
            let given = headers.iter().filter_map(|(name, value)| Some((*name, value.as_ref()?)));
            given.fold(agent.get(self.url), |request, (name, value)| request.header(name, value)).call()
        })
    }
}
