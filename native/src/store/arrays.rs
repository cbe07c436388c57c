//! Opens images that are packed in arrays: CIFAR's binary files, CIFAR-C's `.npy` files, and IDX.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_data::{CifarKind, CorruptedFolder, Seekable};
use driftwise_engine::{Dataset, unknown_name};

use super::opened::{OpenData, TUNING_SPLIT};
use crate::files::{self, Limit};

/// The split of CIFAR's test images without their last fifth, which is kept for tuning.
const REPORTING_SPLIT: &str = "report";

pub(super) const FASHION_CLASSES: [&str; 10] =
    ["T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"];

pub(super) fn open_file(path: &Path) -> Result<OpenData> {
    let bytes = Limit::DATA.read(path)?;
    let kind = CifarKind::of_length(bytes.len());
    let data = kind.parse(&bytes).and_then(|samples| Dataset::new(samples, kind.classes()));
    Ok(OpenData::images(data.with_context(|| path.display().to_string())?, cifar_model(kind), None))
}

/// Opens the arrays among the folder's file `names`, or returns `None` if there are none.
pub(super) fn open_folder(folder: &Path, names: &[String], split: &str) -> Option<Result<OpenData>> {
    let matching = |start: &str, end: &str| -> Vec<&str> {
        let is_match = |name: &&str| name.starts_with(start) && name.ends_with(end);
        names.iter().map(String::as_str).filter(is_match).collect()
    };
    let has = |start, end| !matching(start, end).is_empty();
    let cifar = |kind, test, train| match split {
        "train" => open_cifar(folder, kind, train, split),
        "test" | REPORTING_SPLIT | TUNING_SPLIT => open_cifar(folder, kind, vec![test], split),
        _ => Err(unknown_name("split", split, ["test", "train", TUNING_SPLIT, REPORTING_SPLIT]).into()),
    };
    Some(if has("", ".npy") {
        open_corrupted(folder, names).with_context(|| folder.display().to_string())
    } else if has("data_batch", ".bin") {
        cifar(CifarKind::Ten, "test_batch.bin", matching("data_batch", ".bin"))
    } else if has("test_batch", ".bin") {
        cifar(CifarKind::Ten, "test_batch.bin", vec!["data_batch_1.bin"])
    } else if has("test.bin", "") || has("train.bin", "") {
        cifar(CifarKind::Hundred, "test.bin", vec!["train.bin"])
    } else if has("t10k-images", "") || has("train-images", "") {
        open_idx(folder, names, split)
    } else {
        return None;
    })
}

fn cifar_model(kind: CifarKind) -> &'static str {
    if kind == CifarKind::Ten { "cifar10-resnet20" } else { "cifar100-resnet56" }
}

/// Reads the class names, one a line, from a text file beside the data, if there is one.
fn listed_classes(file: &Path) -> Option<Vec<String>> {
    let text = Limit::MODEL_TEXT.read_text(file).ok()?;
    Some(text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

fn open_cifar(folder: &Path, kind: CifarKind, names: Vec<&str>, split: &str) -> Result<OpenData> {
    let mut samples = Vec::new();
    for path in names.iter().map(|name| folder.join(name)) {
        samples.extend(kind.parse(&Limit::DATA.read(&path)?).with_context(|| path.display().to_string())?);
    }
    let tuning_from = samples.len() - samples.len() / 5;
    match split {
        TUNING_SPLIT => drop(samples.drain(..tuning_from)),
        REPORTING_SPLIT => samples.truncate(tuning_from),
        _ => {}
    }
    let classes = listed_classes(&folder.join("fine_label_names.txt")).unwrap_or_else(|| kind.classes());
    let data = Dataset::new(samples, classes).with_context(|| folder.join(names[0]).display().to_string())?;
    Ok(OpenData::images(data, cifar_model(kind), Some(split)))
}

fn open_corrupted(folder: &Path, names: &[String]) -> Result<OpenData> {
    let stems = names.iter().filter_map(|name| name.strip_suffix(".npy")).map(str::to_owned).collect();
    names.iter().filter(|name| name.ends_with(".npy")).for_each(|name| files::note_input(&folder.join(name)));
    let folder = folder.to_owned();
    let open = move |name: &str| {
        Ok(Box::new(BufReader::new(File::open(folder.join(format!("{name}.npy")))?)) as Box<dyn Seekable>)
    };
    let data = Dataset::from_corrupted_folder(CorruptedFolder::new(stems, Box::new(open))?)?;
    let kind = if data.classes().len() == 10 { CifarKind::Ten } else { CifarKind::Hundred };
    Ok(OpenData::images(data, cifar_model(kind), None))
}

/// IDX files have no class names, so classes are numbered unless the folder is named for Fashion-MNIST.
fn open_idx(folder: &Path, names: &[String], split: &str) -> Result<OpenData> {
    let prefix = match split {
        "test" => "t10k",
        "train" => "train",
        _ => return Err(unknown_name("split", split, ["test", "train"]).into()),
    };
    let read = |part: &str| {
        let start = format!("{prefix}-{part}");
        let name = names.iter().find(|name| name.starts_with(&start)).unwrap_or(&start);
        files::read_expanded(&folder.join(name))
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
