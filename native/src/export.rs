//! `driftwise export`: a snapshot's adapted model, as a folder that its own library loads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::model::{AdapterCard, Checkpoint, EncoderConfig, EncoderFiles, ImageCard, Precision};
use driftwise_engine::{Compute, Session};
use serde_json::{Value, json};

use crate::failure::{bad_input, tell};
use crate::files;
use crate::inputs::Snapshot;
use crate::store::{ModelParts, Store, companions, open_model};

const CONFIG: &str = "config.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";

#[derive(clap::Args)]
pub struct Arguments {
    /// What `run --save`, the page or the service wrote
    snapshot: PathBuf,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The model that was adapted, if it has moved [default: the one that the snapshot names]
    #[arg(long, value_name = "NAME|PATH|HUB_ID")]
    model: Option<String>,
}

/// What a model's tensors must be written with.
enum Kind {
    Image(Option<ImageCard>),
    Text { config: Vec<u8>, tokenizer: Vec<u8>, card: AdapterCard },
}

type Files = BTreeMap<&'static str, Vec<u8>>;

pub async fn export(Arguments { snapshot, out, model }: &Arguments) -> Result<()> {
    if files::is_in_use(out) {
        return Err(bad_input(format!(
            "{} is not written over; give --out a new or empty folder",
            out.display()
        )));
    }
    let snapshot = Snapshot::read(snapshot)?;
    let name = model.as_ref().or(snapshot.config.model.as_ref());
    let name = name.ok_or_else(|| bad_input("the snapshot names no model; give it with --model"))?;
    let mut parts = open_model(&Store::from_environment()?, name).with_context(|| {
        format!("the snapshot's model `{name}` can't be opened; --model says where it is now")
    })?;
    let (kind, base) = match &mut parts {
        ModelParts::Image(weights) => (Kind::Image(weights.card()?), String::new()),
        ModelParts::Encoder(text) => {
            let (config, tokenizer, card) =
                (text.config_json.clone(), text.files.tokenizer.clone(), text.files.card()?);
            let base = card.base.clone();
            (Kind::Text { config, tokenizer, card }, base)
        }
    };
    let model = parts.load(&Compute::cpu()).with_context(|| name.clone())?;
    let exported = Session::export(&model, &snapshot.bytes)
        .await
        .with_context(|| snapshot.path.display().to_string())?;

    let mut files = companions(name, &base)?;
    let (weights, loader) = describe(kind, exported.weights, &mut files)?;
    files.insert("model.safetensors", weights.to_safetensors(Precision::ForPyTorch)?);
    write(out, &files)?;
    exported.notes.iter().for_each(|note| tell(note));
    tell(&format!("Wrote {}. It loads with {loader}, and with `driftwise run --model`.", out.display()));
    Ok(())
}

/// Brings the files into line with the weights, and names what loads them.
fn describe(kind: Kind, mut weights: Checkpoint, files: &mut Files) -> Result<(Checkpoint, &'static str)> {
    match kind {
        Kind::Image(card) => card.iter().for_each(|card| weights.set_card(card)),
        Kind::Text { config, tokenizer, card } => {
            let json;
            (json, weights) =
                EncoderFiles::for_transformers(&EncoderConfig::from_json(&config)?, &card, weights);
            files.extend([(CONFIG, json), ("tokenizer.json", tokenizer)]);
            if card.max_tokens < usize::MAX {
                edit(files, TOKENIZER_CONFIG, |json| json["model_max_length"] = json!(card.max_tokens))?;
            }
        }
    }
    if !files.contains_key(CONFIG) {
        return Ok((weights, "load_state_dict() on the network that it came from"));
    }
    let is_timm = edit(files, CONFIG, |json| {
        // In half precision, small steps would be rounded away.
        for key in ["dtype", "torch_dtype"] {
            json.get_mut(key).into_iter().for_each(|dtype| *dtype = "float32".into());
        }
        json.get("architecture").is_some()
    })?;
    Ok((
        weights,
        if is_timm {
            "timm.create_model(\"local-dir:DIR\", pretrained=True)"
        } else {
            "transformers' from_pretrained()"
        },
    ))
}

fn edit<T>(files: &mut Files, name: &'static str, change: impl FnOnce(&mut Value) -> T) -> Result<T> {
    let text = files.get(name).map_or("{}".into(), |bytes| encoding_rs::UTF_8.decode(bytes).0);
    let object: serde_json::Map<_, _> = serde_json::from_str(&text).map_err(|error| {
        bad_input(format!("the model's {name} is not a JSON object ({error}); save it again"))
    })?;
    let mut json = object.into();
    let outcome = change(&mut json);
    files.insert(name, format!("{json:#}\n").into_bytes());
    Ok(outcome)
}

/// The configuration goes last, so that a folder which is cut short does not load.
fn write(out: &Path, contents: &Files) -> Result<()> {
    files::create_folder(out)?;
    let (config, others): (Vec<_>, Vec<_>) = contents.iter().partition(|(name, _)| **name == CONFIG);
    others.into_iter().chain(config).try_for_each(|(name, bytes)| files::write(&out.join(name), bytes))
}
