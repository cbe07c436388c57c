//! Reading and writing whole files, with errors that name them.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::failure::bad_input;

/// The most that a `.gz` file may expand to.
const MAX_EXPANDED: u64 = 4 << 30;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path)
        .map_err(|error| bad_input(format!("can't read {}: {error}; check the path", path.display())))
}

/// Reads a file, and expands it if it is gzipped.
pub fn read_expanded(path: &Path) -> Result<Vec<u8>> {
    expand(read(path)?).with_context(|| path.display().to_string())
}

pub fn expand(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b, 8]) {
        return Ok(bytes);
    }
    let mut expanded = Vec::new();
    match flate2::read::MultiGzDecoder::new(bytes.as_slice()).take(MAX_EXPANDED).read_to_end(&mut expanded) {
        Ok(length) if (length as u64) < MAX_EXPANDED => Ok(expanded),
        Ok(_) => Err(bad_input("the file expands to 4 GiB or more; split it")),
        Err(error) => {
            Err(bad_input(format!("the gzip file is cut short or damaged ({error}); get it again")))
        }
    }
}

/// A file that takes its name only once it is whole, so that a failure leaves what was there.
pub struct Staged<'a> {
    file: tempfile::NamedTempFile,
    path: &'a Path,
}

impl<'a> Staged<'a> {
    /// Fails at once if the place can't be written, which is better than after an hour's work.
    pub fn new(path: &'a Path) -> Result<Self> {
        if path.is_dir() {
            return Err(bad_input(format!("{} is a folder; give a file name", path.display())));
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // `make_in` gives ordinary permissions, where a plain temporary file would be private.
        let file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path));
        let file = file.map_err(|error| {
            bad_input(format!("can't write {}: {}; check its folder", path.display(), error.kind()))
        })?;
        Ok(Self { file, path })
    }

    pub fn commit(mut self, bytes: &[u8]) -> Result<()> {
        let failed = || format!("can't write {}", self.path.display());
        self.file.write_all(bytes).with_context(failed)?;
        self.file.persist(self.path).with_context(failed).map(drop)
    }
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path)
        .map_err(|error| bad_input(format!("can't create the folder {}: {error}", path.display())))
}
