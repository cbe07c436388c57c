//! Loads LoRA adapters that PEFT saved, and applies them to their base models.

use std::path::Path;

use anyhow::{Context, Result};
use driftwise_engine::model::{AdapterCard, Checkpoint, EncoderConfig, EncoderFiles};
use driftwise_protocol::Task;
use serde_json::Value;

use super::image_model::{PROCESSOR, check_transformers, named_classes, open_transformers};
use super::model_folder::{ADAPTER_CONFIG as CONFIG, ModelFolder};
use super::model_parts::ModelParts;
use super::text_model::{Tokenizer, is_encoder, open_in};
use crate::failure::refuse;

/// The keys of LoRA variants whose weights are not simply W + scale·B·A.
const VARIANTS: [&str; 10] = [
    "use_dora",
    "use_qalora",
    "use_bdlora",
    "lora_bias",
    "layer_replication",
    "alora_invocation_tokens",
    "fan_in_fan_out",
    "arrow_config",
    "kasa_config",
    "trainable_token_indices",
];
/// The supported initialisations. Others, such as PiSSA, rewrite the base, so the published one won't fit.
const PLAIN_INITS: [&str; 3] = ["gaussian", "eva", "orthogonal"];
/// A ViT's layer names as `transformers` 5 has them in memory and in adapters, and as it saves them.
const VIT_NAMES: [(&str, &str); 7] = [
    ("vit.layers.", "vit.encoder.layer."),
    (".attention.q_proj", ".attention.attention.query"),
    (".attention.k_proj", ".attention.attention.key"),
    (".attention.v_proj", ".attention.attention.value"),
    (".attention.o_proj", ".attention.output.dense"),
    (".mlp.fc1", ".intermediate.dense"),
    (".mlp.fc2", ".output.dense"),
];

/// Returns the folder or hub id of an adapter's base model.
pub(super) fn base_of(folder: &ModelFolder) -> Result<String> {
    let base = folder.json(CONFIG)?["base_model_name_or_path"].as_str().unwrap_or_default().to_owned();
    if base.is_empty() {
        refuse!("{}: {CONFIG} names no base model; give it base_model_name_or_path", folder.word);
    }
    // A relative path is from where the adapter was trained, which was most likely beside it.
    let beside = Path::new(folder.word).join("..").join(&base);
    if !Path::new(&base).exists() && beside.is_dir() {
        return Ok(beside.display().to_string());
    }
    // Older ids have no owner, and the hub has moved them.
    let owners = [
        ("distilbert-", "distilbert"),
        ("bert-", "google-bert"),
        ("roberta-", "FacebookAI"),
        ("xlm-", "FacebookAI"),
    ];
    let is_bare = !base.contains('/') && !Path::new(&base).exists();
    let owner = owners.into_iter().find(|(start, _)| is_bare && base.starts_with(start));
    Ok(owner.map_or(base.clone(), |(_, owner)| format!("{owner}/{base}")))
}

pub(super) fn open(folder: &ModelFolder) -> Result<ModelParts> {
    let (word, config) = (folder.word, folder.json(CONFIG)?);
    let variant = VARIANTS.into_iter().find(|key| !matches!(config[key], Value::Null | Value::Bool(false)));
    let rewrites_base = config["init_lora_weights"]
        .as_str()
        .is_some_and(|start| !PLAIN_INITS.contains(&start.to_lowercase().as_str()));
    if let Some(key) = variant
        .or(rewrites_base.then_some("init_lora_weights"))
        .or((config["peft_type"] != "LORA").then_some("peft_type"))
    {
        refuse!(
            "{word}: {CONFIG} has {key} {}; only plain LoRA is supported, so merge it first with PEFT's merge_and_unload()",
            config[key]
        );
    }
    let base = base_of(folder)?;
    let context = || format!("`{word}` is an adapter for `{base}`");
    let mut adapter = folder.weights_named(&["adapter_model.safetensors", "adapter_model.bin"])?;
    adapter.rename(|name| Some(name.trim_start_matches("base_model.model.").replace(".base_layer.", ".")));
    for (layer, rank) in adapter.low_rank_layers() {
        adapter.rescale_low_rank(&layer, scale(&config, &layer, rank).with_context(context)?)?;
    }

    let base_folder = ModelFolder::at(&base, config["revision"].as_str()).with_context(context)?;
    let base_config = base_folder.config().with_context(context)?;
    // PEFT saves no class names. They are known only if the model's config was saved beside it.
    let own_config = Some(folder.json("config.json")?).filter(Value::is_object);
    let described = own_config.as_ref().unwrap_or(&base_config);
    if !is_encoder(&base_config) {
        let mut described = described.clone();
        // A base with no head, as those for ImageNet-21k are, gets one from the adapter.
        described.as_object_mut().and_then(|config| config.remove("architectures"));
        check_transformers(&base, &described).with_context(context)?;
        let mut weights = base_folder.weights().with_context(context)?;
        let prefix = format!("{}.", described["model_type"].as_str().unwrap_or_default());
        weights.rename(|name| {
            let is_whole = name.starts_with(&prefix) || name.starts_with("classifier.");
            Some(if is_whole { name.to_owned() } else { format!("{prefix}{name}") })
                .filter(|name| !name.starts_with("vit.pooler."))
        });
        adapter.rename(|name| {
            Some(VIT_NAMES.iter().fold(name.to_owned(), |name, (new, old)| name.replace(new, old)))
        });
        apply_adapter(&mut weights, adapter, |_| true).with_context(context)?;
        let processor = if folder.find(PROCESSOR)?.is_some() { folder } else { &base_folder };
        return open_transformers(processor, &described, weights).map(ModelParts::Image);
    }

    let mut parts = open_in(&base_folder).with_context(context)?;
    if let Some(own) = Tokenizer::open(folder, described.clone())? {
        own.put_in(&mut parts.files);
    }
    if let Some(own) = &own_config {
        EncoderConfig::from_json(own.to_string().as_bytes()).with_context(|| word.to_owned())?;
    }
    [&mut adapter, &mut parts.files.weights].into_iter().for_each(EncoderFiles::trim);
    // The low-rank pairs inside the layers stay unmerged, so that `params=adapter` can adapt them.
    apply_adapter(&mut parts.files.weights, adapter, |layer| !layer.contains(".layer."))
        .with_context(context)?;
    let task = match config["task_type"].as_str() {
        Some("SEQ_CLS") => Task::Classification,
        Some("TOKEN_CLS") => Task::Tagging,
        Some("QUESTION_ANS") => Task::Answering,
        _ => parts.files.card().with_context(context)?.task,
    };
    let outputs = parts.files.outputs(task).with_context(context)?;
    let classes = named_classes(described, outputs);
    let mut marker = Checkpoint::default();
    marker.set_card(&AdapterCard { base, task, classes, max_tokens: parts.files.config.max_tokens(task) });
    parts.files.adapter = Some(marker);
    Ok(ModelParts::Encoder(Box::new(parts)))
}

fn apply_adapter(weights: &mut Checkpoint, adapter: Checkpoint, merges: fn(&str) -> bool) -> Result<()> {
    weights.tensors.extend(adapter.tensors);
    Ok(weights.merge_low_rank(merges)?)
}

/// Returns α / rank, or α / √rank for rank-stabilised LoRA.
fn scale(config: &Value, layer: &str, rank: usize) -> Result<f32> {
    let patterns = config["alpha_pattern"].as_object().into_iter().flatten();
    let is_regex = |pattern: &str| pattern.contains(['*', '(', '[', '^', '\\', '|']);
    if let Some((pattern, _)) = patterns.clone().find(|(pattern, _)| is_regex(pattern)) {
        refuse!("alpha_pattern has the regular expression `{pattern}`; name the layers in full");
    }
    let own = patterns.into_iter().find(|(name, _)| format!(".{layer}").ends_with(&format!(".{name}")));
    let Some(alpha) = own.map_or(&config["lora_alpha"], |(_, alpha)| alpha).as_f64() else {
        refuse!("{CONFIG} has no number as its lora_alpha; correct it");
    };
    Ok(alpha as f32 / if config["use_rslora"] == true { (rank as f32).sqrt() } else { rank as f32 })
}
