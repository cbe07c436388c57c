//! Packs one stream for the page: its model, a slice of its data, and its corruption assets.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use driftwise_data::shift::RoundTrips;
use driftwise_engine::model::{EncoderFiles, Storage};
use driftwise_engine::{Compute, Dataset};
use driftwise_protocol::{Asset, ImageModel, Input, Modality, ModelFiles, Story, StreamInfo, Task};
use sha2::{Digest, Sha256};

use super::examples::examples;
use super::offers::Offer;
use super::{ASSETS, Arguments};
use crate::failure::tell;
use crate::files;
use crate::store::{ModelParts, OpenData, Store, Wanted, open_data, open_model};

/// The most samples that the page gets of any data.
const SLICE: usize = 2000;
/// The most characters in a passage. A longer one is slow to read, for a visitor and for a browser's CPU.
const LONGEST_PASSAGE: usize = 650;
/// An image model with more weights than this is sent with 8-bit kernels.
const MOST_FLOATS: usize = 1_000_000;
/// The most bytes in a text that is translated for the page.
const LONGEST_TRANSLATED: usize = 120;

pub async fn write_stream(
    store: &Store,
    offer: &Offer,
    earlier: &[StreamInfo],
    arguments: &Arguments,
) -> Result<StreamInfo> {
    let (out, domain) = (&arguments.out, offer.domain.map(str::to_owned));
    let wanted = Wanted { split: offer.split, domains: domain.as_slice(), ..Wanted::default() };
    let data = OpenData::open(store, offer.data, wanted)?;
    let model = offer.model.unwrap_or(data.usual_model);
    let (files, classes, images) = match earlier.iter().find(|stream| stream.model == model) {
        Some(StreamInfo { files: Some(files), classes, images, .. }) => {
            (files.clone(), classes.clone(), *images)
        }
        _ => write_model(open_model(store, model)?, model, out)?,
    };
    let data = data.into_dataset(&classes, None)?.slice(0..SLICE)?;
    let data = data.filter(|sample| !matches!(&sample.input, Input::Passage(passage) if passage.context.chars().count() > LONGEST_PASSAGE))?;
    let misspellings = store.misspellings()?.filter(|_| data.modality() == Modality::Text);
    let synonyms = (data.modality() == Modality::Text).then_some(driftwise_data::shift::Synonyms::BUILT_IN);
    let round_trips =
        Some(round_trips(store, &data, arguments.round_trips).await?).filter(|known| !known.is_empty());
    let slice = match offer.packed {
        Some(packed) => packed()?,
        None => data.pack()?,
    };
    // A person would rightly accept a tag that the data never uses, and would be scored wrong for it.
    let is_absent = |class: &usize| data.labels().flatten().all(|label| !label.classes().contains(class));
    let absent = if data.task()? == Task::Tagging {
        (0..classes.len()).filter(is_absent).collect()
    } else {
        Vec::new()
    };
    let mut stream = StreamInfo {
        name: offer.name.unwrap_or(offer.data).to_owned(),
        data: offer.data.to_owned(),
        split: offer.split.map(str::to_owned),
        domain,
        title: offer.title.to_owned(),
        credit: offer.credit.to_owned(),
        story: Story {
            card: offer.card.map(str::to_owned),
            shift: offer.shift.map(str::to_owned),
            learned: offer.learned.to_owned(),
            meets: offer.meets.to_owned(),
            ..Story::default()
        },
        modality: data.modality(),
        task: data.task()?,
        classes,
        absent,
        images,
        samples: data.count(),
        slice: Some(write_asset(out, offer.data, "slice", &slice)?),
        misspellings: misspellings
            .map(|list| write_asset(out, "spelling", "txt", list.as_bytes()))
            .transpose()?,
        synonyms: synonyms.map(|table| write_asset(out, "synonyms", "txt", table.as_bytes())).transpose()?,
        round_trips: round_trips
            .map(|known| write_asset(out, offer.data, "round-trips.json", &serde_json::to_vec(&known)?))
            .transpose()?,
        model: model.to_owned(),
        files: Some(files),
    };
    let named = |name| {
        let other = open_data(store, name, None)?;
        let classes = if other.is_table() { stream.classes.clone() } else { other.classes()? };
        other.into_dataset(&classes, None)
    };
    let shown = offer.stand_in.map_or(Ok(data), named)?;
    let [mut trained_on, now_sees] = examples(&shown, &stream, stream.usual_shift())?;
    if let Some(name) = offer.trained_on {
        [trained_on, _] = examples(&named(name)?, &stream, "clean")?;
    }
    stream.story = Story { trained_on, now_sees, ..stream.story };
    Ok(stream)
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

/// Writes a model and also returns its classes and its kind. Loading it here finds a bad model before a visitor does.
fn write_model(
    mut parts: ModelParts,
    name: &str,
    out: &Path,
) -> Result<(ModelFiles, Vec<String>, Option<ImageModel>)> {
    let write = |part: &str, bytes: &[u8]| write_asset(out, &name.replace('/', "-"), part, bytes);
    let files = match &mut parts {
        ModelParts::Image(weights) => {
            let count: usize = weights.tensors.values().map(|array| array.values.len()).sum();
            let storage = if count > MOST_FLOATS { Storage::Int8Kernels } else { Storage::Float32 };
            ModelFiles::ResNet { weights: write("safetensors", &weights.to_safetensors(storage)?)? }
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
    let model = parts.load(&Compute::cpu())?;
    Ok((files, model.classes().to_vec(), model.image_model()))
}

/// Writes a file with its checksum in its name, so that no cache can serve an old file for a new one.
fn write_asset(out: &Path, name: &str, ending: &str, bytes: &[u8]) -> Result<Asset> {
    let sha256 = format!("{:x}", Sha256::digest(bytes));
    let path = format!("{ASSETS}/{name}-{}.{ending}", &sha256[..12]);
    let asset = Asset { path, bytes: bytes.len() as u64, sha256 };
    if asset.files().len() > 1 {
        // An earlier site may have held it whole.
        let _ = std::fs::remove_file(out.join(&asset.path));
    }
    for (file, part) in asset.files().into_iter().zip(bytes.chunks(Asset::LARGEST_FILE)) {
        files::write(&out.join(file), part)?;
    }
    Ok(asset)
}
