//! Opens the data at a path, detecting its format from what is there.

use std::fs;
use std::path::Path;

use anyhow::Result;
use driftwise_data::is_image_name;

use super::corpus::{Corpus, CorpusFile};
use super::folder::{open_detected_photo, open_photo, open_photos};
use super::names::{DATA, DataOrigin};
use super::opened::{DEFAULT_SPLIT, OpenData};
use super::{TextFile, Wanted, arrays, shards};
use crate::failure::{bad_input, refuse};
use crate::files;

pub(super) fn open_path(path: &Path, wanted: Wanted) -> Result<OpenData> {
    let place = path.display().to_string();
    match files::extension(path).as_str() {
        _ if path.is_dir() => open_folder(path, wanted),
        "bin" => arrays::open_file(path),
        "npy" => {
            refuse!("{place}: give the folder that holds it and labels.npy, and choose the file with --shift")
        }
        "xls" | "xlsb" | "ods" | "numbers" => {
            refuse!("{place} is a workbook in a format that is not read; save it as .xlsx or CSV")
        }
        _ if is_image_name(path) && path.exists() => Ok(open_photo(path)),
        _ => {
            let file = TextFile::open(path)?;
            let task = Corpus::task_of(path, &file.glimpse(wanted.reading)?);
            match task.filter(|_| wanted.reading.text_column.is_none()) {
                _ if file.is_image() => open_detected_photo(path),
                Some(task) => Corpus::open_file(path, task, wanted.reading).map(OpenData::of_corpus),
                None => OpenData::of_table_split(file.into_table(wanted.reading)?, &place, wanted.split),
            }
        }
    }
}

fn open_folder(folder: &Path, wanted: Wanted) -> Result<OpenData> {
    let split = wanted.split;
    let entries = fs::read_dir(folder)
        .map_err(|error| bad_input(format!("can't read {}: {error}", folder.display())))?;
    let mut names: Vec<String> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    let unpacked = DATA.iter().find_map(|data| match &data.origin {
        DataOrigin::Archive(archive) => Some(folder.join(archive.entries()[0])).filter(|path| path.exists()),
        _ => None,
    });
    arrays::open_folder(folder, &names, split.unwrap_or(DEFAULT_SPLIT))
        .or_else(|| Some(open_path(&unpacked?, wanted)))
        .unwrap_or_else(|| {
            open_photos(folder, &names, split).or_else(|error| {
                match CorpusFile::all_in([folder.to_owned()]) {
                    files if files.is_empty() => shards::open_folder(folder, wanted).unwrap_or(Err(error)),
                    files => Corpus::open(files, wanted).map(OpenData::of_corpus),
                }
            })
        })
}
