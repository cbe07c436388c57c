//! From a path to its data. The format is told from what is there.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_data::{Table, is_image_name};

use super::corpus::{Corpus, Named};
use super::folder::{open_odd_photo, open_photo, open_photos};
use super::names::{DATA, DataOrigin};
use super::opened::{DEFAULT_SPLIT, OpenData, TUNING_SPLIT, Wanted};
use super::{TextFile, arrays, shards};
use crate::failure::bad_input;

/// The last rows of a table's `train` split, which training holds out.
const TUNING_ROWS: usize = 2000;

pub(super) fn open_path(path: &Path, wanted: Wanted) -> Result<OpenData> {
    let place = path.display().to_string();
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        _ if path.is_dir() => open_folder(path, wanted),
        "bin" => arrays::open_file(path),
        "npy" => Err(bad_input(format!(
            "{place}: give the folder that holds it and labels.npy, and choose the file with --shift"
        ))),
        "xls" | "xlsb" | "ods" | "numbers" => Err(bad_input(format!(
            "{place} is a workbook in a format that is not read; save it as .xlsx or CSV"
        ))),
        _ if is_image_name(path) && path.exists() => Ok(open_photo(path)),
        _ => {
            let file = TextFile::open(path)?;
            let task = Corpus::task_of(path, &file.glimpse(wanted.reading)?);
            match task.filter(|_| wanted.reading.text_column.is_none()) {
                _ if file.is_image() => open_odd_photo(path),
                Some(task) => Corpus::open_file(path, task, wanted.reading),
                None => open_table(file.into_table(wanted.reading)?, &place, wanted.split),
            }
        }
    }
}

pub(super) fn open_table(mut table: Table, place: &str, split: Option<&str>) -> Result<OpenData> {
    let split = split.or_else(|| table.splits().contains(DEFAULT_SPLIT).then_some(DEFAULT_SPLIT));
    let is_held_out = split == Some(TUNING_SPLIT) && !table.splits().contains(TUNING_SPLIT);
    let stored = if is_held_out { Some("train") } else { split };
    stored.map(|split| table.keep_split(split)).transpose().with_context(|| place.to_owned())?;
    if is_held_out {
        table.keep_last(TUNING_ROWS)?;
    }
    Ok(OpenData { split: split.map(str::to_owned), ..OpenData::of_table(table, place)? })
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
            open_photos(folder, &names, split).or_else(|error| match Named::all_in([folder.to_owned()]) {
                files if files.is_empty() => shards::open_folder(folder, wanted).unwrap_or(Err(error)),
                files => Corpus::open(files, wanted),
            })
        })
}
