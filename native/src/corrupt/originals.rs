//! The clean images, and the file names of their corrupted copies.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_data::shift::Shift;
use driftwise_data::{ImagePreprocessing, PhotoFolder, decode_image};
use driftwise_engine::Dataset;
use driftwise_protocol::{Image, Input};

use crate::failure::refuse;
use crate::files;
use crate::store::OpenData;

enum Source {
    /// Image files, with the side to resize them to and the bit depth of 16-bit ones.
    Photos(PhotoFolder, Option<usize>, Option<u8>),
    Packed(Dataset),
}

pub struct Originals {
    source: Source,
    /// The indices of the samples that are used.
    rows: Vec<usize>,
    seed: u64,
}

impl Originals {
    pub fn new(
        data: OpenData,
        side: Option<usize>,
        bits: Option<u8>,
        limit: Option<usize>,
        seed: u64,
    ) -> Result<Self> {
        let is_corrupted = data.is_corrupted();
        let (count, source) = match data.photos() {
            Some(folder) => (folder.files.len(), Source::Photos(folder.clone(), side, bits)),
            None if side.is_some() => refuse!("--side is for folders of images; leave it out"),
            None if data.is_table() => {
                refuse!(
                    "`corrupt` does not copy a table of images; `driftwise run --shift` corrupts them as it goes"
                );
            }
            None => {
                let data = data.into_dataset(&[], None)?;
                (data.count(), Source::Packed(data))
            }
        };
        if is_corrupted {
            refuse!("this data is corrupted already; give --data the clean images");
        }
        let used = limit.unwrap_or(count).min(count);
        Ok(Self { source, rows: (0..used).map(|place| place * count / used).collect(), seed })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn image(&self, place: usize) -> Result<Image> {
        match &self.source {
            Source::Photos(folder, side, bits) => {
                let path = folder.root.join(&folder.files[self.rows[place]]);
                let bytes = files::Limit::IMAGE.read(&path)?;
                let image = match side {
                    Some(side) => ImagePreprocessing::new(*side, 3).with_bits(*bits).fit(&bytes),
                    None => decode_image(&bytes, *bits),
                };
                image.with_context(|| path.display().to_string())
            }
            Source::Packed(data) => match data.sample(self.rows[place])?.input {
                Input::Image(image) => Ok(image),
                _ => anyhow::bail!("a text is among the images"),
            },
        }
    }

    /// Corrupts an image. Its random draws do not depend on which other images are corrupted with it.
    pub fn corrupt(&self, place: usize, image: &Image, shift: &Shift) -> Result<Image> {
        Ok(shift.corrupt(image, self.seed, self.rows[place])?)
    }

    /// Returns the labels. A folder's classes are numbered in sorted order, unless their names are numbers.
    pub fn labels(&self) -> Result<Vec<Option<usize>>> {
        match &self.source {
            Source::Packed(data) => {
                let label = |row: &usize| Ok(data.sample(*row)?.label.and_then(|label| label.class()));
                self.rows.iter().map(label).collect()
            }
            Source::Photos(folder, ..) => {
                let classes = folder.class_folders();
                let numbers: Option<Vec<usize>> = classes.iter().map(|class| class.parse().ok()).collect();
                let label = |row: &usize| {
                    let parent = folder.files[*row].parent()?;
                    let rank = classes.iter().position(|class| parent.starts_with(class))?;
                    Some(numbers.as_ref().map_or(rank, |numbers| numbers[rank]))
                };
                Ok(self.rows.iter().map(label).collect())
            }
        }
    }

    /// Returns a distinct relative path that ends in `.png` for each image.
    pub fn names(&self) -> Result<Vec<PathBuf>> {
        let plain: Vec<PathBuf> = match &self.source {
            Source::Photos(folder, ..) => self.rows.iter().map(|row| folder.files[*row].clone()).collect(),
            Source::Packed(data) => {
                let class = |label: Option<usize>| {
                    label.map_or(String::new(), |class| data.classes()[class].replace(['/', '\\', '.'], "_"))
                };
                let name = |(label, row)| Path::new(&class(label)).join(format!("{row:05}"));
                self.labels()?.into_iter().zip(&self.rows).map(name).collect()
            }
        };
        // Some file systems ignore letter case.
        let mut taken = HashSet::new();
        let unique = |name: PathBuf| {
            let mut tries = std::iter::once(name.with_extension("png"))
                .chain((2..).map(|copy| name.with_extension(format!("{copy}.png"))));
            tries.find(|name| taken.insert(name.to_string_lossy().to_lowercase())).unwrap_or_default()
        };
        Ok(plain.into_iter().map(unique).collect())
    }
}
