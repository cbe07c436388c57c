//! Lists a folder of photographs: flat, in class folders, in splits, or in ImageNet-C's layout.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_data::{CifarKind, PhotoFolder, decode_image, imagenet_ids, is_image_name};
use driftwise_engine::unknown_name;
use walkdir::WalkDir;

use super::arrays::FASHION_CLASSES;
use super::names::RESNET18;
use super::opened::{Content, OpenData};
use crate::failure::{bad_input, refuse};
use crate::files::{Limit, extension, note_input};

const OTHER_IMAGES: [&str; 6] = ["avif", "heic", "heif", "jxl", "pgm", "ppm"];
/// Folders in which systems keep their own copies and thumbnails.
const STRAY: [&str; 3] = ["__MACOSX", "@eaDir", "$RECYCLE.BIN"];
/// The splits in order of preference: the first that exists is the default.
const SPLITS: [&str; 5] = ["test", "val", "valid", "validation", "train"];

/// Opens a folder of photographs, whose entries are `names`.
pub(super) fn open_photos(folder: &Path, names: &[String], split: Option<&str>) -> Result<OpenData> {
    let splits: Vec<&str> = SPLITS.into_iter().filter(|split| folder.join(split).is_dir()).collect();
    let levels =
        |name: &String| (1..=5).filter(|level| folder.join(name).join(format!("{level}")).is_dir()).collect();
    let mut corruptions: BTreeMap<String, Vec<usize>> =
        names.iter().map(|name| (name.clone(), levels(name))).collect();
    let shifts = driftwise_engine::catalog().shifts;
    corruptions.retain(|name, levels| !levels.is_empty() && shifts.iter().any(|shift| shift.name == *name));

    let (root, mut split) = match split.or(splits.first().copied()) {
        Some(split) if splits.contains(&split) => (folder.join(split), Some(split)),
        Some(split) if !splits.is_empty() => return Err(unknown_name("split", split, splits).into()),
        split => (folder.to_owned(), split.filter(|_| !corruptions.is_empty())),
    };
    let first =
        corruptions.first_key_value().map(|(name, levels)| root.join(name).join(levels[0].to_string()));
    let (mut files, mut notes) = list(first.as_deref().unwrap_or(&root))?;
    let is_imagenet_c = first.is_some() && is_in_an_imagenet_class(&files[0]);
    if first.is_some() {
        split = is_imagenet_c.then(|| choose_imagenet_c(&mut files, split, &mut notes)).transpose()?;
    }
    note_input(folder);
    let folder = PhotoFolder { corruptions, ..PhotoFolder::new(root, files, read_photo) };
    let usual_model = if is_imagenet_c { "imagenet-resnet50" } else { model_for(&folder.class_folders()) };
    let data = OpenData::new(Content::Photos(folder), usual_model);
    Ok(OpenData { split: split.map(str::to_owned), notes, ..data })
}

pub(super) fn open_photo(path: &Path) -> OpenData {
    let (root, file) = (path.with_file_name(""), path.file_name().unwrap_or_default().into());
    note_input(path);
    OpenData::new(Content::Photos(PhotoFolder::new(root, vec![file], read_photo)), RESNET18)
}

/// Opens an image that has no image extension, and refuses it now if its format is not supported.
pub(super) fn open_detected_photo(path: &Path) -> Result<OpenData> {
    decode_image(&Limit::IMAGE.read(path)?, Some(16)).with_context(|| path.display().to_string())?;
    Ok(open_photo(path))
}

fn read_photo(path: &Path) -> std::io::Result<Vec<u8>> {
    Limit::IMAGE.read_untracked(path)
}

fn is_in_an_imagenet_class(file: &Path) -> bool {
    let first = file.iter().next().and_then(|part| part.to_str()).filter(|part| part.len() == 9);
    first.is_some_and(|part| imagenet_ids().contains(&part))
}

/// Lists the images under a folder, sorted and relative to it, with a note on those that can't be read.
fn list(folder: &Path) -> Result<(Vec<PathBuf>, Vec<String>)> {
    let is_shown = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && !STRAY.contains(&&*name)
    };
    let (mut files, mut others) = (Vec::new(), Vec::new());
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|error| bad_input(format!("can't list {}: {error}", folder.display())))?;
        if entry.file_type().is_file() && is_image_name(entry.path()) {
            files.push(entry.path().strip_prefix(folder)?.to_owned());
        } else if OTHER_IMAGES.contains(&extension(entry.path()).as_str()) {
            others.push(entry.into_path());
        }
    }
    let left_out = others.first().map(|first| {
        let (count, first) = (others.len(), first.display());
        format!("{count} images in formats that are not read were left out, such as {first}.")
    });
    if let Some(first) = others.first().filter(|_| files.is_empty()) {
        let format = first.extension().unwrap_or_default().to_ascii_uppercase();
        refuse!(
            "{} holds images in the {} format, which is not read; convert them to JPEG or PNG",
            folder.display(),
            format.display()
        );
    }
    if files.is_empty() {
        refuse!(
            "{} holds no JPEG, PNG, CIFAR, CIFAR-C or IDX files; for text, give the CSV or JSONL file itself",
            folder.display()
        );
    }
    Ok((files, left_out.into_iter().collect()))
}

/// Returns RobustBench's 5,000 images in its order. Each line of the list has a class and an image number.
fn papers_list() -> Vec<PathBuf> {
    let ids = imagenet_ids();
    let path = |line: &str| {
        let (class, number) = line.split_once(' ')?;
        let id = ids.get(class.parse::<usize>().ok()?)?;
        Some(Path::new(id).join(format!("ILSVRC2012_val_{number:0>8}.JPEG")))
    };
    include_str!("imagenet_c_list.txt").lines().filter_map(path).collect()
}

/// Narrows the files to the papers' list if that is requested or complete, and returns the split's name.
fn choose_imagenet_c(
    files: &mut Vec<PathBuf>,
    split: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<&'static str> {
    let (listed, present): (_, HashSet<&PathBuf>) = (papers_list(), files.iter().collect());
    match (split, listed.iter().find(|file| !present.contains(file))) {
        (None | Some("papers"), None) => {
            *files = listed;
            Ok("papers")
        }
        (Some("papers"), Some(absent)) => refuse!(
            "the papers' list has {}, which is not there; fetch the rest, or use --split all",
            absent.display()
        ),
        (None | Some("all"), _) => {
            notes.push(format!(
                "These are the {} images in the folder, not the papers' list of 5,000.",
                files.len()
            ));
            Ok("all")
        }
        (Some(other), _) => Err(unknown_name("split", other, ["papers", "all"]).into()),
    }
}

/// Returns a built-in or small model that has these classes, or else an ImageNet model.
fn model_for(folders: &[String]) -> &'static str {
    let are_among = |classes: &[&str]| {
        !folders.is_empty()
            && folders.iter().all(|folder| classes.iter().any(|class| class.eq_ignore_ascii_case(folder)))
    };
    if are_among(&CifarKind::Ten.classes().iter().map(String::as_str).collect::<Vec<_>>()) {
        "cifar10-resnet20"
    } else if are_among(&FASHION_CLASSES) {
        "starter-resnet"
    } else {
        RESNET18
    }
}
