//! Photographs in class folders, clean or in ImageNet-C's layout. Each is read when its turn comes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use driftwise_protocol::{Input, Modality, Skipped};

use crate::encoding::unreadable;
use crate::labels::ClassNames;
use crate::stored::Stored;
use crate::{
    Dataset, Error, Framing, IMAGENET_CLASSES, Label, OnBad, Result, Rows, Sheet, imagenet_ids,
    numbered_classes,
};

/// A host's listing of a folder, with its way to read the files.
#[derive(Clone)]
pub struct PhotoFolder {
    pub root: PathBuf,
    /// Relative to the root, or to each severity's folder. The first part of a nested path is its class.
    pub files: Rc<[PathBuf]>,
    /// For ImageNet-C's layout, each corruption's severities. Otherwise empty.
    pub corruptions: BTreeMap<String, Vec<usize>>,
    pub read: ReadFile,
    /// Whether its folders are no classes after all.
    pub is_unlabelled: bool,
    pub on_bad: OnBad,
}

type ReadFile = fn(&Path) -> std::io::Result<Vec<u8>>;

impl PhotoFolder {
    pub fn new(root: PathBuf, files: Vec<PathBuf>, read: ReadFile) -> Self {
        let (files, corruptions) = (files.into(), BTreeMap::new());
        Self { root, files, corruptions, read, is_unlabelled: false, on_bad: OnBad::Stop }
    }

    /// The class folders, in sorted order.
    pub fn class_folders(&self) -> Vec<String> {
        self.files.iter().filter_map(|file| class_folder(file)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// `classes` and `framing` are the model's. To skip the bad files, it first reads them all.
    pub fn into_dataset(self, classes: &[String], framing: Framing) -> Result<Dataset> {
        let folders = if self.is_unlabelled { Vec::new() } else { self.class_folders() };
        let (indices, note) = match_classes(&folders, classes).map_err(|why| {
            Error::Data(format!(
                "{}: the folder {why}. If the folders are no classes, give --label-column none",
                self.root.display()
            ))
        })?;
        let label =
            |file: &PathBuf| Some(Label::of(indices[folders.binary_search(&class_folder(file)?).ok()?]));
        let labels: Rc<[_]> = self.files.iter().map(label).collect();
        let unlabelled = labels.iter().filter(|label| label.is_none()).count();
        let unscored = (unlabelled > 0)
            .then(|| format!("{unlabelled} images are in no class folder, so they are not scored."));

        let framing = if self.corruptions.is_empty() { framing } else { framing.for_cropped() };
        let mut clean = Photos { folder: self.clone(), kept: (0..labels.len()).collect(), labels, framing };
        let mut skipped = Skipped::default();
        if self.on_bad == OnBad::Skip && self.corruptions.is_empty() {
            let is_good = |row: &usize| clean.photo(*row).map_err(|why| skipped.add(why)).is_ok();
            clean.kept = (0..self.files.len()).filter(is_good).collect();
        }
        let data = match self.corruptions.iter().find_map(|(name, levels)| Some((name, *levels.first()?))) {
            None => Dataset::of_rows(Rc::new(clean), Modality::Image, classes.to_vec()),
            Some((name, level)) => {
                let names = self.corruptions.keys().cloned().collect();
                let open = Box::new(move |name: &str, level| clean.corrupted(name, level));
                Stored { names, open }.into_dataset((name, level), classes.to_vec())?
            }
        };
        note.into_iter().chain(unscored.as_deref()).fold(data, Dataset::with_note).without(skipped)
    }
}

fn class_folder(file: &Path) -> Option<String> {
    Some(file.parent()?.iter().next()?.to_string_lossy().into_owned())
}

/// Each folder's class: by its name, index or WordNet id, or else by its rank, as torchvision has it.
fn match_classes(
    folders: &[String],
    classes: &[String],
) -> std::result::Result<(Vec<usize>, Option<&'static str>), String> {
    let (names, ids) = (ClassNames::new(classes), imagenet_ids());
    let class_of = |folder: &String| {
        let by_id = ids.binary_search(&folder.as_str()).ok().filter(|_| classes.len() == IMAGENET_CLASSES);
        names.class_of(folder).or_else(|why| by_id.ok_or(why))
    };
    match folders.iter().map(class_of).collect() {
        Ok(indices) => Ok((indices, None)),
        Err(_) if folders.len() == classes.len() && classes == numbered_classes(classes.len()) => Ok((
            (0..folders.len()).collect(),
            Some("The model does not name its classes, so the folders were numbered in sorted order."),
        )),
        Err(why) => Err(why),
    }
}

#[derive(Clone)]
struct Photos {
    folder: PhotoFolder,
    labels: Rc<[Option<Label>]>,
    framing: Framing,
    /// The places of the files that are not known to be bad.
    kept: Rc<[usize]>,
}

impl Photos {
    fn photo(&self, file: usize) -> std::result::Result<Input, String> {
        let path = self.folder.root.join(&self.folder.files[file]);
        let at = |why: String| format!("{}: {why}", path.display());
        let bytes = (self.folder.read)(&path).map_err(|error| at(unreadable(error)))?;
        self.framing.fit(&bytes).map(Input::Image).map_err(|error| at(error.to_string()))
    }

    fn corrupted(&self, name: &str, level: usize) -> Result<Rc<dyn Rows>> {
        let mut photos = self.clone();
        photos.folder.root.extend([name, &level.to_string()]);
        match self.folder.corruptions.get(name) {
            Some(levels) if !levels.contains(&level) => Err(Error::Data(format!(
                "{} is missing; the severities of {name} there are {levels:?}",
                photos.folder.root.display()
            ))),
            _ => Ok(Rc::new(photos)),
        }
    }
}

impl Rows for Photos {
    fn count(&self) -> usize {
        self.kept.len()
    }

    fn input(&self, row: usize) -> Result<Input> {
        let on_bad = if self.folder.corruptions.is_empty() { self.folder.on_bad } else { OnBad::Stop };
        self.photo(self.kept[row]).map_err(|why| on_bad.refusal(&why))
    }

    fn label(&self, row: usize) -> Option<Label> {
        self.labels[self.kept[row]].clone()
    }

    fn index(&self, row: usize) -> usize {
        self.kept[row]
    }

    fn sheet(&self) -> Option<Sheet> {
        Some(Sheet { columns: vec!["file".into(), "folder".into()], delimiter: b',', is_marked: false })
    }

    fn cells(&self, index: usize) -> Result<Vec<String>> {
        let file = &self.folder.files[index];
        Ok(vec![file.display().to_string(), class_folder(file).unwrap_or_default()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{imagenet_classes, names};

    #[test]
    fn folders_are_matched_by_id_name_or_index_and_by_rank_only_as_a_last_resort() {
        let matched = |folders: &[&str], classes: &[String]| {
            match_classes(&names(folders), classes).map(|found| found.0)
        };
        assert_eq!(matched(&["Goldfish", "n15075141"], &imagenet_classes()), Ok(vec![1, 999]));
        assert_eq!(matched(&["1", "10", "2"], &numbered_classes(11)), Ok(vec![1, 10, 2]));
        assert_eq!(matched(&["cat", "dog"], &names(&["dog", "cat"])), Ok(vec![1, 0]));
        assert_eq!(matched(&["cat", "dog"], &numbered_classes(2)), Ok(vec![0, 1]));
        assert!(matched(&["cat", "dog"], &numbered_classes(3)).unwrap_err().contains("`cat`"));
        assert!(matched(&["cat", "puppy"], &names(&["dog", "cat"])).unwrap_err().contains("`puppy`"));
    }
}
