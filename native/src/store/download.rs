//! Downloads that resume, are checked, and take their name only once they are whole.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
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

pub enum Packing {
    Plain,
    /// Gzipped or not.
    Tar,
}

pub struct Published {
    pub url: &'static str,
    pub checksum: Checksum,
    pub packing: Packing,
}

impl Published {
    pub fn file_name(&self) -> &'static str {
        self.url.trim_end_matches('/').rsplit('/').next().unwrap_or(self.url)
    }

    pub fn fetch_into(&self, folder: &Path) -> Result<()> {
        let file = folder.join(self.file_name());
        Download { url: self.url, token: None, checksum: self.checksum }.to(&file)?;
        if let Packing::Tar = self.packing {
            let unpacked = unpack(&file, folder).with_context(|| format!("can't unpack {}", self.url));
            fs::remove_file(&file)?;
            unpacked?;
        }
        Ok(())
    }
}

/// The `tar` crate refuses entries that lead outside the folder.
fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let mut file = File::open(archive)?;
    let mut magic = [0; 2];
    file.read_exact(&mut magic)?;
    file.rewind()?;
    let reader: Box<dyn Read> =
        if magic == [0x1f, 0x8b] { Box::new(flate2::read::GzDecoder::new(file)) } else { Box::new(file) };
    let staging = tempfile::tempdir_in(folder)?;
    let mut archive = tar::Archive::new(reader);
    archive.unpack(staging.path())?;
    // gzip checks its CRC only at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    for entry in fs::read_dir(staging.path())? {
        let entry = entry?;
        fs::rename(entry.path(), folder.join(entry.file_name()))?;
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
        match response.status().as_u16() {
            206 => {}
            // There is nothing past what we have.
            416 if have > 0 => return Ok(()),
            200 => {
                file.set_len(0)?;
                file.rewind()?;
            }
            status => bail!("the server answered {status}"),
        }
        ensure!(
            response.body().mime_type() != Some("text/html"),
            "the server sent a web page in place of the file"
        );

        tell(&format!("Downloading {}", self.url));
        let mut progress = Progress::of_bytes(response.body().content_length().unwrap_or(0));
        let (mut body, mut buffer) = (response.into_body().into_reader(), vec![0; 1 << 16]);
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
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    const HELLO_MD5: Checksum = Checksum::Md5("5d41402abc4b2a76b9719d911017c592");

    /// Answers one request with each response in turn. The thread gives back the requests.
    fn server(responses: Vec<Vec<u8>>) -> (&'static str, thread::JoinHandle<Vec<String>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap()).leak();
        let serve = move |response: Vec<u8>| {
            let (mut stream, _) = listener.accept().unwrap();
            let request = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            stream.write_all(&response).unwrap();
            request
        };
        (url, thread::spawn(|| responses.into_iter().map(serve).collect()))
    }

    fn response(head: &str, length: usize, body: &[u8]) -> Vec<u8> {
        [format!("HTTP/1.1 {head}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n").as_bytes(), body]
            .concat()
    }

    #[test]
    fn a_broken_download_is_not_used_and_resumes() {
        let (url, requests) =
            server(vec![response("200 OK", 5, b"hel"), response("206 Partial Content", 2, b"lo")]);
        let folder = tempfile::tempdir().unwrap();
        let (download, path) =
            (Download { url, token: None, checksum: HELLO_MD5 }, folder.path().join("file"));
        assert!(download.to(&path).is_err() && !path.exists());
        download.to(&path).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"hello");
        assert!(requests.join().unwrap()[1].contains("bytes=3-"));
    }

    #[test]
    fn wrong_content_is_refused_and_not_kept() {
        for (answer, expected) in [
            (response("200 OK", 5, b"jello"), "checksum"),
            (response("200 OK\r\nContent-Type: text/html", 5, b"hello"), "web page"),
            (response("404 Not Found", 0, b""), "404"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("file");
            let error = Download { url: server(vec![answer]).0, token: None, checksum: HELLO_MD5 }
                .to(&path)
                .unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
            assert!(!path.exists() && fs::read(path.with_extension("partial")).unwrap().is_empty());
        }
    }

    #[test]
    fn an_archive_is_unpacked_and_removed() {
        let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        let mut header = tar::Header::new_gnu();
        header.set_size(5);
        header.set_mode(0o644);
        builder.append_data(&mut header, "batches/test.bin", &b"hello"[..]).unwrap();
        let archive = builder.into_inner().unwrap().finish().unwrap();

        let (url, _) = server(vec![response("200 OK", archive.len(), &archive)]);
        let folder = tempfile::tempdir().unwrap();
        Published { url, checksum: Checksum::Unknown, packing: Packing::Tar }
            .fetch_into(folder.path())
            .unwrap();
        assert_eq!(fs::read(folder.path().join("batches/test.bin")).unwrap(), b"hello");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
