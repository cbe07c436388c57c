//! Opens a table that is sharded over a folder, as `datasets` saves it to disk or the hub keeps it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use driftwise_data::{Error, Shard, TableReader, unknown_name};

use super::{OpenData, Wanted, text_file};
use crate::failure::refuse;
use crate::files;

/// The splits in order of preference: the first that exists is the default.
const SPLITS: [&str; 6] = ["test", "validation", "val", "valid", "dev", "train"];

/// Returns a shard's split, which is empty if it has none, or `None` if the file is not a shard.
fn split_of(relative: &Path) -> Option<String> {
    let (stem, ending) = (relative.file_stem()?.to_str()?, relative.extension()?);
    let folder = relative.parent()?.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let first = stem.split('-').next()?;
    match ending.to_str()? {
        // Other Arrow files may be the caches of `map` and `filter`.
        "arrow" if first == "data" => Some(folder.into()),
        "parquet" if SPLITS.contains(&first) || stem.contains("-of-") => Some(first.into()),
        "parquet" if SPLITS.contains(&folder) => Some(folder.into()),
        "parquet" if first == "part" => Some(String::new()),
        _ => None,
    }
}

/// Opens the shards in a folder, or returns `None` if it has none.
pub(super) fn open_folder(folder: &Path, wanted: Wanted) -> Option<Result<OpenData>> {
    let mut splits: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    let entries = walkdir::WalkDir::new(folder).max_depth(3).follow_links(true).sort_by_file_name();
    for path in entries.into_iter().flatten().map(walkdir::DirEntry::into_path) {
        if let Some(split) = path.strip_prefix(folder).ok().and_then(split_of) {
            files::note_input(&path);
            splits.entry(split).or_default().push(path);
        }
    }
    (!splits.is_empty()).then(|| open(folder, splits, wanted))
}

fn open(folder: &Path, mut splits: BTreeMap<String, Vec<PathBuf>>, wanted: Wanted) -> Result<OpenData> {
    let among =
        |names: &[&str]| names.iter().find(|name| splits.contains_key(**name)).map(|name| (*name).to_owned());
    let split = match wanted.split {
        _ if splits.keys().eq([""]) => Some(String::new()),
        Some("val") => among(&["val", "validation", "valid", "dev"]),
        Some(split) => among(&[split]),
        None => among(&SPLITS).or_else(|| splits.keys().next().cloned()),
    };
    let split =
        split.ok_or_else(|| unknown_name("split", wanted.split.unwrap_or_default(), splits.keys()))?;
    let paths = splits.remove(&split).unwrap_or_default();
    let places: BTreeSet<_> =
        paths.iter().filter_map(|path| Some(path.parent()?.display().to_string())).collect();
    if places.len() > 1 {
        let places = Vec::from_iter(places).join(", ");
        refuse!("{} holds several tables; give --data one of {places}", folder.display());
    }
    let shards = paths.into_iter().map(|path| {
        let at =
            |why: String| Error::Data(format!("{}: {why}", path.file_name().unwrap_or_default().display()));
        let file = File::open(&path).map_err(|error| at(error.to_string()))?;
        let is_arrow = path.extension().is_some_and(|ending| ending == "arrow");
        if is_arrow { Shard::of_arrow(file) } else { Shard::of_parquet(file) }
            .map_err(|error| at(error.to_string()))
    });
    let table = text_file::read(TableReader::of_shards(shards, wanted.reading), folder)?;
    let place = folder.display().to_string();
    if split.is_empty() {
        return OpenData::of_table_split(table, &place, wanted.split);
    }
    let note = (!splits.is_empty()).then(|| format!("The split `{split}` was read; --split names another."));
    Ok(OpenData { split: Some(split), notes: Vec::from_iter(note), ..OpenData::of_table(table, &place)? })
}
