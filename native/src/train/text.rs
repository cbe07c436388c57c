//! `driftwise train adapter` and `driftwise train full` fine-tune an encoder. The data decides the task.

use std::path::Path;

use anyhow::Result;
use driftwise_engine::model::{AdapterCard, Checkpoint, EncoderConfig, EncoderFiles, LowRank, Storage};
use driftwise_engine::train::{Recipe, correct_class_rate, shortened};
use driftwise_engine::{Compute, Model};
use driftwise_protocol::{Modality, Task};

use super::fit::fit;
use super::{Examples, NO_LABELS, PLAIN, Shared};
use crate::failure::{bad_input, refuse, tell};
use crate::files::{self, Kind, Outputs, Sharing};
use crate::flags::numbers::{count, share};
use crate::store::{DISTILBERT, TextParts, XLM_ROBERTA, open_encoder, tokenizer_config};

/// WILDS's recipe for CivilComments.
const WILDS: Recipe =
    Recipe { epochs: 5, lr: 1e-5, warm_up: 0.0, weight_decay: 0.01, dropout: 0.1, clip: Some(1.0), ..PLAIN };
const WILDS_TOKENS: usize = 300;

#[derive(clap::Args)]
pub struct Arguments {
    /// Labelled texts, tagged sentences, or questions with their answers
    #[arg(long, value_name = "NAME|PATH", default_value = "civilcomments")]
    data: String,
    #[command(flatten)]
    pub(super) shared: Shared,
    /// The encoder to start from [default: DistilBERT for texts, else XLM-R base]
    #[arg(long, value_name = "PATH|HUB_ID")]
    base: Option<String>,
    /// The class names, in the order of their indices [default: the data's]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    classes: Vec<String>,
    /// Train faster on texts of at most N characters; a passage is cut down around its answer [default: 300 for the `toxicity` adapter]
    #[arg(long, value_name = "N", value_parser = count(u32::MAX))]
    max_characters: Option<usize>,
    /// Correct the bias for this share of class 1 in use [default: 0.1 for the `toxicity` adapter]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    class_rate: Option<f32>,
    /// The most tokens in a sequence, in training and in use [default: 300 for texts, 128 for sentences, 384 for questions]
    #[arg(long, value_name = "N", value_parser = count(4096))]
    max_tokens: Option<usize>,
}

#[derive(clap::Args)]
pub struct AdapterArguments {
    #[command(flatten)]
    pub(super) text: Arguments,
    /// LoRA's rank [default: 8 on queries and values for texts, else 4 on every linear layer]
    #[arg(long, value_name = "N", value_parser = count(256))]
    rank: Option<usize>,
}

pub async fn adapter(arguments: &AdapterArguments, compute: &Compute) -> Result<()> {
    let AdapterArguments { text, rank } = arguments;
    let (shared, is_starter) = (&text.shared, text.data == "civilcomments");
    let (examples, card, parts) = text.prepare(is_starter.then_some(300))?;
    let output = Outputs::new(shared.force).file("--out", &shared.out, Kind::Adapter)?;
    // With six times as many low-rank pairs, half precision keeps the file small.
    let (everywhere, clipped) = (LowRank::Everywhere(rank.unwrap_or(4)), Recipe { clip: Some(1.0), ..PLAIN });
    let (low_rank, recipe, precision) = match card.task {
        Task::Classification => (LowRank::QueriesAndValues(rank.unwrap_or(8)), PLAIN, Storage::Float32),
        // At 2e-3, XLM-R collapses on named entities.
        Task::Tagging => (everywhere, Recipe { lr: 5e-4, ..clipped }, Storage::Float16),
        Task::Answering => (everywhere, clipped, Storage::Float16),
    };
    let class_rate = text.class_rate.or(is_starter.then_some(0.1));
    let model = text.untrained(parts.files, &card, low_rank, (&examples, class_rate), compute)?;
    fit(&model, &examples, shared.recipe(recipe), shared, |mut trained| {
        correct_bias(&mut trained, &examples, class_rate)?;
        trained.set_card(&card);
        output.write(&trained.to_safetensors(precision)?)
    })
    .await
}

pub async fn full(arguments: &Arguments, compute: &Compute) -> Result<()> {
    let (shared, class_rate) = (&arguments.shared, arguments.class_rate);
    let (examples, card, TextParts { config_json, files }) = arguments.prepare(None)?;
    let names =
        ["model.safetensors", "tokenizer.json", "tokenizer_config.json", "config.json"].map(Into::into);
    let output =
        Outputs::new(shared.force).folder(&shared.out, "train full", names.into(), Sharing::Shared)?;
    let recipe = match card.task {
        Task::Classification => WILDS,
        Task::Tagging => Recipe { epochs: 10, batch: 32, lr: 2e-5, weight_decay: 0.0, ..WILDS },
        Task::Answering => Recipe { epochs: 2, lr: 3e-5, warm_up: 0.1, weight_decay: 0.0, ..WILDS },
    };
    let (tokenizer, config) = (files.tokenizer.clone(), EncoderConfig::from_json(&config_json)?);
    let tokenizer_config = Some(tokenizer_config(&card.base)?).filter(|json| json.is_object());
    let model = arguments.untrained(files, &card, LowRank::Nowhere, (&examples, class_rate), compute)?;
    fit(&model, &examples, shared.recipe(recipe), shared, |mut trained| {
        correct_bias(&mut trained, &examples, class_rate)?;
        let (config, weights) = EncoderFiles::for_transformers(&config, &card, trained);
        output.write(|folder| {
            let write = |name: &str, bytes: &[u8]| files::write(&folder.join(name), bytes);
            write("model.safetensors", &weights.to_safetensors(Storage::ForPyTorch)?)?;
            write("tokenizer.json", &tokenizer)?;
            tokenizer_config
                .iter()
                .try_for_each(|json| write("tokenizer_config.json", json.to_string().as_bytes()))?;
            write("config.json", &config).map(|()| true)
        })
    })
    .await
}

fn correct_bias(trained: &mut Checkpoint, examples: &Examples, class_rate: Option<f32>) -> Result<()> {
    Ok(class_rate.map_or(Ok(()), |rate| correct_class_rate(trained, &examples.training, rate))?)
}

impl Arguments {
    fn prepare(&self, usual_max_characters: Option<usize>) -> Result<(Examples, AdapterCard, TextParts)> {
        let data = self.shared.open(&self.data, self.shared.split.as_deref())?;
        if data.modality() != Modality::Text {
            refuse!("an encoder trains on texts; for images, use `driftwise train resnet`");
        }
        let task = data.task();
        let (base, max_tokens) = match task {
            Task::Classification => (DISTILBERT, WILDS_TOKENS),
            _ => (XLM_ROBERTA, EncoderConfig::usual_max_tokens(task)),
        };
        // The path is made absolute, so that an adapter finds its base from any folder.
        let base = self.base.as_deref().unwrap_or(base);
        let base =
            Path::new(base).canonicalize().map_or(base.to_owned(), |folder| folder.display().to_string());
        let card = AdapterCard {
            base,
            task,
            classes: if self.classes.is_empty() { data.classes()? } else { self.classes.clone() },
            max_tokens: self.max_tokens.unwrap_or(max_tokens),
        };
        if card.classes.len() < 2 && task != Task::Answering {
            let why = if card.classes.is_empty() { NO_LABELS } else { "a model needs two or more --classes" };
            return Err(bad_input(why));
        }
        let mut examples =
            self.shared.examples(&self.data, data, |data| data.into_dataset(&card.classes, None))?;
        if let Some(most) = self.max_characters.or(usual_max_characters) {
            examples.training = shortened(&examples.training, most, self.shared.seed)?;
        }
        if task == Task::Classification {
            tell(&format!("The classes are {}.", card.classes.join(", ")));
        }
        let parts = open_encoder(&card.base)?;
        parts.files.weights.notes.iter().for_each(|note| tell(note));
        Ok((examples, card, parts))
    }

    fn untrained(
        &self,
        mut files: EncoderFiles,
        card: &AdapterCard,
        low_rank: LowRank,
        (examples, class_rate): (&Examples, Option<f32>),
        compute: &Compute,
    ) -> Result<Model> {
        let start = files.new_adapter(card, low_rank, self.shared.seed)?;
        // Find out now, not after the training, if the correction can't be made.
        correct_bias(&mut start.clone(), examples, class_rate)?;
        files.adapter = Some(start);
        Ok(Model::encoder(files, compute)?)
    }
}
