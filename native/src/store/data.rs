//! From a data set's name or path to its samples. A path's format is told from what is there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::data::{Framing, NO_LABELS, OnBad, PhotoFolder, Reading, Table};
use driftwise_engine::{Dataset, unknown_name};
use driftwise_protocol::{Modality, Task};

use super::arrays::{self, FASHION_CLASSES};
use super::corpus::{Corpus, Named};
use super::download::Published;
use super::folder::{READABLE, open_photo, open_photos};
use super::names::{DATA, DataOrigin, IMAGENET_C};
use super::{Store, TextFile, looks_like_path};
use crate::failure::bad_input;
use crate::files;

const DEFAULT_SPLIT: &str = "test";
pub(super) const TUNING_SPLIT: &str = "tune";
/// The last rows of a table's `train` split, which training holds out.
const TUNING_ROWS: usize = 2000;

/// Photos and texts can't be read until a model gives the classes, and the size of the images.
pub(super) enum Content {
    Images(Dataset),
    Photos(PhotoFolder, OnBad),
    Texts { table: Box<Table>, place: String },
    Corpus(Corpus),
}

/// Which of a data set's samples to open.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub split: Option<&'a str>,
    /// Of data that comes in languages or sets. None stands for all.
    pub domains: &'a [String],
    /// Makes no domains stand for English, where the data has it.
    pub prefers_english: bool,
    pub reading: Reading<'a>,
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
        if matches!(self.content, Content::Images(_) | Content::Photos(..)) {
            Modality::Image
        } else {
            Modality::Text
        }
    }

    pub fn task(&self) -> Task {
        if let Content::Corpus(corpus) = &self.content { corpus.task() } else { Task::Classification }
    }

    /// Those that its sentences use, if it has any.
    pub fn tags(&self) -> Vec<String> {
        if let Content::Corpus(corpus) = &self.content { corpus.tags() } else { Vec::new() }
    }

    /// Whether it comes with its shifts, as CIFAR-10-C does.
    pub fn is_corrupted(&self) -> bool {
        match &self.content {
            Content::Images(data) => data.is_corrupted(),
            Content::Photos(folder, _) => !folder.corruptions.is_empty(),
            _ => false,
        }
    }

    /// How many samples it has, where that can be told without a model.
    pub fn count(&self) -> Option<usize> {
        match &self.content {
            Content::Images(data) => Some(data.count()),
            Content::Photos(..) => None,
            Content::Texts { table, .. } => Some(table.count()),
            Content::Corpus(corpus) => Some(corpus.count()),
        }
    }

    pub fn into_table(self) -> Option<Table> {
        if let Content::Texts { table, .. } = self.content { Some(*table) } else { None }
    }

    pub fn photos(&self) -> Option<&PhotoFolder> {
        if let Content::Photos(folder, _) = &self.content { Some(folder) } else { None }
    }

    /// `classes` and `framing` are the model's.
    pub fn into_dataset(self, classes: &[String], framing: Option<Framing>) -> Result<Dataset> {
        let data = match self.content {
            Content::Images(data) => data,
            Content::Photos(folder, on_bad) => {
                let framing =
                    framing.ok_or_else(|| bad_input("the data is images, which this model does not read"))?;
                folder.into_dataset(classes, framing, on_bad)?
            }
            Content::Texts { table, place } => table.into_dataset(classes).context(place)?,
            Content::Corpus(corpus) => corpus.into_dataset(classes)?,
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

    /// Downloads whatever of it is not here yet, and gives its folder.
    pub(super) fn fetch_corpus(&self, folder: &str, published: &[Published]) -> Result<PathBuf> {
        published.iter().try_for_each(|part| self.find(folder, part).map(drop))?;
        self.look("", &[folder]).ok_or_else(|| self.no_corpus(folder))
    }

    pub(super) fn no_corpus(&self, folder: &str) -> anyhow::Error {
        bad_input(format!(
            "`{folder}` is in neither {}, and has no address to download it from; put its files in one of them, \
             named as in {folder}/test-de.tsv",
            self.places()
        ))
    }

    pub(super) fn corpus_files(&self, folder: &str) -> Vec<Named> {
        Named::all_in(self.roots().map(|root| root.join(folder)))
    }

    /// What is here is used as it is. Only data of which nothing is here is downloaded.
    fn open_corpus(
        &self,
        name: &str,
        folder: &str,
        published: &[Published],
        wanted: Wanted,
    ) -> Result<OpenData> {
        let files = || Some(self.corpus_files(folder)).filter(|files| !files.is_empty());
        if files().is_none() {
            self.fetch_corpus(folder, published)?;
        }
        let is_whole = published.iter().all(|part| self.look(folder, part.entries()).is_some());
        let partial =
            format!("Only some of the published files are here; `driftwise fetch {name}` gets the rest");
        match Corpus::open(files().ok_or_else(|| self.no_corpus(folder))?, wanted) {
            opened if is_whole => opened,
            Ok(data) if wanted.domains.is_empty() => {
                Ok(OpenData { notes: vec![format!("{partial}.")], ..data })
            }
            Err(error) if matches!(error.downcast_ref(), Some(driftwise_engine::Error::Usage(_))) => {
                Err(bad_input(format!("{error}. {partial}")))
            }
            opened => opened,
        }
    }

    pub(super) fn find_supplied(&self, place: &str) -> Result<PathBuf> {
        self.look("", &[place]).ok_or_else(|| {
            bad_input(format!(
                "`{place}` is in neither {}, and has no address to download it from; put it in one of them, \
                 with a folder of photographs for each WordNet id",
                self.places()
            ))
        })
    }

    pub(super) fn find_imagenet_c(&self) -> Result<PathBuf> {
        self.imagenet_c().ok_or_else(|| {
            bad_input(format!(
                "imagenet-c is in neither {}; `driftwise fetch imagenet-c` downloads it (about 50 GB)",
                self.places()
            ))
        })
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
    OpenData::open(store, word, Wanted { split, ..Wanted::default() })
}

fn open_named_or_path(store: &Store, word: &str, wanted: Wanted) -> Result<OpenData> {
    let split = wanted.split;
    let starter = |what: &str| vec![format!("This is the starter: {what}, not a paper's benchmark.")];
    Ok(match DATA.iter().find(|data| data.name == word).map(|data| &data.origin) {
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
            ..open_table(Table::parse(include_bytes!("../../starter/comments.csv"))?, word, split)?
        },
        Some(DataOrigin::Archive(archive)) => open_path(&store.find_archive(word, archive)?, wanted)?,
        Some(DataOrigin::Tables(tables)) => {
            let name = split.unwrap_or(tables[0].0);
            let table = tables.iter().find(|(own, _)| *own == name);
            let (_, table) =
                table.ok_or_else(|| unknown_name("split", name, tables.iter().map(|(own, _)| own)))?;
            OpenData {
                split: Some(name.to_owned()),
                ..open_path(&store.find(word, table)?, Wanted::default())?
            }
        }
        Some(DataOrigin::Short { of, most_characters }) => {
            let mut data = open_named_or_path(store, of, wanted)?;
            if let Content::Texts { table, .. } = &mut data.content {
                table.keep_short(*most_characters)?;
            }
            data
        }
        Some(DataOrigin::Corpus { folder, published }) => {
            store.open_corpus(word, folder, published, wanted)?
        }
        Some(DataOrigin::ImageNetC) => open_path(&store.find_imagenet_c()?, wanted)?,
        Some(DataOrigin::Supplied(place)) => open_path(&store.find_supplied(place)?, wanted)?,
        None if Path::new(word).exists() || looks_like_path(word) => open_path(Path::new(word), wanted)?,
        None => return Err(unknown_name("data name or path", word, DATA.iter().map(|data| data.name)).into()),
    })
}

impl OpenData {
    pub fn open(store: &Store, word: &str, wanted: Wanted) -> Result<Self> {
        let mut data = open_named_or_path(store, word, wanted)?;
        let Reading { text_column, mut label_column, on_bad, .. } = wanted.reading;
        if let Content::Photos(folder, own) = &mut data.content {
            (folder.is_unlabelled, *own) =
                (label_column.take_if(|name| *name == NO_LABELS).is_some(), on_bad);
        }
        let is_own_table =
            matches!(data.content, Content::Texts { .. }) && DATA.iter().all(|data| data.name != word);
        if text_column.or(label_column).is_some() && !is_own_table {
            return Err(bad_input(format!(
                "`{word}` has no columns to choose from; leave out --text-column and --label-column"
            )));
        }
        if wanted.split.is_some() && data.split.is_none() {
            return Err(bad_input(format!("`{word}` has no splits; leave out --split")));
        }
        Ok(data)
    }

    /// The split `train` where the data has one, and else its usual one.
    pub fn for_training(store: &Store, word: &str, domains: &[String]) -> Result<Self> {
        let open = |split| {
            Self::open(store, word, Wanted { split, domains, prefers_english: true, ..Wanted::default() })
        };
        open(Some("train")).or_else(|error| match open(None)? {
            data if data.split.is_none() || data.photos().is_some() => Ok(data),
            _ => Err(error),
        })
    }
}

fn open_path(path: &Path, wanted: Wanted) -> Result<OpenData> {
    let place = path.display().to_string();
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        _ if path.is_dir() => open_folder(path, wanted),
        "bin" => arrays::open_file(path),
        "npy" => Err(bad_input(format!(
            "{place}: give the folder that holds it and labels.npy, and choose the file with --shift"
        ))),
        "xlsx" | "xls" | "ods" | "numbers" => {
            Err(bad_input(format!("{place} is a workbook; save its sheet as CSV, and give that")))
        }
        ending if READABLE.contains(&ending) && path.exists() => Ok(open_photo(path)),
        _ => {
            let file = TextFile::open(path)?;
            match Corpus::task_of(path, &file.start).filter(|_| wanted.reading.text_column.is_none()) {
                Some(task) => Corpus::open_file(path, task),
                None => open_table(file.into_table(wanted.reading)?, &place, wanted.split),
            }
        }
    }
}

fn open_table(mut table: Table, place: &str, split: Option<&str>) -> Result<OpenData> {
    let split = split.or_else(|| table.splits().contains(DEFAULT_SPLIT).then_some(DEFAULT_SPLIT));
    let is_held_out = split == Some(TUNING_SPLIT) && !table.splits().contains(TUNING_SPLIT);
    let stored = if is_held_out { Some("train") } else { split };
    stored.map(|split| table.keep_split(split)).transpose().with_context(|| place.to_owned())?;
    if is_held_out {
        table.keep_last(TUNING_ROWS)?;
    }
    let content = Content::Texts { table: Box::new(table), place: place.to_owned() };
    Ok(OpenData { content, usual_model: "toxicity", split: split.map(str::to_owned), notes: Vec::new() })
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
                files if files.is_empty() => Err(error),
                files => Corpus::open(files, wanted),
            })
        })
}
