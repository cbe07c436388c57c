//! From a data set's name or path to its samples. A path's format is told from what is there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::data::{Framing, PhotoFolder, Table};
use driftwise_engine::{Dataset, unknown_name};
use driftwise_protocol::Modality;

use super::arrays::{self, FASHION_CLASSES};
use super::download::Published;
use super::folder::open_photos;
use super::names::{DATA, DataOrigin, IMAGENET_C};
use super::{Store, looks_like_path};
use crate::failure::bad_input;
use crate::files;

const DEFAULT_SPLIT: &str = "test";

/// Photos and texts can't be read until a model gives the classes, and the size of the images.
pub(super) enum Content {
    Images(Dataset),
    Photos(PhotoFolder),
    Texts { table: Table, place: String },
}

pub struct OpenData {
    pub(super) content: Content,
    pub usual_model: &'static str,
    /// The split that was used, if the data has splits.
    pub split: Option<String>,
    pub notes: Vec<String>,
}

impl OpenData {
    pub fn modality(&self) -> Modality {
        if matches!(self.content, Content::Texts { .. }) { Modality::Text } else { Modality::Image }
    }

    pub fn photos(&self) -> Option<&PhotoFolder> {
        if let Content::Photos(folder) = &self.content { Some(folder) } else { None }
    }

    /// `classes` and `framing` are the model's.
    pub fn into_dataset(self, classes: &[String], framing: Option<Framing>) -> Result<Dataset> {
        let data = match self.content {
            Content::Images(data) => data,
            Content::Photos(folder) => {
                let framing =
                    framing.ok_or_else(|| bad_input("the data is images, which this model does not read"))?;
                folder.into_dataset(classes, framing)?
            }
            Content::Texts { table, place } => table.into_dataset(classes).context(place)?,
        };
        Ok(self.notes.iter().map(String::as_str).fold(data, Dataset::with_note))
    }

    pub(super) fn images(data: Dataset, usual_model: &'static str, split: Option<&str>) -> Self {
        Self {
            content: Content::Images(data),
            usual_model,
            split: split.map(str::to_owned),
            notes: Vec::new(),
        }
    }
}

impl Store {
    pub(super) fn find_archive(&self, name: &str, archive: &Published) -> Result<PathBuf> {
        // CIFAR-C is often unpacked straight into a data folder.
        self.look("", archive.entries()).map_or_else(|| self.find(name, archive), Ok)
    }

    /// The folder that holds any of its corruptions.
    pub(super) fn imagenet_c(&self) -> Option<PathBuf> {
        let corruptions: Vec<&str> = IMAGENET_C.iter().flat_map(Published::entries).copied().collect();
        let found = ["imagenet-c", "imagenet-c/ImageNet-C", "ImageNet-C"]
            .iter()
            .find_map(|folder| self.look(folder, &corruptions));
        found?.parent().map(Into::into)
    }
}

pub fn open_data(store: &Store, word: &str, split: Option<&str>) -> Result<OpenData> {
    let starter = |what: &str| vec![format!("This is the starter: {what}, not a paper's benchmark.")];
    let data = match DATA.iter().find(|data| data.name == word).map(|data| &data.origin) {
        Some(DataOrigin::StarterImages) => {
            let images = files::expand(include_bytes!("../../starter/t10k-images-idx3-ubyte.gz").to_vec())?;
            let labels = files::expand(include_bytes!("../../starter/t10k-labels-idx1-ubyte.gz").to_vec())?;
            let data = Dataset::from_idx(&images, &labels, FASHION_CLASSES.map(str::to_owned).into())?;
            OpenData {
                notes: starter("2,000 Fashion-MNIST test images"),
                ..OpenData::images(data, "starter-resnet", None)
            }
        }
        Some(DataOrigin::StarterComments) => OpenData {
            notes: starter("model-written, model-labelled comments"),
            ..open_table(include_bytes!("../../starter/comments.csv"), word, split)?
        },
        Some(DataOrigin::Archive(archive)) => open_path(&store.find_archive(word, archive)?, split)?,
        Some(DataOrigin::ImageNetC) => {
            let absent = || {
                bad_input(format!(
                    "{word} is in neither {}; `driftwise fetch {word}` downloads it (about 50 GB)",
                    store.places()
                ))
            };
            open_path(&store.imagenet_c().ok_or_else(absent)?, split)?
        }
        None if Path::new(word).exists() || looks_like_path(word) => open_path(Path::new(word), split)?,
        None => return Err(unknown_name("data name or path", word, DATA.iter().map(|data| data.name)).into()),
    };
    if split.is_some() && data.split.is_none() {
        return Err(bad_input(format!("`{word}` has no splits; leave out --split")));
    }
    Ok(data)
}

impl OpenData {
    /// The split `train` where the data has one, and else its usual one.
    pub fn for_training(store: &Store, word: &str) -> Result<Self> {
        open_data(store, word, Some("train")).or_else(|error| match open_data(store, word, None)? {
            data if data.split.is_none() || data.photos().is_some() => Ok(data),
            _ => Err(error),
        })
    }
}

fn open_path(path: &Path, split: Option<&str>) -> Result<OpenData> {
    let place = path.display().to_string();
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        _ if path.is_dir() => open_folder(path, split),
        "bin" => arrays::open_file(path),
        "npy" => Err(bad_input(format!(
            "{place}: give the folder that holds it and labels.npy, and choose the file with --shift"
        ))),
        "jpg" | "jpeg" | "png" if path.exists() => Ok(super::folder::open_photo(path)),
        _ => open_table(&files::read_expanded(path)?, &place, split),
    }
}

fn open_table(bytes: &[u8], place: &str, split: Option<&str>) -> Result<OpenData> {
    let mut table = Table::parse(bytes).with_context(|| place.to_owned())?;
    let split = split.or_else(|| table.splits().contains(DEFAULT_SPLIT).then_some(DEFAULT_SPLIT));
    split.map(|split| table.keep_split(split)).transpose().with_context(|| place.to_owned())?;
    let content = Content::Texts { table, place: place.to_owned() };
    Ok(OpenData { content, usual_model: "toxicity", split: split.map(str::to_owned), notes: Vec::new() })
}

fn open_folder(folder: &Path, split: Option<&str>) -> Result<OpenData> {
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
        .or_else(|| Some(open_path(&unpacked?, split)))
        .unwrap_or_else(|| open_photos(folder, &names, split))
}
