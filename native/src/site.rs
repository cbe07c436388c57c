//! `driftwise site`: the page, with models and data slices that it fetches from its own origin.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::Compute;
use driftwise_engine::model::{DistilBertFiles, Precision};
use driftwise_protocol::{Asset, Manifest, ModelFiles, StreamInfo};
use sha2::{Digest, Sha256};

use crate::failure::{bad_input, tell};
use crate::files::{self, Staged};
use crate::store::{ModelParts, Store, open_data, open_model};

const ASSETS: &str = "assets";
const MANIFEST: &str = "streams.json";
/// Marks a folder as one that this command may write over.
const MARKER: &str = ".driftwise-site";
/// The most samples that the page gets of any data.
const SLICE: usize = 2000;

struct Offer {
    data: &'static str,
    split: Option<&'static str>,
    title: &'static str,
    credit: &'static str,
}

/// The first must be there. The others are added where they can be had.
const OFFERS: [Offer; 4] = [
    Offer {
        data: "starter-images",
        split: None,
        title: "Clothes (starter)",
        credit: "Starter: Fashion-MNIST by Zalando Research (MIT), with a small ResNet.",
    },
    Offer {
        data: "starter-comments",
        split: None,
        title: "Comments (starter)",
        credit: "Starter: model-written, model-labelled comments, with an 8-bit DistilBERT.",
    },
    Offer {
        data: "cifar10",
        split: Some("test"),
        title: "Photos (CIFAR-10)",
        credit: "A slice of CIFAR-10 by Krizhevsky, Nair and Hinton, with Yerlan Idelbayev's ResNet-20.",
    },
    Offer {
        data: "civilcomments",
        split: Some("val"),
        title: "Real comments (CivilComments)",
        credit: "A slice of CivilComments, rated by Jigsaw's crowd workers (CC0), with an 8-bit DistilBERT.",
    },
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write: a new or empty one, or an earlier site
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The page as Trunk built it [default: $DRIFTWISE_PAGE, which `./dev site` sets]
    #[arg(long, value_name = "DIR")]
    page: Option<PathBuf>,
}

pub fn site(arguments: &Arguments) -> Result<()> {
    let out = &arguments.out;
    let page = arguments.page.clone().or_else(|| std::env::var_os("DRIFTWISE_PAGE").map(PathBuf::from));
    let page = page.filter(|page| page.join("index.html").exists()).ok_or_else(|| {
        bad_input("the page is not built; run `./dev site --out DIR` in a checkout, or give Trunk's output with --page")
    })?;
    let is_occupied = fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_some());
    if is_occupied && !out.join(ASSETS).join(MARKER).exists() {
        return Err(bad_input(format!(
            "{} holds other files; give --out a new or empty folder",
            out.display()
        )));
    }
    files::create_folder(&out.join(ASSETS))?;
    Staged::new(&out.join(ASSETS).join(MARKER))?.commit(b"")?;

    let store = Store::from_environment()?;
    let mut manifest = Manifest {
        format: Manifest::FORMAT,
        catalog: driftwise_engine::catalog(),
        streams: Vec::new(),
        missing: Vec::new(),
    };
    for offer in &OFFERS {
        match write_stream(&store, offer, &manifest.streams, out) {
            Ok(stream) => manifest.streams.push(stream),
            Err(error) if manifest.streams.is_empty() => return Err(error),
            Err(error) => {
                tell(&format!("Left out {}: {error:#}", offer.title));
                manifest.missing.push(offer.title.to_owned());
            }
        }
    }
    for entry in fs::read_dir(&page).with_context(|| format!("can't read {}", page.display()))? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            Staged::new(&out.join(entry.file_name()))?.commit(&files::read(&entry.path())?)?;
        }
    }
    Staged::new(&out.join(MANIFEST))?.commit(&serde_json::to_vec(&manifest)?)?;
    let titles: Vec<&str> = manifest.streams.iter().map(|stream| stream.title.as_str()).collect();
    tell(&format!("Wrote {} with: {}.", out.display(), titles.join(", ")));
    Ok(())
}

fn write_stream(store: &Store, offer: &Offer, earlier: &[StreamInfo], out: &Path) -> Result<StreamInfo> {
    let data = open_data(store, offer.data, offer.split)?;
    let model = data.usual_model;
    let (files, classes) = match earlier.iter().find(|stream| stream.model == model) {
        Some(stream) => (stream.files.clone(), stream.classes.clone()),
        None => write_model(open_model(store, model)?, model, out)?,
    };
    let data = data.into_dataset(&classes, None)?.slice(0..SLICE)?;
    Ok(StreamInfo {
        data: offer.data.to_owned(),
        split: offer.split.map(str::to_owned),
        title: offer.title.to_owned(),
        credit: offer.credit.to_owned(),
        modality: data.modality(),
        classes,
        samples: data.count(),
        slice: write_asset(out, offer.data, "slice", &data.pack()?)?,
        model: model.to_owned(),
        files,
    })
}

/// Also gives the model's classes. Loading it here finds a bad model before a visitor does.
fn write_model(mut parts: ModelParts, name: &str, out: &Path) -> Result<(ModelFiles, Vec<String>)> {
    let write = |part: &str, bytes: &[u8]| write_asset(out, name, part, bytes);
    let files = match &mut parts {
        ModelParts::ResNet(weights) => ModelFiles::ResNet {
            weights: write("safetensors", &weights.to_safetensors(Precision::Float32)?)?,
        },
        ModelParts::DistilBert(text) => {
            DistilBertFiles::trim(&mut text.files.weights);
            let adapter = text.files.adapter.as_ref().context("the page's text model must be an adapter")?;
            ModelFiles::DistilBert {
                config: write("config.json", &text.config_json)?,
                tokenizer: write("tokenizer.json", &text.files.tokenizer)?,
                weights: write("int8.safetensors", &text.files.weights.to_safetensors(Precision::Int8)?)?,
                adapter: write("adapter.safetensors", &adapter.to_safetensors(Precision::Float32)?)?,
            }
        }
    };
    Ok((files, parts.load(&Compute::cpu())?.classes().to_vec()))
}

/// The checksum is in the name, so no cache can serve an old file for a new one.
fn write_asset(out: &Path, name: &str, ending: &str, bytes: &[u8]) -> Result<Asset> {
    let sha256 = format!("{:x}", Sha256::digest(bytes));
    let path = format!("{ASSETS}/{name}-{}.{ending}", &sha256[..12]);
    Staged::new(&out.join(&path))?.commit(bytes)?;
    Ok(Asset { path, bytes: bytes.len() as u64, sha256 })
}
