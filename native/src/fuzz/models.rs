//! The readers of weights, of the files beside them, and of snapshots.

use std::fs;

use driftwise_engine::model::Checkpoint;
use driftwise_engine::{Compute, Dataset, Model, Session};
use driftwise_protocol::Input;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::in_repository;
use crate::store::{Store, open_data, open_model};

/// A model that was accepted must predict, or refuse its input.
fn predicts(model: &Model) -> bool {
    let is_quick = model.image_preprocessing().is_none_or(|preprocessing| preprocessing.side <= 32);
    let blank = model.live_data(false).ok().filter(|_| is_quick);
    let input = blank.map_or(Input::Words(vec!["a".into()]), |data| data.sample(0).unwrap().input);
    pollster::block_on(model.logits(&[input])).is_ok()
}

pub(super) fn weights(bytes: &[u8]) -> bool {
    let model = Checkpoint::from_safetensors(bytes).and_then(|mut weights| {
        weights.merge_low_rank(|_| true)?;
        Model::image(weights, &Compute::cpu())
    });
    model.is_ok_and(|model| predicts(&model))
}

fn copy_of(fixture: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(in_repository("tests/fixtures").join(fixture)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

/// The bytes stand in for all of a folder's configurations at once.
pub(super) fn config(bytes: &[u8]) -> bool {
    thread_local!(static FOLDERS: [TempDir; 3] = ["encoders/bert-classification", "saved/timm-vit", "saved/vit"].map(copy_of));
    let has = |word: &str| bytes.windows(word.len()).any(|part| part == word.as_bytes());
    FOLDERS.with(|[bert, timm, vit]| {
        let image_model = if has("pretrained_cfg") { timm } else { vit };
        let folder = if has("bert") { bert } else { image_model };
        opens_with(folder, ["config.json", "preprocessor_config.json"], bytes)
    })
}

/// The bytes stand in for a tokenizer's settings and for its added tokens.
pub(super) fn tokenizer_config(bytes: &[u8]) -> bool {
    thread_local!(static FOLDER: TempDir = copy_of("encoders/bert-classification"));
    FOLDER.with(|folder| opens_with(folder, ["tokenizer_config.json", "added_tokens.json"], bytes))
}

/// Writes the bytes to each of these files, and returns whether the folder's model then predicts.
fn opens_with(folder: &TempDir, names: [&str; 2], bytes: &[u8]) -> bool {
    for name in names {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let parts = open_model(&Store::from_environment().unwrap(), folder.path().to_str().unwrap());
    parts.is_ok_and(|parts| parts.load(&Compute::cpu()).is_ok_and(|model| predicts(&model)))
}

/// Resumes a snapshot after correcting its checksum, since no change would get past that otherwise.
pub(super) fn snapshot(bytes: &[u8]) -> bool {
    fn source() -> anyhow::Result<(Model, Dataset)> {
        let weights = fs::read(in_repository("tests/fixtures/tiny-resnet.safetensors"))?;
        let data = open_data(&Store::from_environment()?, "starter-images", None)?.into_dataset(&[], None)?;
        Ok((Model::resnet_from_safetensors(&weights, &Compute::cpu())?, data))
    }
    thread_local!(static SOURCE: (Model, Dataset) = source().unwrap());
    let body = &bytes[..bytes.len().saturating_sub(32)];
    let (sealed, (model, data)) = ([body, &Sha256::digest(body)].concat(), SOURCE.with(Clone::clone));
    Session::resume(model, data, &sealed).is_ok()
}
