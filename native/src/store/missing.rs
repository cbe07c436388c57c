//! Works out what would have to be downloaded, without using the network.

use std::path::Path;

use anyhow::Result;
use driftwise_engine::model::{Checkpoint, adapter_base};
use driftwise_protocol::Modality;

use super::download::Published;
use super::hub::Repository;
use super::model_folder::WEIGHTS;
use super::models::names_a_file;
use super::names::{DATA, DataOrigin, MODELS, ModelOrigin, TO_ENGLISH, TO_GERMAN, origin_of};
use super::{Store, Wanted, corruption_assets, natural};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Download {
    /// The name that `fetch` takes.
    pub name: String,
    pub from: String,
}

impl Store {
    /// Returns the download that the data needs. If a run can't download it, the error says how to get it.
    pub fn missing_data(&self, word: &str, wanted: Wanted) -> Result<Option<Download>> {
        let Some(origin) = origin_of(word, DATA) else { return Ok(None) };
        Ok(match origin {
            DataOrigin::StarterImages | DataOrigin::StarterComments | DataOrigin::StarterPhotos => None,
            DataOrigin::ImageNetC => self.find_imagenet_c().map(|_| None)?,
            DataOrigin::UserSupplied(place) => self.find_supplied(place).map(|_| None)?,
            DataOrigin::Natural(shift) if self.look(shift.folder, &[natural::TABLE]).is_some() => None,
            DataOrigin::Natural(shift) => self.first_missing(word, shift.folder, [&shift.published]),
            DataOrigin::Archive(archive) if self.look("", archive.entries()).is_some() => None,
            DataOrigin::Archive(archive) => self.first_missing(word, word, [archive]),
            DataOrigin::Tables(tables) => {
                let is_wanted = |(split, _): &&(&str, _)| *split == wanted.split.unwrap_or(tables[0].0);
                self.first_missing(word, word, tables.iter().filter(is_wanted).map(|(_, table)| table))
            }
            DataOrigin::Short { of, .. } => self.missing_data(of, wanted)?,
            DataOrigin::Corpus { folder, published, .. } => {
                let files = self.corpus_files(folder);
                let has = |part| files.iter().any(|file| file.is_of(wanted.split, part));
                if files.is_empty() && published.is_empty() {
                    return Err(self.no_corpus(folder));
                }
                let is_here = has(None) && wanted.domains.iter().all(|part| has(Some(part)));
                self.first_missing(word, folder, *published).filter(|_| !is_here)
            }
        })
    }

    /// Returns the download of the model's weights if they are missing, or of a built-in adapter's base.
    pub fn missing_model(&self, word: &str) -> Option<Download> {
        match origin_of(word, MODELS) {
            Some(ModelOrigin::BuiltIn(bytes)) => {
                let base = adapter_base(&Checkpoint::from_safetensors(bytes).ok()?)?;
                Some(Download { name: word.into(), ..self.missing_model(&base)? })
            }
            Some(ModelOrigin::PhotoHead(_)) => None,
            Some(ModelOrigin::Published(published)) => {
                let folder = format!("models/{word}");
                self.first_missing(word, &folder, [published])
                    .filter(|_| self.look(&folder, &[WEIGHTS]).is_none())
            }
            None if Path::new(word).exists() || names_a_file(Path::new(word)) => None,
            None => {
                let repository = Repository::new(word)?;
                let is_here =
                    [WEIGHTS, "pytorch_model.bin"].iter().any(|name| repository.cached(name).is_some());
                (!is_here)
                    .then(|| Download { name: word.into(), from: format!("the Hugging Face hub's {word}") })
            }
        }
    }

    /// Returns the missing published files that these shifts would use in place of their stand-ins.
    pub fn missing_corruption_assets(&self, shifts: &[String], modality: Modality) -> Vec<Download> {
        let needed =
            corruption_assets::PUBLISHED.iter().filter(|(asset, ..)| asset.is_needed(shifts, modality));
        needed.filter_map(|(_, name, files)| self.first_missing(name, name, *files)).collect()
    }

    /// Returns the missing models that `back_translation` needs for any text that is not cached.
    pub fn missing_translators(&self) -> Vec<Download> {
        let missing = [TO_GERMAN, TO_ENGLISH].into_iter().filter_map(|id| self.missing_model(id));
        missing.map(|download| Download { name: "back_translation".into(), ..download }).collect()
    }

    fn first_missing<'a>(
        &self,
        name: &str,
        folder: &str,
        published: impl IntoIterator<Item = &'a Published>,
    ) -> Option<Download> {
        let missing = published.into_iter().find(|part| self.look(folder, part.entries()).is_none())?;
        Some(Download { name: name.into(), from: missing.url.into() })
    }
}
