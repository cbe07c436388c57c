//! `driftwise export`: a snapshot's adapted model, as a folder that its own library loads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use driftwise_engine::model::{AdapterCard, Checkpoint, EncoderConfig, EncoderFiles, ImageCard, Storage};
use driftwise_engine::{Adapter, Compute, Config, Model};
use serde_json::{Value, json};

use crate::failure::{bad_input, tell};
use crate::files::{self, Force, Outputs, Sharing};
use crate::inputs::{Classes, LIVE, Snapshot, wanted};
use crate::store::{COMPANIONS, ModelParts, OpenData, Store, companions, open_model};

const CONFIG: &str = "config.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";

#[derive(clap::Args)]
pub struct Arguments {
    /// What `run --save`, `learn`, the page or the service wrote
    snapshot: PathBuf,
    /// A new or empty folder, or an earlier export
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The model that was adapted, if it has moved [default: the one that the snapshot names]
    #[arg(long, value_name = "NAME|PATH|HUB_ID")]
    model: Option<String>,
    /// Limit it to these classes, or with `data` to those of the snapshot's data [default: the snapshot's]
    #[arg(long, value_name = "CLASS,...|data", value_delimiter = ',')]
    classes: Vec<String>,
    #[command(flatten)]
    force: Force,
}

/// What a model's tensors must be written with.
enum Kind {
    Image(Option<ImageCard>),
    Text { config: Vec<u8>, tokenizer: Vec<u8>, card: AdapterCard },
}

type Files = BTreeMap<&'static str, Vec<u8>>;

pub async fn export(Arguments { snapshot, out, model, classes, force }: &Arguments) -> Result<()> {
    let snapshot = Snapshot::read(snapshot)?;
    let name = model.as_ref().or(snapshot.config.model.as_ref());
    let name = name.ok_or_else(|| bad_input("the snapshot names no model; give it with --model"))?;
    let store = Store::from_environment()?;
    let parts = open_model(&store, name).with_context(|| {
        format!("the snapshot's model `{name}` can't be opened; --model says where it is now")
    })?;
    let mut preprocessing = snapshot.config.preprocessing.clone();
    let mut parts = parts.preprocessed(&mut preprocessing).with_context(|| name.clone())?;
    let (kind, base) = match &mut parts {
        // A guess must not pass for the model's own word.
        ModelParts::Image(weights) => {
            let is_known = weights.notes.is_empty() || !preprocessing.is_empty();
            let card = match weights.card()? {
                own if classes.is_empty() && snapshot.config.classes.is_empty() => own.filter(|_| is_known),
                // Only a card can say which classes are left, and a loader's guess may rest on their number.
                None => Some(ImageCard::by_convention(weights, None)?.0),
                own => own,
            };
            (Kind::Image(card), String::new())
        }
        ModelParts::Encoder(text) => {
            let (config, tokenizer, card) =
                (text.config_json.clone(), text.files.tokenizer.clone(), text.files.card()?);
            let base = card.base.clone();
            (Kind::Text { config, tokenizer, card }, base)
        }
    };
    let mut files = companions(name, &base)?;
    let names = COMPANIONS.into_iter().chain(["model.safetensors", "tokenizer.json"]).map(Into::into);
    let folder = Outputs::new(*force).folder(out, "export", names.collect(), Sharing::Alone)?;
    let model = parts.load(&Compute::cpu()).with_context(|| name.clone())?;
    let saved = Classes::of(&snapshot.config, &model, &[])?;
    let wanted = wanted_classes(&store, &snapshot.config, classes, &model)?.unwrap_or_else(|| saved.clone());
    let places = wanted.kept.iter().map(|class| {
        saved
            .kept
            .binary_search(class)
            .map_err(|_| bad_input(format!("the snapshot's model has no class {}", saved.all[*class])))
    });
    let (places, model) = (places.collect::<Result<Vec<_>>>()?, saved.limit_model(model)?);
    let exported = async { Adapter::resume(model.clone(), &snapshot.bytes)?.export().await };
    let mut exported = exported.await.with_context(|| snapshot.path.display().to_string())?;
    let mut names = None;
    if !wanted.is_all() {
        model.limit_checkpoint(&mut exported.weights, &places).context("--classes")?;
        names = Some(wanted.kept.iter().map(|class| wanted.all[*class].clone()).collect());
    }

    let (weights, loader) = describe(kind, exported.weights, names, &mut files)?;
    files.insert("model.safetensors", weights.to_safetensors(Storage::ForPyTorch)?);
    folder.write(|folder| {
        files.iter().try_for_each(|(name, bytes)| files::write(&folder.join(name), bytes)).map(|()| true)
    })?;
    exported.notes.iter().for_each(|note| tell(note));
    tell(&format!("Wrote {}. It loads with {loader}, and with `driftwise run --model`.", out.display()));
    Ok(())
}

/// Returns the classes that `--classes` names, if it is given.
fn wanted_classes(store: &Store, saved: &Config, words: &[String], model: &Model) -> Result<Option<Classes>> {
    let mut config = saved.clone();
    config.classes = words.to_vec();
    let name = config.data.as_deref().filter(|name| *name != LIVE && Classes::come_from_data(&config));
    let open = |name| {
        OpenData::open(store, name, wanted(saved))?.into_dataset(model.classes(), model.image_preprocessing())
    };
    let data = name.map(open).transpose()?;
    (!words.is_empty()).then(|| Classes::of(&config, model, data.as_slice())).transpose()
}

/// Brings the files into line with the weights, and names what loads them. A limited model has the classes `names`.
fn describe(
    kind: Kind,
    mut weights: Checkpoint,
    names: Option<Vec<String>>,
    files: &mut Files,
) -> Result<(Checkpoint, &'static str)> {
    let classes = weights.tensors.get("classifier.bias").map(|bias| bias.values.len());
    match kind {
        Kind::Image(None) => {}
        Kind::Image(Some(card)) => {
            weights.set_card(&ImageCard { classes: names.clone().unwrap_or(card.classes), ..card })
        }
        Kind::Text { config, tokenizer, card } => {
            let card = AdapterCard { classes: names.clone().unwrap_or(card.classes), ..card };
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
        // An adapter may have given its base a head.
        if json["architectures"] == json!(["ViTModel"]) {
            json["architectures"] = json!(["ViTForImageClassification"]);
            json["num_labels"] = json!(classes);
        }
        // In half precision, small steps would be rounded away.
        for key in ["dtype", "torch_dtype"] {
            json.get_mut(key).into_iter().for_each(|dtype| *dtype = "float32".into());
        }
        names.iter().for_each(|names| set_classes(json, names));
        json.get("architecture").is_some()
    })?;
    let timm = "timm.create_model(\"local-dir:DIR\", pretrained=True)";
    Ok((weights, if is_timm { timm } else { "transformers' from_pretrained()" }))
}

fn set_classes(config: &mut Value, names: &[String]) {
    for count in ["/num_labels", "/num_classes", "/model_args/num_classes", "/pretrained_cfg/num_classes"] {
        config.pointer_mut(count).into_iter().for_each(|count| *count = names.len().into());
    }
    let is_timm = config.get("architecture").is_some();
    if is_timm {
        (config["num_classes"], config["label_names"]) = (names.len().into(), names.into());
    }
    if !is_timm || config.get("id2label").is_some() {
        config["id2label"] =
            names.iter().enumerate().map(|(id, name)| (id.to_string(), name.as_str())).collect();
        config["label2id"] = names.iter().enumerate().map(|(id, name)| (name, id)).collect();
    }
}

fn edit<T>(files: &mut Files, name: &'static str, change: impl FnOnce(&mut Value) -> T) -> Result<T> {
    let text = files.get(name).map_or(b"{}".as_slice(), Vec::as_slice);
    let object: serde_json::Map<_, _> = serde_json::from_slice(text).map_err(|error| {
        bad_input(format!("the model's {name} is not a JSON object ({error}); save it again"))
    })?;
    let mut json = object.into();
    let outcome = change(&mut json);
    files.insert(name, format!("{json:#}\n").into_bytes());
    Ok(outcome)
}
