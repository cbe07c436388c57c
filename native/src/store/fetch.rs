//! Downloads named data, models and corruption assets ahead of their use.

use std::path::PathBuf;

use anyhow::Result;
use driftwise_engine::unknown_name;

use super::Store;
use super::hub::Repository;
use super::model_folder::ModelFolder;
use super::names::{
    DATA, DataOrigin, FROST, IMAGENET_C, MODELS, ModelOrigin, SPELLING, TO_ENGLISH, built_in_names, origin_of,
};

/// Downloads `name` if it is missing and returns its path, or `None` if it is built in.
pub fn fetch(store: &Store, name: &str) -> Result<Option<PathBuf>> {
    let all_of = |parts: &[_]| {
        let paths = parts.iter().map(|part| store.find(name, part)).collect::<Result<Vec<_>>>()?;
        Ok(paths[0].parent().map(Into::into))
    };
    if let Some(origin) = origin_of(name, DATA) {
        match origin {
            DataOrigin::Archive(archive) => store.find_archive(name, archive).map(Some),
            DataOrigin::ImageNetC => store
                .imagenet_c()
                .filter(|path| !path.starts_with(&store.cache))
                .map_or_else(|| all_of(IMAGENET_C), |path| Ok(Some(path))),
            DataOrigin::UserSupplied(place) => store.find_supplied(place).map(Some),
            DataOrigin::Natural(shift) => store.find_natural(shift).map(Some),
            DataOrigin::Tables(tables) => all_of(&tables.iter().map(|(_, table)| *table).collect::<Vec<_>>()),
            DataOrigin::Short { of, .. } => fetch(store, of),
            DataOrigin::Corpus { folder, published, fallback } => {
                store.fetch_corpus(folder, [published, fallback]).map(Some)
            }
            DataOrigin::StarterImages | DataOrigin::StarterComments | DataOrigin::StarterPhotos => Ok(None),
        }
    } else if let Some(origin) = origin_of(name, MODELS) {
        match origin {
            ModelOrigin::Published(published) => store.find_model(name, published).map(Some),
            ModelOrigin::PhotoHead(_) => Ok(None),
            // An adapter's base comes from the hub.
            ModelOrigin::BuiltIn(_) => super::open_model(store, name).map(|_| None),
        }
    } else if name == "frost" {
        all_of(FROST)
    } else if name == "spelling" {
        store.find(name, &SPELLING).map(Some)
    } else if name == "back_translation" {
        super::round_trips::open_translators(&driftwise_engine::Compute::cpu())?;
        Ok(Some(ModelFolder::new(TO_ENGLISH).require("model.safetensors")?))
    } else if Repository::new(name).is_some() {
        super::open_model(store, name)?;
        Ok(ModelFolder::new(name).require("config.json")?.parent().map(Into::into))
    } else {
        let names = built_in_names().chain(["frost", "spelling", "back_translation"]);
        Err(unknown_name("name or hub id", name, names).into())
    }
}
