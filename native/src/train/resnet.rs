//! `driftwise train resnet` trains a small ResNet from scratch.

use anyhow::Result;
use driftwise_data::ImagePreprocessing;
use driftwise_engine::model::{Architecture, ImageCard, Storage};
use driftwise_engine::train::Recipe;
use driftwise_engine::{Compute, Model};
use driftwise_protocol::{Input, Modality};

use super::fit::fit;
use super::{PLAIN, Shared};
use crate::failure::bad_input;
use crate::files::{Kind, Outputs};
use crate::flags::numbers::{bits, count};

/// The side, in pixels, to which a folder of photographs is scaled.
const SIDE: usize = 32;
const RECIPE: Recipe = Recipe { epochs: 2, batch: 64, lr: 0.006, ..PLAIN };

#[derive(clap::Args)]
pub struct Arguments {
    /// Labelled images; class folders are scaled to 32×32. The default is where Debian's dataset-fashion-mnist puts them
    #[arg(long, value_name = "NAME|PATH", default_value = "/usr/share/datasets/fashion-mnist")]
    data: String,
    #[command(flatten)]
    pub(super) shared: Shared,
    /// Blocks in each of the three stages
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(18))]
    blocks: usize,
    /// How many bits of a 16-bit image are used, such as 12
    #[arg(long, value_name = "BITS", value_parser = bits())]
    bit_depth: Option<u8>,
}

pub async fn train(arguments: &Arguments, compute: &Compute) -> Result<()> {
    let Arguments { data: name, shared, blocks, bit_depth } = arguments;
    let refusal = || bad_input("a ResNet trains on square images; for text, use `driftwise train adapter`");
    let data =
        Some(shared.open(name, shared.split.as_deref())?).filter(|data| data.modality() == Modality::Image);
    let data = data.ok_or_else(refusal)?;
    let (classes, preprocessing) = (data.classes()?, ImagePreprocessing::new(SIDE, 3).with_bits(*bit_depth));
    let examples = shared.examples(name, data, |data| data.into_dataset(&classes, Some(preprocessing)))?;
    let output = Outputs::new(shared.force).file("--out", &shared.out, Kind::Resnet)?;
    let image = match examples.training.sample(0)?.input {
        Input::Image(image) if image.width == image.height => image,
        _ => return Err(refusal()),
    };
    let (mean, deviation) = (vec![0.5; image.channels], vec![0.25; image.channels]);
    let card = ImageCard::new(examples.training.classes().to_vec(), image.width, mean, deviation);
    let architecture = Architecture::CifarResNet { blocks: *blocks, channels: image.channels };
    let mut start = architecture.initialise(card.classes.len(), shared.seed);
    start.set_card(&card);
    fit(&Model::image(start, compute)?, &examples, shared.recipe(RECIPE), shared, |mut trained| {
        trained.set_card(&card);
        output.write(&trained.to_safetensors(Storage::Float32)?)
    })
    .await
}
