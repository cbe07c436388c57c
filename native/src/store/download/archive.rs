//! Unpacking a zip or tar archive, inside its folder and within a limit.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Result, ensure};

/// An archive may expand to so many times its size, or to [`SMALL`] if that is more.
const MOST_EXPANSION: u64 = 200;
const SMALL: u64 = 64 << 20;

/// Both crates refuse entries that lead outside the folder.
pub(super) fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let mut file = File::open(archive)?;
    let (mut magic, most) = ([0; 2], SMALL.max(MOST_EXPANSION * file.metadata()?.len()));
    file.read_exact(&mut magic)?;
    file.rewind()?;
    let too_large = || format!("it expands to over {MOST_EXPANSION} times its size, which no data set does");
    let staging = tempfile::tempdir_in(folder)?;
    if magic == *b"PK" {
        let mut archive = zip::ZipArchive::new(file)?;
        // The sizes that it states may be false, so they are measured.
        let mut left = most;
        for index in 0..archive.len() {
            left -= io::copy(&mut archive.by_index(index)?.take(left), &mut io::sink())?;
            ensure!(left > 0, too_large());
        }
        archive.extract(staging.path())?;
    } else {
        let reader: Box<dyn Read> =
            if magic == [0x1f, 0x8b] { Box::new(flate2::read::GzDecoder::new(file)) } else { Box::new(file) };
        let mut archive = tar::Archive::new(reader.take(most));
        let unpacked = archive.unpack(staging.path());
        // gzip checks its CRC only at the very end.
        let mut rest = archive.into_inner();
        let drained = unpacked.and_then(|()| io::copy(&mut rest, &mut io::sink()));
        ensure!(rest.limit() > 0, too_large());
        drained?;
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

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// As a zip and as a gzipped tar, each with one file of zeros.
    fn archives(name: &str, size: u64) -> [Vec<u8>; 2] {
        let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        io::copy(&mut io::repeat(0).take(size), &mut zip).unwrap();

        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name.as_mut_slice().write_all(name.as_bytes()).unwrap();
        header.set_size(size);
        header.set_mode(0o644);
        header.set_cksum();
        tar.append(&header, io::repeat(0).take(size)).unwrap();
        [zip.finish().unwrap().into_inner(), tar.into_inner().unwrap().finish().unwrap()]
    }

    #[test]
    fn only_what_is_inside_the_folder_and_the_limit_is_written() {
        for (name, size, written) in [("fine", 9, 1), ("../../out", 9, 0), ("huge", SMALL + 1, 0)] {
            for bytes in archives(name, size) {
                let root = tempfile::tempdir().unwrap();
                let (archive, folder) = (root.path().join("archive"), root.path().join("folder"));
                fs::write(&archive, bytes).and_then(|()| fs::create_dir(&folder)).unwrap();
                let refusal = unpack(&archive, &folder).err().map(|error| error.to_string());
                assert_eq!(refusal.is_some_and(|why| why.contains("expands")), size > SMALL, "{name}");
                assert_eq!(
                    [root.path(), &folder].map(|place| fs::read_dir(place).unwrap().count()),
                    [2, written],
                    "{name}"
                );
            }
        }
    }
}
