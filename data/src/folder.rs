//! Reads images lazily from class folders, either clean or in ImageNet-C's layout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use driftwise_protocol::{Input, Modality, Skipped};

use crate::labels::{LabelCounts, Legend, are_unnamed, canonical};
use crate::photo::{DEPTH_SAMPLE, brightest_of_16_bits};
use crate::stored::Stored;
use crate::text::unreadable;
use crate::{ClassNames, Dataset, Error, ImagePreprocessing, Label, LabelMap, OnBad, Result, Rows, Sheet};

/// A host's listing of an image folder, with a function that reads its files.
#[derive(Clone)]
pub struct PhotoFolder {
    pub root: PathBuf,
    /// The paths below the root, or below each severity's folder. A path's first folder is its class.
    pub files: Rc<[PathBuf]>,
    /// The severities of each corruption in ImageNet-C's layout. It is empty for other layouts.
    pub corruptions: BTreeMap<String, Vec<usize>>,
    pub read: ReadFile,
    /// Whether to ignore the folder names and leave the images unlabelled.
    pub is_unlabelled: bool,
    pub on_bad: OnBad,
}

/// Returns whether a path has the extension of a supported image format.
pub fn is_image_name(path: &Path) -> bool {
    let endings = ["jpg", "jpeg", "jfif", "png", "bmp", "gif", "tif", "tiff", "webp"];
    path.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

type ReadFile = fn(&Path) -> std::io::Result<Vec<u8>>;

impl PhotoFolder {
    pub fn new(root: PathBuf, files: Vec<PathBuf>, read: ReadFile) -> Self {
        let (files, corruptions) = (files.into(), BTreeMap::new());
        Self { root, files, corruptions, read, is_unlabelled: false, on_bad: OnBad::Stop }
    }

    /// Returns the class folders in sorted order.
    pub fn class_folders(&self) -> Vec<String> {
        self.files.iter().filter_map(|file| class_folder(file)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Returns the classes that a model trained on this folder would have.
    pub fn classes(&self, map: &LabelMap) -> Vec<String> {
        let folders = self.class_folders();
        if map.pairs.is_empty() {
            return folders;
        }
        let mapped = folders.iter().map(|folder| map.class_for(&canonical(folder)).unwrap_or(folder));
        let mapped: BTreeSet<&str> = mapped.filter(|class| *class != LabelMap::NO_CLASS).collect();
        mapped.into_iter().map(Into::into).collect()
    }

    /// Builds a dataset for a model's classes and preprocessing. Skipping bad files reads them all first.
    pub fn into_dataset(
        self,
        classes: &[String],
        preprocessing: ImagePreprocessing,
        map: &LabelMap,
    ) -> Result<Dataset> {
        let folder_of = |file: &PathBuf| class_folder(file).filter(|_| !self.is_unlabelled);
        let legend = legend(self.files.iter().filter_map(folder_of), classes, map).map_err(|error| {
            let root = self.root.display();
            Error::Data(format!("{root}: {error}. If the folders are no classes, give --label-column none"))
        })?;
        let label = |file| legend.class_of(&folder_of(file)?).ok()?.map(Label::of);
        let labels: Rc<[_]> = self.files.iter().map(label).collect();
        let unlabelled = self.files.iter().filter_map(folder_of).count().abs_diff(labels.len());
        let unscored = (unlabelled > 0)
            .then(|| format!("{unlabelled} images are in no class folder, so they are not scored."));

        let preprocessing = if self.corruptions.is_empty() {
            self.with_depth(preprocessing)?
        } else {
            preprocessing.for_cropped()
        };
        let mut clean =
            Photos { folder: self.clone(), kept: (0..labels.len()).collect(), labels, preprocessing };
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
                Dataset::of_stored(Stored { names, open }, (name, level), classes.to_vec())?
            }
        };
        let mut data = data.with_legend(&legend);
        data.notes.extend(unscored);
        data.without(skipped)
    }

    /// Infers the depth of 16-bit images from a sample, since one dark image says little about its camera.
    fn with_depth(&self, preprocessing: ImagePreprocessing) -> Result<ImagePreprocessing> {
        let sample = self.files.iter().step_by(self.files.len().div_ceil(DEPTH_SAMPLE).max(1));
        let brightest =
            sample.filter_map(|file| brightest_of_16_bits(&(self.read)(&self.root.join(file)).ok()?));
        preprocessing
            .for_brightest(brightest.max())
            .map_err(|error| Error::Data(format!("{}: {error}", self.root.display())))
    }
}

fn class_folder(file: &Path) -> Option<String> {
    Some(file.parent()?.iter().next()?.to_string_lossy().into_owned())
}

/// Matches each file's folder to a class. If the model's classes have no names and nothing else fits, the
/// folders are numbered in sorted order, as in torchvision's `ImageFolder`.
fn legend(folders: impl Iterator<Item = String>, classes: &[String], map: &LabelMap) -> Result<Legend> {
    let (mut counts, mut names) = (LabelCounts::default(), BTreeSet::new());
    for folder in folders {
        counts.add(&folder, 1, None, || format!("the folder `{folder}`"))?;
        names.insert(folder);
    }
    let read = |map| {
        let legend = Legend::new(&counts, &ClassNames::new(classes), map)?;
        names.iter().try_for_each(|name| legend.class_of(name).map(drop)).map_err(Error::Data)?;
        Ok(legend)
    };
    let may_be_ranks =
        are_unnamed(classes) && names.len() == classes.len() && map.pairs.is_empty() && !map.is_confirmed;
    let by_rank = LabelMap { is_sorted: true, ..LabelMap::default() };
    let (mut legend, note) = match read(map) {
        Err(_) if may_be_ranks => (
            read(&by_rank)?,
            "The model does not name its classes, so the folders were numbered in sorted order.",
        ),
        Ok(legend) if may_be_ranks && read(&by_rank)?.revises(&legend).is_some() => (
            legend,
            "The folders were taken in the order of their numbers. torchvision's ImageFolder sorts them as strings, \
             with 10 before 2; for a model that was trained so, give --label-map sorted.",
        ),
        plain => return plain,
    };
    legend.notes.push(note.into());
    Ok(legend)
}

#[derive(Clone)]
struct Photos {
    folder: PhotoFolder,
    labels: Rc<[Option<Label>]>,
    preprocessing: ImagePreprocessing,
    /// The indices of the files that are not known to be bad.
    kept: Rc<[usize]>,
}

impl Photos {
    fn photo(&self, file: usize) -> Result<Input, String> {
        let path = self.folder.root.join(&self.folder.files[file]);
        let at = |why: String| format!("{}: {why}", path.display());
        let bytes = (self.folder.read)(&path).map_err(|error| at(unreadable(error).to_string()))?;
        self.preprocessing.fit(&bytes).map(Input::Image).map_err(|error| at(error.to_string()))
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
    use crate::{imagenet_classes, names, numbered_classes};

    fn matched(folders: &[&str], classes: &[String], map: Option<&str>) -> Result<(Vec<usize>, String)> {
        let legend = legend(names(folders).into_iter(), classes, &LabelMap::parse(map)?)?;
        let class = |folder: &&str| legend.class_of(folder).unwrap().unwrap();
        Ok((folders.iter().map(class).collect(), legend.notes.concat()))
    }

    #[test]
    fn folders_are_matched_by_id_name_or_index_and_by_rank_only_as_a_last_resort() {
        let matched = |folders: &[&str], classes: &[String]| {
            matched(folders, classes, None).map(|found| found.0).map_err(|error| error.to_string())
        };
        assert_eq!(matched(&["Goldfish", "n15075141"], &imagenet_classes()), Ok(vec![1, 999]));
        assert_eq!(matched(&["1", "10", "2"], &numbered_classes(11)), Ok(vec![1, 10, 2]));
        assert_eq!(matched(&["cat", "dog"], &names(&["dog", "cat"])), Ok(vec![1, 0]));
        assert_eq!(matched(&["cat", "dog"], &numbered_classes(2)), Ok(vec![0, 1]));
        assert!(matched(&["cat", "dog"], &numbered_classes(3)).unwrap_err().contains("`cat`"));
        assert!(matched(&["cat", "puppy"], &names(&["dog", "cat"])).unwrap_err().contains("`puppy`"));
    }

    #[test]
    fn a_name_of_two_classes_is_refused_with_both() {
        let message = matched(&["crane"], &imagenet_classes(), None).unwrap_err().to_string();
        assert!(
            message.contains("134, crane (bird)") && message.contains("517, crane (machine)"),
            "{message}"
        );
        assert_eq!(matched(&["crane"], &imagenet_classes(), Some("crane=517")).unwrap().0, [517]);
    }

    #[test]
    fn numbered_folders_that_sort_otherwise_as_strings_name_both_readings() {
        let classes = numbered_classes(12);
        let folders: Vec<&str> = classes.iter().map(String::as_str).collect();
        let (by_number, note) = matched(&folders, &classes, None).unwrap();
        assert!(by_number.into_iter().eq(0..12) && note.contains("--label-map sorted"));
        assert_eq!(
            matched(&folders, &classes, Some("sorted")).unwrap().0,
            [0, 1, 4, 5, 6, 7, 8, 9, 10, 11, 2, 3]
        );
        assert_eq!(matched(&folders[..10], &classes[..10], None).unwrap().1, "");
    }
}
