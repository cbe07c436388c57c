//! Converts the configuration of a timm or `transformers` image model to the card that the engine reads.

use anyhow::{Context, Result};
use driftwise_data::{CifarKind, IMAGENET_CLASSES, Resizing, imagenet_classes};
use driftwise_engine::model::{Attention, Checkpoint, ImageCard};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::model_folder::ModelFolder;
use crate::failure::{bad_input, refuse};

/// The supported ResNets. Others, such as `resnetaa50`, have the same tensors but compute something else.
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

/// The allowed `model_args`: those that the tensors' shapes show, or that only training reads.
const TIMM_ARGUMENTS: [&str; 11] = [
    "global_pool",
    "num_classes",
    "in_chans",
    "layers",
    "depth",
    "embed_dim",
    "num_heads",
    "img_size",
    "patch_size",
    "drop_rate",
    "drop_path_rate",
];
pub(super) const PROCESSOR: &str = "preprocessor_config.json";
const PROBLEM: &str = "problem_type";
const SINGLE_LABEL: &str = "single_label_classification";

/// Adds the card of a named model, whose classes and normalisation are known from its publisher.
pub fn with_named_card(checkpoint: Checkpoint, name: &str) -> Result<Checkpoint> {
    with_card(checkpoint, name, None, |card| {
        if name.starts_with("cifar10-") {
            card.classes = CifarKind::Ten.classes();
        }
        Ok(())
    })
}

/// Returns the head count of a plain timm ViT, such as `vit_base_patch16_224`, or of an undistilled DeiT.
fn timm_heads(architecture: &str) -> Option<usize> {
    let ["vit" | "deit", size, "patch8" | "patch16" | "patch32", "224" | "384"] =
        architecture.split('_').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let heads = [("tiny", 3), ("small", 6), ("base", 12), ("large", 16)];
    heads.into_iter().find_map(|(own, heads)| (own == size).then_some(heads))
}

pub(super) fn open_timm(folder: &ModelFolder, config: &Value) -> Result<Checkpoint> {
    let (word, architecture) = (folder.word, config["architecture"].as_str().unwrap_or_default());
    let (heads, input, arguments) =
        (timm_heads(architecture), &config["pretrained_cfg"], &config["model_args"]);
    if heads.is_none() && !TIMM_ARCHITECTURES.contains(&architecture) {
        refuse!(
            "{word}: timm's `{architecture}` is not supported; these are: {}, and the plain ViTs and DeiTs from \
             tiny to large, such as vit_base_patch16_224",
            TIMM_ARCHITECTURES.join(", ")
        );
    }
    let pooling = if heads.is_some() { "token" } else { "avg" };
    expect(word, config, [("global_pool", pooling.into()), (PROBLEM, SINGLE_LABEL.into())])?;
    expect(word, arguments, [("global_pool", pooling.into())])?;
    expect(word, input, [("crop_mode", "center".into())])?;
    let mut changed = arguments.as_object().into_iter().flat_map(|arguments| arguments.keys());
    if let Some(key) = changed.find(|key| !TIMM_ARGUMENTS.contains(&key.as_str())) {
        refuse!(
            "{word}: config.json has `{key}` in model_args; only {} are supported",
            TIMM_ARGUMENTS.join(", ")
        );
    }
    let lack = input["mean"].is_null().then_some("config.json has no pretrained_cfg with a mean");
    with_card(folder.weights()?, word, lack, |card| {
        if config["id2label"].is_object() {
            card.classes = named_classes(config, card.classes.len());
        }
        take(&mut card.classes, &config["label_names"])?;
        take(&mut card.side, &input["input_size"][1])?;
        take(&mut card.side, arguments["img_size"].get(0).unwrap_or(&arguments["img_size"]))?;
        take(&mut card.mean, &input["mean"])?;
        take(&mut card.deviation, &input["std"])?;
        card.resizing = input["crop_pct"].as_f64().map(|share| Resizing {
            short_side: ((card.side as f64 / share) as usize).max(card.side),
            squashes: false,
            is_cubic: input["interpolation"] == "bicubic",
        });
        card.attention = heads.map(|heads| Attention { heads, epsilon: 1e-6 });
        let Some(attention) = &mut card.attention else { return Ok(()) };
        take(&mut attention.heads, &arguments["num_heads"])
    })
}

/// Refuses a configuration that has any of these keys with another value.
fn expect<const N: usize>(word: &str, config: &Value, usual: [(&str, Value); N]) -> Result<()> {
    for (key, value) in usual {
        if !config[key].is_null() && config[key] != value {
            refuse!("{word}: config.json has {key} {}; only {value} is supported", config[key]);
        }
    }
    Ok(())
}

/// Refuses an unsupported `transformers` configuration, before the weights are fetched.
pub(super) fn check_transformers(word: &str, config: &Value) -> Result<()> {
    let is_vit = config["model_type"] == "vit";
    let class = if is_vit { "ViTForImageClassification" } else { "ResNetForImageClassification" };
    let usual = [
        ("architectures", [class].as_slice().into()),
        (PROBLEM, SINGLE_LABEL.into()),
        ("downsample_in_first_stage", false.into()),
        ("downsample_in_bottleneck", false.into()),
        ("qkv_bias", true.into()),
        ("hidden_act", if is_vit { "gelu" } else { "relu" }.into()),
    ];
    expect(word, config, usual)
}

/// Returns the class names in `id2label` if there are `count` of them, and otherwise the indices.
pub(super) fn named_classes(config: &Value, count: usize) -> Vec<String> {
    let names: Vec<&str> = (0..).map_while(|class| config["id2label"][format!("{class}")].as_str()).collect();
    match names.first() {
        // `id2label` names ImageNet's classes by long lists of synonyms.
        Some(first) if first.starts_with("tench") && count == IMAGENET_CLASSES => imagenet_classes(),
        Some(first) if names.len() == count && *first != "LABEL_0" => {
            names.into_iter().map(str::to_owned).collect()
        }
        _ => (0..count).map(|class| class.to_string()).collect(),
    }
}

pub(super) fn open_transformers(
    folder: &ModelFolder,
    config: &Value,
    weights: Checkpoint,
) -> Result<Checkpoint> {
    let (input, is_vit) = (folder.json(PROCESSOR)?, config["model_type"] == "vit");
    let lack = input.is_null().then_some("folder has no preprocessor_config.json");
    with_card(weights, folder.word, lack, |card| {
        if card.classes.len() != IMAGENET_CLASSES
            || config["id2label"]["0"].as_str().is_some_and(|first| first != "LABEL_0")
        {
            card.classes = named_classes(config, card.classes.len());
        }
        let size = &input["size"];
        take(&mut card.side, &config["image_size"])?;
        take(&mut card.side, size.get("shortest_edge").or(size.get("height")).unwrap_or(size))?;
        take(&mut card.mean, &input["image_mean"])?;
        take(&mut card.deviation, &input["image_std"])?;
        if input["do_normalize"] == false {
            card.mean.fill(0.0);
            card.deviation.fill(1.0);
        }
        // The card is for pixels from 0 to 1.
        let factor = if input["do_rescale"] == false { Some(1.0) } else { input["rescale_factor"].as_f64() };
        let white = factor.map_or(1.0, |factor| (255.0 * factor) as f32);
        card.mean.iter_mut().chain(&mut card.deviation).for_each(|value| *value /= white);
        card.resizing = (is_vit || input.is_object()).then(|| resizing(&input, card.side, is_vit));
        if input["do_center_crop"] == true {
            let crop = &input["crop_size"];
            take(&mut card.side, crop.get("height").unwrap_or(crop))?;
        }
        let mut attention = Attention { heads: 12, epsilon: 1e-12 };
        take(&mut attention.heads, &config["num_attention_heads"])?;
        take(&mut attention.epsilon, &config["layer_norm_eps"])?;
        card.attention = is_vit.then_some(attention);
        Ok(())
    })
}

/// Returns the resizing that ViT's processor does, or that of ConvNeXt's, which ResNets use.
fn resizing(input: &Value, side: usize, is_vit: bool) -> Resizing {
    const BICUBIC: u64 = 3;
    let crops = !is_vit && input["size"].get("height").is_none() && side < 384;
    let share = if crops { input["crop_pct"].as_f64().unwrap_or(0.875) } else { 1.0 };
    Resizing {
        short_side: (side as f64 / share) as usize,
        squashes: !crops && (!is_vit || input["size"].get("shortest_edge").is_none()),
        is_cubic: input["resample"].as_u64().map_or(!is_vit, |filter| filter == BICUBIC),
    }
}

/// Sets the card. If no file states the preprocessing, `lack` says which one would have.
fn with_card(
    mut checkpoint: Checkpoint,
    name: &str,
    lack: Option<&str>,
    change: impl FnOnce(&mut ImageCard) -> Result<()>,
) -> Result<Checkpoint> {
    let (usual, _) = ImageCard::by_convention(&mut checkpoint, None).with_context(|| name.to_owned())?;
    // An export states in its weights what its other files lack.
    let own =
        checkpoint.card::<ImageCard>().ok().flatten().filter(|own| own.classes.len() == usual.classes.len());
    let (max_pool, bit_depth) = own.as_ref().map_or((None, None), |own| (own.max_pool, own.bit_depth));
    let (is_lacking, lack) = (lack.is_some(), lack.filter(|_| own.is_none()));
    let mut card = own.filter(|_| is_lacking).unwrap_or(ImageCard { max_pool, bit_depth, ..usual });
    change(&mut card).with_context(|| name.to_owned())?;
    checkpoint.notes.extend(lack.map(|lack| {
        format!(
            "The model's {lack}, so its input is guessed to have a side of {}, the mean {:?} and the deviation {:?}. \
             --side, --mean and --std give the model's own.",
            card.side, card.mean, card.deviation
        )
    }));
    checkpoint.set_card(&card);
    Ok(checkpoint)
}

/// Overwrites the field with the configuration's value, unless that is null.
fn take<T: DeserializeOwned>(field: &mut T, value: &Value) -> Result<()> {
    if !value.is_null() {
        let misread = |error| {
            bad_input(format!("its configuration has {value}, which can't be used ({error}); correct it"))
        };
        *field = T::deserialize(value).map_err(misread)?;
    }
    Ok(())
}
