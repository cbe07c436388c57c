//! Tracks every file that this process reads. Each is noted as it is opened, so no command can forget one.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// The number of leading bytes of piped input that are kept to recognise its file.
const PIPED_START: usize = 4096;

static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
static PIPED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Notes a path as an input. A folder stands for the images in it, which are read only when needed.
pub fn note_input(path: &Path) {
    with_paths(|paths| paths.insert(path.to_owned()));
}

fn with_paths<T>(work: impl FnOnce(&mut BTreeSet<PathBuf>) -> T) -> T {
    match crate::host::current() {
        Some(own) => work(&mut own.inputs.borrow_mut()),
        None => work(&mut PATHS.lock().unwrap_or_else(PoisonError::into_inner)),
    }
}

/// Notes the next bytes that came through a pipe.
pub fn note_piped(bytes: &[u8]) {
    let mut start = PIPED.lock().unwrap_or_else(PoisonError::into_inner);
    let remaining = PIPED_START - start.len();
    start.extend(bytes.iter().take(remaining));
}

/// Returns an id that is the same for every name and link of a file.
#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().filter(fs::Metadata::is_file).map(|facts| (facts.dev(), facts.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|path| path.is_file())
}

fn files_under(path: &Path) -> impl Iterator<Item = walkdir::DirEntry> {
    let entries = walkdir::WalkDir::new(path).follow_links(true);
    entries.into_iter().flatten().filter(|entry| entry.file_type().is_file())
}

/// Returns a file at or under this path that is an input, if there is one.
pub(super) fn input_under(path: &Path) -> Option<PathBuf> {
    let mut own = files_under(path).map(walkdir::DirEntry::into_path).peekable();
    own.peek()?;
    let paths = with_paths(|paths| paths.clone());
    let is_read =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || driftwise_data::is_image_name(entry.path());
    let inputs = paths.iter().flat_map(|path| files_under(path).filter(is_read));
    let inputs: HashSet<_> = inputs.filter_map(|entry| identity(entry.path())).collect();
    own.find(|file| identity(file).is_some_and(|own| inputs.contains(&own)) || begins_as_piped(file))
}

/// Returns whether any input came through a pipe, which does not reveal the file at its other end.
pub(super) fn has_pipe() -> bool {
    !PIPED.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
}

fn begins_as_piped(path: &Path) -> bool {
    let (piped, mut start) = (PIPED.lock().unwrap_or_else(PoisonError::into_inner).clone(), Vec::new());
    let read = fs::File::open(path).and_then(|file| file.take(piped.len() as u64).read_to_end(&mut start));
    !piped.is_empty() && read.is_ok() && start == piped
}
