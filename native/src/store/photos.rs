//! Opens the starter's photographs and their models.

use std::io::Read;

use anyhow::Result;
use driftwise_engine::Dataset;
use driftwise_engine::model::Checkpoint;

use crate::files;

/// Returns the photographs as the page gets them, still as JPEG files.
pub fn packed_photos() -> Result<Vec<u8>> {
    let (archive, mut photos, mut classes) =
        (files::expand(driftwise_photos::PHOTOS.to_vec())?, Vec::new(), Vec::new());
    for entry in tar::Archive::new(archive.as_slice()).entries()? {
        let (mut entry, mut file) = (entry?, Vec::new());
        classes.extend(entry.path()?.parent().map(|folder| folder.to_string_lossy().into_owned()));
        classes.dedup();
        entry.read_to_end(&mut file)?;
        photos.push((file, classes.len() - 1));
    }
    Ok(Dataset::pack_photos(photos, &classes)?)
}

/// A head's file may also replace the body's BatchNorm statistics.
pub(super) fn model(head: &[u8]) -> Result<Checkpoint> {
    let mut model = Checkpoint::from_safetensors(head)?;
    for (name, array) in Checkpoint::from_safetensors(driftwise_photos::BODY)?.tensors {
        model.tensors.entry(name).or_insert(array);
    }
    Ok(model)
}
