//! From a data set's name or path to its samples. A path's format is told from what is there.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_engine::data::{CifarKind, CorruptedFolder, Seekable, Table};
use driftwise_engine::{Dataset, unknown_name};
use driftwise_protocol::Modality;

use super::names::{DATA, DataOrigin};
use super::{Store, looks_like_path};
use crate::failure::bad_input;
use crate::files;

const FASHION_CLASSES: [&str; 10] =
    ["T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"];
const DEFAULT_SPLIT: &str = "test";

enum Content {
    Images {
        data: Dataset,
        usual_model: &'static str,
    },
    /// Its labels can't be read until a model names the classes.
    Texts {
        table: Table,
        place: String,
    },
}

pub struct OpenData {
    content: Content,
    /// The split that was used, if the data has splits.
    pub split: Option<String>,
    note: Option<&'static str>,
}

impl OpenData {
    pub fn usual_model(&self) -> &'static str {
        match self.content {
            Content::Images { usual_model, .. } => usual_model,
            Content::Texts { .. } => "toxicity",
        }
    }

    pub fn modality(&self) -> Modality {
        match self.content {
            Content::Images { .. } => Modality::Image,
            Content::Texts { .. } => Modality::Text,
        }
    }

    /// `classes` are the model's.
    pub fn into_dataset(self, classes: &[String]) -> Result<Dataset> {
        let data = match self.content {
            Content::Images { data, .. } => data,
            Content::Texts { table, place } => table.into_dataset(classes).context(place)?,
        };
        Ok(self.note.into_iter().fold(data, Dataset::with_note))
    }

    fn images(data: Dataset, usual_model: &'static str, split: Option<&str>) -> Self {
        Self { content: Content::Images { data, usual_model }, split: split.map(str::to_owned), note: None }
    }
}

pub fn open_data(store: &Store, word: &str, split: Option<&str>) -> Result<OpenData> {
    let data = match DATA.iter().find(|data| data.name == word).map(|data| &data.origin) {
        Some(DataOrigin::StarterImages) => {
            let images = files::expand(include_bytes!("../../starter/t10k-images-idx3-ubyte.gz").to_vec())?;
            let labels = files::expand(include_bytes!("../../starter/t10k-labels-idx1-ubyte.gz").to_vec())?;
            let data = Dataset::from_idx(&images, &labels, FASHION_CLASSES.map(str::to_owned).into())?;
            let note = Some("This is the starter: 2,000 Fashion-MNIST test images, not a paper's benchmark.");
            OpenData { note, ..OpenData::images(data, "starter-resnet", None) }
        }
        Some(DataOrigin::StarterComments) => {
            let note =
                Some("This is the starter: model-written, model-labelled comments, not a paper's benchmark.");
            OpenData { note, ..open_table(include_bytes!("../../starter/comments.csv"), word, split)? }
        }
        Some(DataOrigin::Published { entry, archive }) => {
            // CIFAR-C is often unpacked straight into a data folder.
            let beside = store.shared.as_ref().map(|shared| shared.join(entry)).filter(|path| path.exists());
            open_path(&beside.map_or_else(|| store.find(word, &[entry], archive), Ok)?, split)?
        }
        None if Path::new(word).exists() || looks_like_path(word) => open_path(Path::new(word), split)?,
        None => return Err(unknown_name("data name or path", word, DATA.iter().map(|data| data.name)).into()),
    };
    if split.is_some() && data.split.is_none() {
        return Err(bad_input(format!("`{word}` has no splits; leave out --split")));
    }
    Ok(data)
}

fn open_path(path: &Path, split: Option<&str>) -> Result<OpenData> {
    let place = path.display().to_string();
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if path.is_dir() {
        open_folder(path, split.unwrap_or(DEFAULT_SPLIT))
    } else if extension == "bin" {
        let bytes = files::read(path)?;
        let kind = CifarKind::of_length(bytes.len());
        let data =
            kind.parse(&bytes).and_then(|samples| Dataset::new(samples, kind.classes())).context(place)?;
        Ok(OpenData::images(data, cifar_model(kind), None))
    } else if extension == "npy" {
        Err(bad_input(format!(
            "{place}: give the folder that holds it and labels.npy, and choose the file with --shift"
        )))
    } else {
        open_table(&files::read_expanded(path)?, &place, split)
    }
}

fn open_table(bytes: &[u8], place: &str, split: Option<&str>) -> Result<OpenData> {
    let mut table = Table::parse(bytes).with_context(|| place.to_owned())?;
    let split = split.or_else(|| table.splits().contains(DEFAULT_SPLIT).then_some(DEFAULT_SPLIT));
    split.map(|split| table.keep_split(split)).transpose().with_context(|| place.to_owned())?;
    Ok(OpenData {
        content: Content::Texts { table, place: place.to_owned() },
        split: split.map(str::to_owned),
        note: None,
    })
}

fn open_folder(folder: &Path, split: &str) -> Result<OpenData> {
    let entries = fs::read_dir(folder)
        .map_err(|error| bad_input(format!("can't read {}: {error}", folder.display())))?;
    let mut names: Vec<String> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    let has =
        |start: &str, end: &str| names.iter().any(|name| name.starts_with(start) && name.ends_with(end));
    let inner = DATA.iter().find_map(|data| match data.origin {
        DataOrigin::Published { entry, .. } if has(entry, entry) => Some(entry),
        _ => None,
    });

    if has("", ".npy") {
        open_corrupted(folder, &names).with_context(|| folder.display().to_string())
    } else if has("test_batch", ".bin") || has("data_batch", ".bin") {
        let batches = names
            .iter()
            .map(String::as_str)
            .filter(|name| name.starts_with("data_batch") && name.ends_with(".bin"));
        let train: Vec<&str> = Some(batches.collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
            .unwrap_or(vec!["data_batch_1.bin"]);
        open_cifar(folder, CifarKind::Ten, &by_split(split, vec!["test_batch.bin"], train)?, split)
    } else if has("test.bin", "") || has("train.bin", "") {
        open_cifar(folder, CifarKind::Hundred, &[by_split(split, "test.bin", "train.bin")?], split)
    } else if has("t10k-images", "") || has("train-images", "") {
        open_idx(folder, &names, split)
    } else if let Some(inner) = inner {
        open_path(&folder.join(inner), Some(split))
    } else {
        Err(bad_input(format!(
            "{} holds no CIFAR, CIFAR-C or IDX files; for text, give the CSV or JSONL file itself",
            folder.display()
        )))
    }
}

fn by_split<T>(split: &str, test: T, train: T) -> Result<T> {
    match split {
        "test" => Ok(test),
        "train" => Ok(train),
        _ => Err(unknown_name("split", split, ["test", "train"]).into()),
    }
}

fn cifar_model(kind: CifarKind) -> &'static str {
    if kind == CifarKind::Ten { "cifar10-resnet20" } else { "cifar100-resnet56" }
}

/// The class names in a text file beside the data, one a line, if there is such a file.
fn listed_classes(file: &Path) -> Option<Vec<String>> {
    let text = fs::read_to_string(file).ok()?;
    Some(text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

fn open_cifar(folder: &Path, kind: CifarKind, names: &[&str], split: &str) -> Result<OpenData> {
    let mut samples = Vec::new();
    for path in names.iter().map(|name| folder.join(name)) {
        samples.extend(kind.parse(&files::read(&path)?).with_context(|| path.display().to_string())?);
    }
    let classes = listed_classes(&folder.join("fine_label_names.txt")).unwrap_or_else(|| kind.classes());
    let data = Dataset::new(samples, classes).with_context(|| folder.join(names[0]).display().to_string())?;
    Ok(OpenData::images(data, cifar_model(kind), Some(split)))
}

fn open_corrupted(folder: &Path, names: &[String]) -> Result<OpenData> {
    let stems = names.iter().filter_map(|name| name.strip_suffix(".npy")).map(str::to_owned).collect();
    let folder = folder.to_owned();
    let open = move |name: &str| {
        Ok(Box::new(BufReader::new(File::open(folder.join(format!("{name}.npy")))?)) as Box<dyn Seekable>)
    };
    let data = Dataset::from_corrupted_folder(CorruptedFolder::new(stems, Box::new(open))?)?;
    let kind = if data.classes().len() == 10 { CifarKind::Ten } else { CifarKind::Hundred };
    Ok(OpenData::images(data, cifar_model(kind), None))
}

/// IDX files do not name their classes. A folder named for Fashion-MNIST gets its names, and any other gets numbers.
fn open_idx(folder: &Path, names: &[String], split: &str) -> Result<OpenData> {
    let prefix = by_split(split, "t10k", "train")?;
    let read = |part: &str| {
        let start = format!("{prefix}-{part}");
        files::read_expanded(
            &folder.join(names.iter().find(|name| name.starts_with(&start)).unwrap_or(&start)),
        )
    };
    let (images, labels) = (read("images")?, read("labels")?);
    let classes = if folder.to_string_lossy().to_lowercase().contains("fashion") {
        FASHION_CLASSES.map(str::to_owned).into()
    } else {
        (0..=labels.iter().skip(8).copied().max().unwrap_or(0)).map(|class| class.to_string()).collect()
    };
    let data = Dataset::from_idx(&images, &labels, classes).with_context(|| folder.display().to_string())?;
    Ok(OpenData::images(data, "starter-resnet", Some(split)))
}
