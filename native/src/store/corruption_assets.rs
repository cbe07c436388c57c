//! Loads the corruption assets, which are published files that some shifts need.

use std::path::PathBuf;

use anyhow::{Context, Result};
use driftwise_data::decode_image;
use driftwise_data::shift::{CorruptionAsset, CorruptionAssets, Frost, Misspellings};
use driftwise_protocol::Modality;
use sha2::{Digest, Sha256};

use super::Store;
use super::download::Published;
use super::names::{FROST, SPELLING};
use crate::files::{self, Limit};

/// Each published asset, with its files and the name that `fetch` takes, which also names its folder.
pub(super) const PUBLISHED: [(CorruptionAsset, &str, &[Published]); 2] =
    [(CorruptionAsset::Frost, "frost", FROST), (CorruptionAsset::Misspellings, "spelling", &[SPELLING])];

impl Store {
    /// Loads the assets that these shifts need, if present. Round trips are added once the texts are known.
    pub fn corruption_assets(&self, shifts: &[String], modality: Modality) -> Result<CorruptionAssets> {
        let mut assets = CorruptionAssets::default();
        if CorruptionAsset::Frost.is_needed(shifts, modality) {
            assets.frost = self.frost()?;
        }
        if CorruptionAsset::Misspellings.is_needed(shifts, modality)
            && let Some(list) = self.misspellings()?
        {
            assets.misspellings = Misspellings::new(&list);
        }
        Ok(assets)
    }

    /// Returns the SHA-256 of the published files that these shifts need, or `None` if none is present.
    pub fn corruption_assets_checksum(
        &self,
        shifts: &[String],
        modality: Modality,
    ) -> Result<Option<String>> {
        let needed = PUBLISHED.iter().filter(|(asset, ..)| asset.is_needed(shifts, modality));
        let paths: Vec<PathBuf> = needed
            .flat_map(|(_, name, files)| files.iter().filter_map(|file| self.look(name, &[file.file])))
            .collect();
        let bytes = paths.iter().map(|path| files::read(path)).collect::<Result<Vec<_>>>()?;
        Ok((!paths.is_empty()).then(|| format!("{:x}", Sha256::digest(bytes.concat()))))
    }

    /// Reads nlpaug's list of misspellings, if it has been fetched.
    pub fn misspellings(&self) -> Result<Option<String>> {
        let read = |path: PathBuf| Limit::DATA.read_text(&path);
        self.look("spelling", &[SPELLING.file]).map(read).transpose()
    }

    /// Loads the frost photographs if all five are present. With none, a generated texture is used.
    fn frost(&self) -> Result<Frost> {
        let paths: Option<Vec<PathBuf>> =
            FROST.iter().map(|photo| self.look("frost", &[photo.file])).collect();
        let decode = |path: &PathBuf| {
            decode_image(&files::read(path)?, None).with_context(|| path.display().to_string())
        };
        Ok(Frost::new(&paths.iter().flatten().map(decode).collect::<Result<Vec<_>>>()?))
    }
}
