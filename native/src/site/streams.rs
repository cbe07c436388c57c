//! Packs one stream for the page: its model, a slice of its data, and its corruption assets.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use driftwise_data::shift::RoundTrips;
use driftwise_engine::model::{EncoderFiles, Storage};
use driftwise_engine::{Compute, Dataset};
use driftwise_protocol::{Asset, Input, Modality, ModelFiles, StreamInfo};
use sha2::{Digest, Sha256};

use super::offers::Offer;
use super::{ASSETS, Arguments};
use crate::failure::tell;
use crate::files;
use crate::store::{ModelParts, OpenData, Store, Wanted, open_model};

/// The most samples that the page gets of any data.
const SLICE: usize = 2000;
/// The most characters in a passage. A longer one is slow to read, for a visitor and for a browser's CPU.
const LONGEST_PASSAGE: usize = 650;
/// The most bytes in a text that is translated for the page.
const LONGEST_TRANSLATED: usize = 120;

pub async fn write_stream(
    store: &Store,
    offer: &Offer,
    earlier: &[StreamInfo],
    arguments: &Arguments,
) -> Result<StreamInfo> {
    let (out, domain) = (&arguments.out, offer.instead.map(|(domain, _)| domain.to_owned()));
    let wanted = Wanted { split: offer.split, domains: domain.as_slice(), ..Wanted::default() };
    let data = OpenData::open(store, offer.data, wanted)?;
    let model = offer.instead.map_or(data.usual_model, |(_, model)| model);
    let (files, classes) = match earlier.iter().find(|stream| stream.model == model) {
        Some(stream) => (stream.files.clone(), stream.classes.clone()),
        None => write_model(open_model(store, model)?, model, out)
            .map(|(files, classes)| (Some(files), classes))?,
    };
    let data = data.into_dataset(&classes, None)?.slice(0..SLICE)?;
    let data = data.filter(|sample| !matches!(&sample.input, Input::Passage(passage) if passage.context.chars().count() > LONGEST_PASSAGE))?;
    let misspellings = store.misspellings()?.filter(|_| data.modality() == Modality::Text);
    let synonyms = (data.modality() == Modality::Text).then_some(driftwise_data::shift::Synonyms::BUILT_IN);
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
        synonyms: synonyms.map(|table| write_asset(out, "synonyms", "txt", table.as_bytes())).transpose()?,
        round_trips: round_trips
            .map(|known| write_asset(out, offer.data, "round-trips.json", &serde_json::to_vec(&known)?))
            .transpose()?,
        model: model.to_owned(),
        files,
    })
}

/// Translates the first `count` short texts, and returns all round trips known for the slice, if any.
async fn round_trips(store: &Store, slice: &Dataset, count: usize) -> Result<BTreeMap<String, String>> {
    let inputs = (0..slice.count()).map(|row| Ok(slice.sample(row)?.input)).collect::<Result<Vec<_>>>()?;
    let texts = || inputs.iter().filter_map(Input::text);
    let short = texts().filter(|text| text.len() <= LONGEST_TRANSLATED).take(count);
    let wanted = short.flat_map(RoundTrips::sentences).map(str::to_owned).collect();
    if let Err(error) = store.round_trips(wanted, &Compute::cpu()).await {
        tell(&format!("No more texts were translated: {error:#}"));
    }
    let known = store.known_round_trips();
    let entry = |sentence: &str| Some((sentence.to_owned(), known.get(sentence)?.clone()));
    let of_text = |text| RoundTrips::sentences(text).map(entry).collect::<Option<Vec<_>>>();
    Ok(texts().filter_map(of_text).flatten().collect())
}

/// Writes a model and also returns its classes. Loading it here finds a bad model before a visitor does.
fn write_model(mut parts: ModelParts, name: &str, out: &Path) -> Result<(ModelFiles, Vec<String>)> {
    let write = |part: &str, bytes: &[u8]| write_asset(out, &name.replace('/', "-"), part, bytes);
    let files = match &mut parts {
        ModelParts::Image(weights) => {
            ModelFiles::ResNet { weights: write("safetensors", &weights.to_safetensors(Storage::Float32)?)? }
        }
        ModelParts::Encoder(text) => {
            EncoderFiles::trim(&mut text.files.weights);
            let adapter = text.files.adapter.as_ref().map(|adapter| adapter.to_safetensors(Storage::Float32));
            ModelFiles::Encoder {
                config: write("config.json", &text.config_json)?,
                tokenizer: write("tokenizer.json", &text.files.tokenizer)?,
                weights: write("int8.safetensors", &text.files.weights.to_safetensors(Storage::Int8)?)?,
                adapter: adapter.map(|bytes| write("adapter.safetensors", &bytes?)).transpose()?,
            }
        }
    };
    Ok((files, parts.load(&Compute::cpu())?.classes().to_vec()))
}

/// Writes a file with its checksum in its name, so that no cache can serve an old file for a new one.
fn write_asset(out: &Path, name: &str, ending: &str, bytes: &[u8]) -> Result<Asset> {
    let sha256 = format!("{:x}", Sha256::digest(bytes));
    let path = format!("{ASSETS}/{name}-{}.{ending}", &sha256[..12]);
    files::write(&out.join(&path), bytes)?;
    Ok(Asset { path, bytes: bytes.len() as u64, sha256 })
}
