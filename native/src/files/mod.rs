//! Reads and writes whole files, with errors that name them. Every output that a user names goes through
//! [`Outputs`].

mod inputs;
mod limits;
mod output;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

pub use driftwise_data::expansion::Expansion;
pub use inputs::{note_input, note_piped};
pub use limits::Limit;
pub use output::{Force, Holds, Kind, Output, Outputs, Sharing};

use crate::failure::{bad_input, is_disk_full, refuse};

pub const GZIP: &[u8] = &[0x1f, 0x8b, 8];

pub fn unreadable(path: &Path, error: &io::Error) -> anyhow::Error {
    bad_input(format!("can't read {}: {error}; check the path", path.display()))
}

/// Reads a file that driftwise wrote for itself. A user's file is read under a [`Limit`] instead.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    note_input(path);
    fs::read(path).map_err(|error| unreadable(path, &error))
}

pub fn open(path: &Path) -> Result<fs::File> {
    note_input(path);
    fs::File::open(path).map_err(|error| unreadable(path, &error))
}

/// Reads a file, and expands it if it is gzipped.
pub fn read_expanded(path: &Path) -> Result<Vec<u8>> {
    expand(Limit::DATA.read(path)?).with_context(|| path.display().to_string())
}

pub fn expand(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !bytes.starts_with(GZIP) {
        return Ok(bytes);
    }
    let expanding =
        Expansion::of(bytes.len() as u64).bound(flate2::read::MultiGzDecoder::new(bytes.as_slice()));
    Limit::DATA.read_from(expanding, 0).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => bad_input(error.to_string()),
        _ => bad_input(format!("the gzip file is cut short or damaged ({error}); get it again")),
    })
}

/// A file that gets its name only once it is complete, so that a failure leaves the old one in place.
pub struct Staged<'a> {
    file: tempfile::NamedTempFile,
    path: &'a Path,
}

/// The users who may read a new file.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    /// The umask decides who may read the file.
    Usual,
    /// Only the owner may read the file, as it holds users' inputs.
    Owner,
}

impl Readers {
    pub fn options(self) -> fs::OpenOptions {
        let mut options = fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(
            &mut options,
            if self == Self::Owner { 0o600 } else { 0o666 },
        );
        options.write(true);
        options
    }
}

/// Removes all permissions but the owner's from a file or a folder, if it exists.
pub fn keep_private(path: &Path) -> Result<()> {
    #[cfg(unix)]
    if let Ok(facts) = path.metadata() {
        use std::os::unix::fs::PermissionsExt;
        let mode = facts.permissions().mode();
        if mode & 0o077 != 0 {
            let outcome = fs::set_permissions(path, PermissionsExt::from_mode(mode & !0o077));
            outcome.with_context(|| format!("can't make {} readable by its owner alone", path.display()))?;
        }
    }
    Ok(())
}

/// Returns a path's extension in lower case, which is empty if it has none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl<'a> Staged<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        Self::by_way_of(folder_of(path), path, Readers::Usual)
    }

    /// Stages the file in `folder`, which must be on the same disk. It inherits the permissions of a file
    /// that it replaces, unless only its owner may read it.
    pub fn by_way_of(folder: &Path, path: &'a Path, readers: Readers) -> Result<Self> {
        if path.is_dir() {
            refuse!("{} is a folder; give a file name", path.display());
        }
        let create = |path: &Path| readers.options().create_new(true).open(path);
        let file = tempfile::Builder::new().make_in(folder, create);
        let file = file.map_err(|error| refusal(error, format!("can't write {}", path.display())))?;
        if let (Readers::Usual, Ok(replaced)) = (readers, path.metadata()) {
            // Some file systems have no permissions to set.
            let _ = file.as_file().set_permissions(replaced.permissions());
        }
        Ok(Self { file, path })
    }

    pub fn commit(self, bytes: &[u8]) -> Result<()> {
        self.commit_with(|file| file.write_all(bytes))
    }

    pub fn commit_with<E: Into<anyhow::Error>>(
        mut self,
        write: impl FnOnce(&mut fs::File) -> Result<(), E>,
    ) -> Result<()> {
        let (file, failed) = (self.file.as_file_mut(), || format!("can't write {}", self.path.display()));
        // A network disk may report only now that it is full, and a crash must not leave an empty file.
        write(file).map_err(E::into).and_then(|()| Ok(file.sync_all()?)).with_context(failed)?;
        self.file.persist(self.path).with_context(failed).map(drop)
    }
}

/// Writes all of the file or none of it, in a folder that is known to be ours.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    Staged::new(path)?.commit(bytes)
}

/// Returns whether two paths lead to the same file, however they are spelled.
pub fn is_same(a: impl AsRef<Path>, b: impl AsRef<Path>) -> bool {
    let (a, b) = (a.as_ref(), b.as_ref());
    a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// Writes the file unless it already has this content, in which case no free space is needed.
pub fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) { Ok(()) } else { write(path, bytes) }
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path)
        .map_err(|error| refusal(error, format!("can't create the folder {}", path.display())))
}

/// Reports an I/O error as bad input, unless the disk is full, which is no fault of the given path.
fn refusal(error: io::Error, what: String) -> anyhow::Error {
    if is_disk_full(&error) {
        anyhow::Error::new(error).context(what)
    } else {
        bad_input(format!("{what}: {}; check its folder", error.kind()))
    }
}
