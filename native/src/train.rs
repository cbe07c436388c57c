//! `driftwise train`: the recipes that make the two starter models.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;
use driftwise_engine::data::Framing;
use driftwise_engine::model::{Blueprint, Checkpoint, ImageCard, Precision};
use driftwise_engine::train::{Recipe, correct_class_rate};
use driftwise_engine::{Compute, Dataset, DeviceChoice, Model};
use driftwise_protocol::{Input, Modality};

use crate::device::open_device;
use crate::failure::{bad_input, tell};
use crate::files::Staged;
use crate::progress::Progress;
use crate::store::{DISTILBERT, OpenData, Store, open_data, open_distilbert};

/// What a folder of photographs is scaled to.
const SIDE: usize = 32;

#[derive(clap::Subcommand)]
pub enum Arguments {
    /// A small ResNet from scratch. The defaults make `starter-resnet`
    Resnet(ResNetArguments),
    /// LoRA, LayerNorms and a head for DistilBERT. The defaults make `toxicity`
    Adapter(AdapterArguments),
}

#[derive(clap::Args)]
struct Shared {
    /// The .safetensors file to write, which `driftwise run --model` takes
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Part of the data to train on [default: train, where the data has splits]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// Train on the first N samples only
    #[arg(long, value_name = "N", value_parser = count(u32::MAX))]
    limit: Option<usize>,
    /// Decides the first weights and the order
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// `auto` takes a hardware GPU, else the CPU
    #[arg(long, value_name = "auto|cpu|gpu|cuda", default_value = "auto")]
    device: DeviceChoice,
}

#[derive(clap::Args)]
pub struct ResNetArguments {
    /// Labelled images; class folders are scaled to 32×32. The default is where Debian's dataset-fashion-mnist puts them
    #[arg(long, value_name = "NAME|PATH", default_value = "/usr/share/datasets/fashion-mnist")]
    data: String,
    #[command(flatten)]
    shared: Shared,
    /// Blocks in each of the three stages
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(18))]
    blocks: usize,
    /// Passes over the data
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = count(1000))]
    epochs: usize,
    /// Samples in a step
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = count(4096))]
    batch: usize,
    /// Adam's peak rate
    #[arg(long, default_value_t = 0.006, value_parser = share)]
    lr: f32,
}

#[derive(clap::Args)]
pub struct AdapterArguments {
    /// Labelled texts
    #[arg(long, value_name = "NAME|PATH", default_value = "civilcomments")]
    data: String,
    #[command(flatten)]
    shared: Shared,
    /// The DistilBERT to adapt
    #[arg(long, value_name = "PATH|HUB_ID", default_value = DISTILBERT)]
    base: String,
    /// The class names, in the order of their indices
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_value = "not toxic,toxic")]
    classes: Vec<String>,
    /// Rows to leave out at the end, to tune on later [default: 2000 of civilcomments, else 0]
    #[arg(long, value_name = "N")]
    hold_out: Option<usize>,
    /// Train only on texts of at most N characters, which is faster [default: 300 for civilcomments]
    #[arg(long, value_name = "N")]
    max_characters: Option<usize>,
    /// Correct the bias for this share of class 1 in use [default: 0.1 for civilcomments]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    class_rate: Option<f32>,
    /// LoRA's rank
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = count(256))]
    rank: usize,
    /// Longer texts are cut, in training and in use
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = count(4096))]
    max_tokens: usize,
    /// Passes over the data
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1000))]
    epochs: usize,
    /// Samples in a step
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = count(4096))]
    batch: usize,
    /// Adam's peak rate
    #[arg(long, default_value_t = 0.001, value_parser = share)]
    lr: f32,
}

fn count(most: u32) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=u64::from(most))
}

fn share(word: &str) -> Result<f32, &'static str> {
    word.parse().ok().filter(|share| *share > 0.0 && *share < 1.0).ok_or("give a number between 0 and 1")
}

pub async fn train(arguments: Arguments) -> Result<()> {
    let (Arguments::Resnet(ResNetArguments { shared, .. })
    | Arguments::Adapter(AdapterArguments { shared, .. })) = &arguments;
    let out = Staged::new(&shared.out)?;
    let (compute, _) = open_device(shared.device).await?;
    let trained = match &arguments {
        Arguments::Resnet(arguments) => resnet(arguments, &compute).await?,
        Arguments::Adapter(arguments) => adapter(arguments, &compute).await?,
    };
    out.commit(&trained.to_safetensors(Precision::Float32)?)?;
    tell(&format!("Wrote {0}. Try it with: driftwise run --model {0} --data ...", shared.out.display()));
    Ok(())
}

async fn resnet(arguments: &ResNetArguments, compute: &Compute) -> Result<Checkpoint> {
    let ResNetArguments { ref data, ref shared, blocks, epochs, batch, lr } = *arguments;
    let data = shared.training_data(data, &[], 0)?;
    let image = match data.sample(0)?.input {
        Input::Image(image) if image.width == image.height => image,
        _ => {
            return Err(bad_input(
                "a ResNet trains on square images; for text, use `driftwise train adapter`",
            ));
        }
    };
    let (mean, deviation) = (vec![0.5; image.channels], vec![0.25; image.channels]);
    let card = ImageCard { classes: data.classes().to_vec(), side: image.width, mean, deviation };
    let mut start = Blueprint::CifarResNet { blocks, channels: image.channels }
        .initialise(card.classes.len(), shared.seed);
    start.set_card(&card);
    let model = Model::resnet(start.clone(), compute)?;
    fit(&model, &data, Recipe { epochs, batch, lr, seed: shared.seed }, start).await
}

async fn adapter(arguments: &AdapterArguments, compute: &Compute) -> Result<Checkpoint> {
    let AdapterArguments { ref shared, ref base, ref classes, rank, max_tokens, epochs, batch, lr, .. } =
        *arguments;
    let is_starter = arguments.data == "civilcomments";
    let data = shared.training_data(
        &arguments.data,
        classes,
        arguments.hold_out.unwrap_or(if is_starter { 2000 } else { 0 }),
    )?;
    let data =
        short_texts(&data, arguments.max_characters.unwrap_or(if is_starter { 300 } else { usize::MAX }))?;
    let mut files = open_distilbert(base)?.files;
    let start = files.config.new_adapter(base, classes, rank, max_tokens, shared.seed);
    let correct = |adapter: &mut Checkpoint| {
        arguments
            .class_rate
            .or(is_starter.then_some(0.1))
            .map_or(Ok(()), |rate| correct_class_rate(adapter, &data, rate))
    };
    // Find out now, not after the training, if the correction can't be made.
    correct(&mut start.clone())?;

    files.adapter = Some(start.clone());
    let model = Model::distilbert(files, compute)?;
    let mut adapter = fit(&model, &data, Recipe { epochs, batch, lr, seed: shared.seed }, start).await?;
    correct(&mut adapter)?;
    Ok(adapter)
}

fn short_texts(data: &Dataset, most: usize) -> Result<Dataset> {
    let mut samples = (0..data.count()).map(|row| data.sample(row)).collect::<Result<Vec<_>, _>>()?;
    samples.retain(|sample| matches!(&sample.input, Input::Text(text) if text.chars().count() <= most));
    Dataset::new(samples, data.classes().to_vec())
        .context("an adapter trains on texts, no longer than --max-characters")
}

/// Lays the trained tensors over `start`, which has the card.
async fn fit(model: &Model, data: &Dataset, recipe: Recipe, mut start: Checkpoint) -> Result<Checkpoint> {
    tell(&format!("Training on {} samples, {} times over.", data.count(), recipe.epochs));
    let mut progress = Progress::of_items(data.count() * recipe.epochs);
    let mut smooth = None;
    let report = |samples, loss: f32| {
        let loss = *smooth.insert(smooth.map_or(loss, |smooth: f32| 0.95 * smooth + 0.05 * loss));
        progress.advance(samples, &format!("loss {loss:.3}"));
    };
    start.tensors.extend(driftwise_engine::train::train(model, data, recipe, report).await?.tensors);
    Ok(start)
}

impl Shared {
    fn training_data(&self, name: &str, classes: &[String], hold_out: usize) -> Result<Dataset> {
        let store = Store::from_environment()?;
        let data = match &self.split {
            Some(split) => open_data(&store, name, Some(split))?,
            None => OpenData::for_training(&store, name)?,
        };
        if classes.len() < 2 && data.modality() == Modality::Text {
            return Err(bad_input("text needs `driftwise train adapter`, with two or more --classes"));
        }
        let classes = data.photos().map_or_else(|| classes.to_vec(), |photos| photos.class_folders());
        let data = data.into_dataset(&classes, Some(Framing::new(SIDE, 3)))?;
        match data.count().saturating_sub(hold_out) {
            0 => Err(bad_input(format!(
                "holding out {hold_out} of {} rows leaves none; lower --hold-out",
                data.count()
            ))),
            kept => Ok(data.slice(0..kept.min(self.limit.unwrap_or(kept)))?),
        }
    }
}
