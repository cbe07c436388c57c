//! What a publisher says of an image model, put into the card that the engine reads.

use anyhow::{Context, Result};
use driftwise_engine::data::{CifarKind, imagenet_classes};
use driftwise_engine::model::{Checkpoint, ImageCard};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::models::ModelFolder;
use crate::failure::bad_input;

/// Other timm models have the same tensors as these but compute something else, such as `resnetaa50`.
const TIMM_ARCHITECTURES: [&str; 13] = [
    "resnet18",
    "resnet26",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "wide_resnet50_2",
    "wide_resnet101_2",
    "resnext50_32x4d",
    "resnext101_32x4d",
    "resnext101_32x8d",
    "resnext101_32x16d",
    "resnext101_64x4d",
];

/// The publisher of a named model is known, so its classes and normalisation are no guess.
pub fn with_named_card(checkpoint: Checkpoint, name: &str) -> Result<Checkpoint> {
    with_card(checkpoint, name, |card| {
        if name.starts_with("cifar10-") {
            card.classes = CifarKind::Ten.classes();
        }
        Ok(())
    })
}

pub(super) fn open_timm(folder: &ModelFolder, config: &Value) -> Result<Checkpoint> {
    let architecture = config["architecture"].as_str().unwrap_or_default();
    if !TIMM_ARCHITECTURES.contains(&architecture)
        || config["global_pool"].as_str().is_some_and(|pool| pool != "avg")
    {
        return Err(bad_input(format!(
            "{}: timm's `{architecture}` is not supported; these are, with average pooling: {}",
            folder.word,
            TIMM_ARCHITECTURES.join(", ")
        )));
    }
    let input = &config["pretrained_cfg"];
    with_card(folder.weights()?, folder.word, |card| {
        take(&mut card.classes, &config["label_names"])?;
        take(&mut card.side, &input["input_size"][1])?;
        take(&mut card.mean, &input["mean"])?;
        take(&mut card.deviation, &input["std"])
    })
}

pub(super) fn open_transformers(folder: &ModelFolder, config: &Value) -> Result<Checkpoint> {
    let usual = [
        ("downsample_in_first_stage", Value::from(false)),
        ("downsample_in_bottleneck", false.into()),
        ("hidden_act", "relu".into()),
    ];
    if let Some((key, value)) =
        usual.iter().find(|(key, value)| config.get(key).is_some_and(|found| found != value))
    {
        return Err(bad_input(format!(
            "{}: config.json has {key} {}; only {value} is supported",
            folder.word, config[key]
        )));
    }
    let input = folder.json("preprocessor_config.json")?;
    let labels: Vec<String> =
        (0..).map_while(|class| config["id2label"][format!("{class}")].as_str().map(str::to_owned)).collect();
    let says_nothing = labels.first().is_none_or(|first| first == "LABEL_0");
    // ImageNet's are long lists of synonyms there.
    let is_imagenet = labels.len() == imagenet_classes().len() && labels[0].starts_with("tench");
    with_card(folder.weights()?, folder.word, |card| {
        if !says_nothing && !is_imagenet {
            card.classes = labels;
        }
        let size = &input["size"];
        take(&mut card.side, size.get("shortest_edge").or(size.get("height")).unwrap_or(size))?;
        take(&mut card.mean, &input["image_mean"])?;
        take(&mut card.deviation, &input["image_std"])?;
        if input["do_normalize"] == false {
            card.mean.fill(0.0);
            card.deviation.fill(1.0);
        }
        Ok(())
    })
}

fn with_card(
    mut checkpoint: Checkpoint,
    name: &str,
    change: impl FnOnce(&mut ImageCard) -> Result<()>,
) -> Result<Checkpoint> {
    let (mut card, _) = ImageCard::by_convention(&mut checkpoint).with_context(|| name.to_owned())?;
    change(&mut card).with_context(|| name.to_owned())?;
    checkpoint.set_card(&card);
    Ok(checkpoint)
}

/// Leaves the field as it is where the publisher gives no such value.
fn take<T: DeserializeOwned>(field: &mut T, value: &Value) -> Result<()> {
    if !value.is_null() {
        let misread = |error| {
            bad_input(format!("its configuration has {value}, which can't be used ({error}); correct it"))
        };
        *field = T::deserialize(value).map_err(misread)?;
    }
    Ok(())
}
