//! `driftwise site`: the page, with models and data slices that it fetches from its own origin.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use driftwise_engine::model::{EncoderFiles, Precision};
use driftwise_engine::shift::RoundTrips;
use driftwise_engine::{Compute, Dataset};
use driftwise_protocol::{Asset, Input, Manifest, Modality, ModelFiles, StreamInfo};
use sha2::{Digest, Sha256};

use crate::failure::{bad_input, tell};
use crate::files::{self, Staged};
use crate::page_files::page_files;
use crate::store::{ModelParts, OpenData, Store, Wanted, open_model};

const ASSETS: &str = "assets";
pub const MANIFEST: &str = "streams.json";
/// Marks a folder as one that this command may write over.
const MARKER: &str = ".driftwise-site";
/// The most samples that the page gets of any data.
const SLICE: usize = 2000;
/// In characters. A longer one is slow to read, for a visitor and for a browser's CPU.
const LONGEST_PASSAGE: usize = 650;
/// Only texts up to so many bytes are translated for the page.
const LONGEST_TRANSLATED: usize = 120;

const ROUND_TRIPS: usize = 100;

struct Offer {
    data: &'static str,
    split: Option<&'static str>,
    /// For data in languages: one of them, and a model for it that fits in a tab.
    instead: Option<(&'static str, &'static str)>,
    title: &'static str,
    credit: &'static str,
}

/// The first must be there. The others are added where they can be had.
const OFFERS: [Offer; 6] = [
    Offer {
        data: "starter-images",
        split: None,
        instead: None,
        title: "Clothes (starter)",
        credit: "Starter: Fashion-MNIST by Zalando Research (MIT), with a small ResNet.",
    },
    Offer {
        data: "starter-comments",
        split: None,
        instead: None,
        title: "Comments (starter)",
        credit: "Starter: model-written, model-labelled comments, with an 8-bit DistilBERT.",
    },
    Offer {
        data: "cifar10",
        split: Some("test"),
        instead: None,
        title: "Photos (CIFAR-10)",
        credit: "A slice of CIFAR-10 by Krizhevsky, Nair and Hinton, with Yerlan Idelbayev's ResNet-20.",
    },
    Offer {
        data: "civilcomments",
        split: Some("val"),
        instead: None,
        title: "Real comments (CivilComments)",
        credit: "A slice of CivilComments, rated by Jigsaw's crowd workers (CC0), with an 8-bit DistilBERT.",
    },
    Offer {
        data: "xquad",
        split: None,
        instead: Some(("en", "distilbert/distilbert-base-cased-distilled-squad")),
        title: "Questions about passages (XQuAD)",
        credit: "The short English passages of XQuAD by Artetxe, Ruder and Yogatama (CC BY-SA 4.0), with Hugging Face's DistilBERT for SQuAD at 8 bits.",
    },
    Offer {
        data: "panx",
        split: Some("test"),
        instead: Some(("en", "dslim/bert-base-NER")),
        title: "Names in sentences (PAN-X)",
        credit: "A slice of English WikiANN by Pan et al. (ODC-By), with David S. Lim's BERT for named entities at 8 bits.",
    },
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write: a new or empty one, or an earlier site
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The page as Trunk built it [default: the built-in one, or else $DRIFTWISE_PAGE]
    #[arg(long, value_name = "DIR")]
    page: Option<PathBuf>,
    /// Short texts of each stream to translate for back_translation. Any others that are cached are packed too
    #[arg(long, value_name = "N", default_value_t = ROUND_TRIPS)]
    round_trips: usize,
}

/// The site in the cache, which is written if this release has none there yet.
pub async fn cached() -> Result<PathBuf> {
    let out = Store::from_environment()?.site();
    if !out.join(MANIFEST).exists() {
        site(&Arguments { out: out.clone(), page: None, round_trips: ROUND_TRIPS }).await?;
    }
    Ok(out)
}

pub async fn site(arguments: &Arguments) -> Result<()> {
    let out = &arguments.out;
    let page = page_files(arguments.page.as_deref())?;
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
        hosting: Default::default(),
    };
    for offer in &OFFERS {
        match write_stream(&store, offer, &manifest.streams, arguments).await {
            Ok(stream) => manifest.streams.push(stream),
            Err(error) if manifest.streams.is_empty() => return Err(error),
            Err(error) => {
                tell(&format!("Left out {}: {error:#}", offer.title));
                manifest.missing.push(offer.title.to_owned());
            }
        }
    }
    page.iter().try_for_each(|(name, bytes)| Staged::new(&out.join(name))?.commit(bytes))?;
    Staged::new(&out.join(MANIFEST))?.commit(&serde_json::to_vec(&manifest)?)?;
    let titles: Vec<&str> = manifest.streams.iter().map(|stream| stream.title.as_str()).collect();
    tell(&format!("Wrote {} with: {}.", out.display(), titles.join(", ")));
    Ok(())
}

async fn write_stream(
    store: &Store,
    offer: &Offer,
    earlier: &[StreamInfo],
    arguments: &Arguments,
) -> Result<StreamInfo> {
    let (out, domain) = (&arguments.out, offer.instead.map(|(domain, _)| domain.to_owned()));
    let data = OpenData::open(
        store,
        offer.data,
        Wanted { split: offer.split, domains: domain.as_slice(), ..Wanted::default() },
    )?;
    let model = offer.instead.map_or(data.usual_model, |(_, model)| model);
    let (files, classes) = match earlier.iter().find(|stream| stream.model == model) {
        Some(stream) => (stream.files.clone(), stream.classes.clone()),
        None => write_model(open_model(store, model)?, model, out)
            .map(|(files, classes)| (Some(files), classes))?,
    };
    let data = data.into_dataset(&classes, None)?.slice(0..SLICE)?;
    let data = data.filter(|input| !matches!(input, Input::Passage(passage) if passage.context.chars().count() > LONGEST_PASSAGE))?;
    let misspellings = store.misspellings()?.filter(|_| data.modality() == Modality::Text);
    let round_trips =
        Some(round_trips(store, &data, arguments.round_trips).await?).filter(|known| !known.is_empty());
    Ok(StreamInfo {
        data: offer.data.to_owned(),
        split: offer.split.map(str::to_owned),
        domain,
        title: offer.title.to_owned(),
        credit: offer.credit.to_owned(),
        modality: data.modality(),
        task: data.task()?,
        classes,
        samples: data.count(),
        slice: Some(write_asset(out, offer.data, "slice", &data.pack()?)?),
        misspellings: misspellings
            .map(|list| write_asset(out, "spelling", "txt", list.as_bytes()))
            .transpose()?,
        round_trips: round_trips
            .map(|known| write_asset(out, offer.data, "round-trips.json", &serde_json::to_vec(&known)?))
            .transpose()?,
        model: model.to_owned(),
        files,
    })
}

/// All that are known for this slice, once its first short texts have theirs. The stream can do without.
async fn round_trips(store: &Store, slice: &Dataset, count: usize) -> Result<BTreeMap<String, String>> {
    let inputs = (0..slice.count()).map(|row| Ok(slice.sample(row)?.input)).collect::<Result<Vec<_>>>()?;
    let texts = || inputs.iter().filter_map(Input::text);
    let short = texts().filter(|text| text.len() <= LONGEST_TRANSLATED).take(count);
    let wanted = short.flat_map(RoundTrips::sentences).map(str::to_owned).collect();
    if let Err(error) = store.round_trips(wanted, &Compute::cpu()).await {
        tell(&format!("No more texts were translated: {error:#}"));
    }
    let known = store.known_round_trips();
    let of_text = |text| {
        RoundTrips::sentences(text)
            .map(|own| Some((own.to_owned(), known.get(own)?.clone())))
            .collect::<Option<Vec<_>>>()
    };
    Ok(texts().filter_map(of_text).flatten().collect())
}

/// Also gives the model's classes. Loading it here finds a bad model before a visitor does.
fn write_model(mut parts: ModelParts, name: &str, out: &Path) -> Result<(ModelFiles, Vec<String>)> {
    let write = |part: &str, bytes: &[u8]| write_asset(out, &name.replace('/', "-"), part, bytes);
    let files = match &mut parts {
        ModelParts::Image(weights) => ModelFiles::ResNet {
            weights: write("safetensors", &weights.to_safetensors(Precision::Float32)?)?,
        },
        ModelParts::Encoder(text) => {
            EncoderFiles::trim(&mut text.files.weights);
            let adapter =
                text.files.adapter.as_ref().map(|adapter| adapter.to_safetensors(Precision::Float32));
            ModelFiles::Encoder {
                config: write("config.json", &text.config_json)?,
                tokenizer: write("tokenizer.json", &text.files.tokenizer)?,
                weights: write("int8.safetensors", &text.files.weights.to_safetensors(Precision::Int8)?)?,
                adapter: adapter.map(|bytes| write("adapter.safetensors", &bytes?)).transpose()?,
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
