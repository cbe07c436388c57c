//! Locates each kind of named data, and words the error when it is missing.

use std::path::PathBuf;

use anyhow::Result;

use super::Store;
use super::corpus::CorpusFile;
use super::download::Published;
use super::names::IMAGENET_C;
use crate::failure::{bad_input, tell};

impl Store {
    pub(super) fn find_archive(&self, name: &str, archive: &Published) -> Result<PathBuf> {
        // CIFAR-C is often unpacked straight into a data folder.
        self.look("", archive.entries()).map_or_else(|| self.find(name, archive), Ok)
    }

    /// Downloads the missing files of a corpus, and returns its folder.
    pub(super) fn fetch_corpus(
        &self,
        folder: &str,
        [published, fallback]: [&[Published]; 2],
    ) -> Result<PathBuf> {
        let fetch = |parts: &[Published]| parts.iter().try_for_each(|part| self.find(folder, part).map(drop));
        match fetch(published) {
            Err(error) if !fallback.is_empty() => {
                tell(&format!(
                    "warning: {error:#}. Trying a second source, which has only some of the files."
                ));
                fetch(fallback)?;
            }
            outcome => outcome?,
        }
        self.look("", &[folder]).ok_or_else(|| self.no_corpus(folder))
    }

    pub(super) fn no_corpus(&self, folder: &str) -> anyhow::Error {
        self.no_address(folder, &format!("put its files in one of them, named as in {folder}/test-de.tsv"))
    }

    fn no_address(&self, name: &str, fix: &str) -> anyhow::Error {
        let places = self.places();
        bad_input(format!("`{name}` is in neither {places}, and has no address to download it from; {fix}"))
    }

    pub(super) fn corpus_files(&self, folder: &str) -> Vec<CorpusFile> {
        CorpusFile::all_in(self.roots().map(|root| root.join(folder)))
    }

    pub(super) fn find_supplied(&self, place: &str) -> Result<PathBuf> {
        let fix = "put it in one of them, with a folder of photographs for each WordNet id";
        self.look("", &[place]).ok_or_else(|| self.no_address(place, fix))
    }

    pub(super) fn find_imagenet_c(&self) -> Result<PathBuf> {
        let fix = "`driftwise fetch imagenet-c` downloads it (about 50 GB)";
        self.imagenet_c()
            .ok_or_else(|| bad_input(format!("imagenet-c is in neither {}; {fix}", self.places())))
    }

    /// Returns the folder that holds any of ImageNet-C's corruptions.
    pub(super) fn imagenet_c(&self) -> Option<PathBuf> {
        let corruptions: Vec<&str> = IMAGENET_C.iter().flat_map(Published::entries).copied().collect();
        let folders = ["imagenet-c", "imagenet-c/ImageNet-C", "ImageNet-C"];
        folders.iter().find_map(|folder| self.look(folder, &corruptions))?.parent().map(Into::into)
    }
}
