//! `driftwise train` holds the recipes that make source models.

mod fit;
mod resnet;
mod text;

use std::path::PathBuf;

use anyhow::Result;
use driftwise_data::Label;
use driftwise_engine::train::Recipe;
use driftwise_engine::{Config, Dataset, DeviceChoice};

use crate::device::open_device;
use crate::failure::{bad_input, refuse, tell};
use crate::files::Force;
use crate::flags::ReadingFlags;
use crate::flags::numbers::{count, share};
use crate::inputs::{list_skipped, wanted};
use crate::store::{OpenData, Store, Wanted};

#[derive(clap::Subcommand)]
pub enum Arguments {
    /// A small ResNet from scratch. The defaults make `starter-resnet`
    Resnet(resnet::Arguments),
    /// LoRA, LayerNorms and a head for a text encoder. The defaults make `toxicity`
    Adapter(text::AdapterArguments),
    /// All of a text encoder, as a folder that `transformers` loads. The defaults are WILDS's for CivilComments
    Full(text::Arguments),
}

#[derive(clap::Args)]
#[command(
    after_help = "Training that is stopped goes on from OUT.state when the same command is given again."
)]
struct Shared {
    /// What to write, which `driftwise run --model` takes: a .safetensors file, or for `full` a folder
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Part of the data to train on [default: train, where the data has splits]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    #[command(flatten)]
    reading: ReadingFlags,
    /// Languages or sets to train on [default: en, where the data has it]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    domains: Vec<String>,
    /// Train on the first N samples only
    #[arg(long, value_name = "N", value_parser = count(u32::MAX))]
    limit: Option<usize>,
    /// Rows to leave out at the end [default: 2000 of civilcomments, else 0]
    #[arg(long, value_name = "N")]
    hold_out: Option<usize>,
    /// Split to score after each epoch; the best epoch is kept [default: the rows held out, else val or dev]
    #[arg(long, value_name = "NAME")]
    validation: Option<String>,
    /// Score only its first N samples; 0 skips validation
    #[arg(long, value_name = "N")]
    validation_limit: Option<usize>,
    /// Passes over the data [default: the recipe's, which training prints]
    #[arg(long, value_name = "N", value_parser = count(1000))]
    epochs: Option<usize>,
    /// Samples in a step [default: the recipe's]
    #[arg(long, value_name = "N", value_parser = count(4096))]
    batch: Option<usize>,
    /// Adam's peak rate [default: the recipe's]
    #[arg(long, value_parser = share)]
    lr: Option<f32>,
    /// Decides the first weights and the order
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How often the state to go on from is saved
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    save_every: u64,
    /// `auto` takes a hardware GPU, else the CPU
    #[arg(long, value_name = "auto|cpu|gpu|cuda", default_value = "auto")]
    device: DeviceChoice,
    #[command(flatten)]
    force: Force,
}

const NO_LABELS: &str = "the data has no labels, and training needs them; --label-column names their column";

/// The defaults that each recipe overrides.
const PLAIN: Recipe = Recipe {
    epochs: 1,
    batch: 16,
    lr: 1e-3,
    warm_up: 0.1,
    weight_decay: 0.0,
    dropout: 0.0,
    clip: None,
    seed: 0,
};

pub async fn train(arguments: Arguments) -> Result<()> {
    let shared = match &arguments {
        Arguments::Resnet(arguments) => &arguments.shared,
        Arguments::Adapter(arguments) => &arguments.text.shared,
        Arguments::Full(arguments) => &arguments.shared,
    };
    let (compute, _) = open_device(shared.device).await?;
    match &arguments {
        Arguments::Resnet(arguments) => resnet::train(arguments, &compute).await?,
        Arguments::Adapter(arguments) => text::adapter(arguments, &compute).await?,
        Arguments::Full(arguments) => text::full(arguments, &compute).await?,
    }
    tell(&format!("Wrote {0}. Try it with: driftwise run --model {0} --data ...", shared.out.display()));
    Ok(())
}

/// Keeps the samples that have a class, tags or a span, since the others teach a model nothing.
fn labelled(data: Dataset) -> Result<Dataset> {
    let teaches = |label: &Option<Label>| label.as_ref().is_some_and(|label| !label.is_unanswerable());
    match data.labels().filter(teaches).count() {
        0 => Err(bad_input(NO_LABELS)),
        all if all == data.count() => Ok(data),
        some => {
            tell(&format!("Left out {} samples that have no label or no answer.", data.count() - some));
            Ok(data.filter(|sample| teaches(&sample.label))?)
        }
    }
}

struct Examples {
    training: Dataset,
    validation: Option<Dataset>,
}

impl Shared {
    fn recipe(&self, usual: Recipe) -> Recipe {
        Recipe {
            epochs: self.epochs.unwrap_or(usual.epochs),
            batch: self.batch.unwrap_or(usual.batch),
            lr: self.lr.unwrap_or(usual.lr),
            seed: self.seed,
            ..usual
        }
    }

    fn open(&self, name: &str, split: Option<&str>) -> Result<OpenData> {
        let mut config = Config::default();
        self.reading.apply(&mut config);
        let wanted = Wanted { split, domains: &self.domains, prefers_english: true, ..wanted(&config) };
        let store = Store::from_environment()?;
        if split.is_some() {
            OpenData::open(&store, name, wanted)
        } else {
            OpenData::for_training(&store, name, wanted)
        }
    }

    /// Splits `data`, the training split of `name`, for training and validation. `read` loads any split.
    fn examples(
        &self,
        name: &str,
        data: OpenData,
        read: impl Fn(OpenData) -> Result<Dataset>,
    ) -> Result<Examples> {
        let (split, data) = (data.split.clone(), read(data)?);
        list_skipped(&data);
        data.notes().iter().for_each(|note| tell(note));
        let hold_out = self.hold_out.unwrap_or(if name == "civilcomments" { 2000 } else { 0 });
        let kept = data.count().saturating_sub(hold_out);
        if kept == 0 {
            refuse!("holding out {hold_out} of {} rows leaves none; lower --hold-out", data.count());
        }
        let validation = match &self.validation {
            _ if self.validation_limit == Some(0) => None,
            Some(split) => Some(read(self.open(name, Some(split))?)?),
            None if hold_out > 0 => Some(data.slice(kept..data.count())?),
            None => {
                let other = self.open(name, Some("val")).ok().filter(|other| other.split != split);
                other.map(read).transpose()?
            }
        };
        let training = labelled(data.slice(0..kept.min(self.limit.unwrap_or(kept)))?)?;
        let validation = validation.map(|data| data.slice(0..self.validation_limit.unwrap_or(usize::MAX)));
        Ok(Examples { training, validation: validation.transpose()? })
    }
}
