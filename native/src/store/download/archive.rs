//! Unpacks a zip or tar archive: plain files only, inside the target folder, and within size limits.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Component, Path};

use anyhow::{Result, ensure};

use crate::files::{Expansion, GZIP};

/// The most entries in an archive. ImageNet-C's largest part has a million.
const MOST_ENTRIES: usize = 5_000_000;

pub(super) fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let mut file = File::open(archive)?;
    let (mut magic, mut expansion) = ([0; 3], Expansion::of(file.metadata()?.len()));
    file.read_exact(&mut magic)?;
    file.rewind()?;
    // Entries are moved into place only after all are extracted, so a folder that exists is complete.
    let staging = tempfile::tempdir_in(folder)?;
    let too_many = || format!("it has over {MOST_ENTRIES} entries, which no data set does");
    if magic.starts_with(b"PK") {
        let mut archive = zip::ZipArchive::new(file)?;
        ensure!(archive.len() <= MOST_ENTRIES, too_many());
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            if entry.is_file() {
                let name = entry.name()?.into_owned();
                // The sizes that a zip states may be false, so they are measured.
                let mut content = expansion.bound(entry);
                write_inside(staging.path(), name.as_ref(), &mut content)?;
                expansion = content.rest();
            }
        }
    } else {
        let reader: Box<dyn Read> =
            if magic == GZIP { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut archive = tar::Archive::new(expansion.bound(reader));
        for (entry, number) in archive.entries()?.zip(1..) {
            ensure!(number <= MOST_ENTRIES, too_many());
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let name = entry.path()?.into_owned();
                write_inside(staging.path(), &name, &mut entry)?;
            }
        }
        // gzip checks its CRC only at the very end.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
    }
    for entry in fs::read_dir(staging.path())? {
        let entry = entry?;
        let place = folder.join(entry.file_name());
        // An earlier attempt may already have moved it.
        if !place.exists() {
            fs::rename(entry.path(), place)?;
        }
    }
    Ok(())
}

/// Writes one entry. No link is ever created, so a name that stays inside the folder can't escape it.
fn write_inside(folder: &Path, name: &Path, content: &mut impl Read) -> Result<()> {
    let stays = name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(stays, "its entry {} leads outside its folder", name.display());
    let place = folder.join(name);
    fs::create_dir_all(place.parent().unwrap_or(folder))?;
    io::copy(content, &mut File::create(place)?)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::write::SimpleFileOptions;

    use super::*;

    /// Builds a zip and a gzipped tar. Each has `link`, which points to a parent, and then one file of zeros.
    fn archives(name: &str, size: u64) -> [Vec<u8>; 2] {
        let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        zip.add_symlink("link", "../..", SimpleFileOptions::default()).unwrap();
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        io::copy(&mut io::repeat(0).take(size), &mut zip).unwrap();

        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        let [mut link, mut header] = [(); 2].map(|()| tar::Header::new_gnu());
        link.set_entry_type(tar::EntryType::Symlink);
        link.set_size(0);
        tar.append_link(&mut link, "link", "../..").unwrap();
        header.as_old_mut().name.as_mut_slice().write_all(name.as_bytes()).unwrap();
        header.set_size(size);
        header.set_cksum();
        tar.append(&header, io::repeat(0).take(size)).unwrap();
        [zip.finish().unwrap().into_inner(), tar.into_inner().unwrap().finish().unwrap()]
    }

    #[test]
    fn only_what_is_inside_the_folder_and_the_limit_is_written() {
        for (name, size, refusal) in [
            ("fine", 9, None),
            ("link/through", 9, None),
            ("../../out", 9, Some("leads outside")),
            ("huge", 65 << 20, Some("expands")),
        ] {
            for bytes in archives(name, size) {
                let root = tempfile::tempdir().unwrap();
                let (archive, folder) = (root.path().join("archive"), root.path().join("folder"));
                fs::write(&archive, bytes).and_then(|()| fs::create_dir(&folder)).unwrap();
                match (unpack(&archive, &folder), refusal) {
                    (Ok(()), None) => assert_eq!(fs::read(folder.join(name)).unwrap(), [0; 9]),
                    (Err(error), Some(why)) => assert!(error.to_string().contains(why), "{name}: {error}"),
                    (outcome, _) => panic!("{name}: {outcome:?}"),
                }
                let counts = [root.path(), &folder].map(|place| fs::read_dir(place).unwrap().count());
                assert_eq!(counts, [2, usize::from(refusal.is_none())], "{name}");
            }
        }
    }
}
