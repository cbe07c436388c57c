//! Networks and their weights. A network is a pure function of the weights that it is handed,
//! so the frozen model and any number of adapted ones share it and every tensor left unchanged.

/// Returns from the function with an [`Error::Model`], whose message is written as for `format!`.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::Error::Model(format!($($message)+)))
    };
}

mod checkpoint;
mod classes;
mod encoder;
mod image;
mod layers;
mod live;
mod loader;
mod low_rank;
mod pass;
mod seeded;
mod tokenizer;
mod translator;
mod weights;

use std::rc::Rc;

use burn::tensor::{Device, Tensor};
use driftwise_protocol::{Input, Modality, Task};

pub use self::image::{Attention, ImageCard};
pub use checkpoint::{Array, Checkpoint, Storage, decode_floats};
pub use encoder::{AdapterCard, EncoderConfig, EncoderFiles, LowRank, adapter_base};
pub(crate) use pass::{BatchStatistics, Pass};
pub use seeded::Architecture;
pub(crate) use tokenizer::Lexicon;
pub use tokenizer::{byte_pair_tokenizer, with_settings, word_piece_tokenizer};
pub use translator::Translator;
pub(crate) use weights::{Layout, OwnRows, ParamId, Role, Weights};

use crate::compute::{read, read_rows};
use crate::{Compute, Error, Result};
use driftwise_data::ImagePreprocessing;
use driftwise_data::picture::Picture;
use loader::Loader;
use tokenizer::Tokenizer;

/// An encoder and a head. Each row of their output is one decision.
pub(crate) trait Network {
    fn modality(&self) -> Modality;

    fn task(&self) -> Task {
        Task::Classification
    }

    fn image_preprocessing(&self) -> Option<ImagePreprocessing> {
        None
    }

    fn tokenizer(&self) -> Option<&Tokenizer> {
        None
    }

    /// Returns the number of transformer layers.
    fn layers(&self) -> usize {
        0
    }

    /// Checks that this network can read the input.
    fn check(&self, input: &Input) -> Result<()>;

    /// Encodes the inputs as `[decisions, features]`.
    fn encode(&self, pass: &mut Pass, inputs: &[Input]) -> Result<Tensor<2>>;

    /// Encodes augmented images, each `[side, side, channels]`, as `[batch, features]`.
    fn encode_pictures(&self, _: &mut Pass, _: &[Picture]) -> Result<Tensor<2>> {
        Err(wrong_modality(self.modality(), Modality::Image))
    }

    /// Maps `[decisions, features]` to the input of the head's output layer.
    fn last_hidden(&self, _: &Weights, features: Tensor<2>) -> Tensor<2> {
        features
    }

    /// Maps `[decisions, features]` to logits, `[decisions, classes]`.
    fn head(&self, weights: &Weights, features: Tensor<2>) -> Tensor<2>;
}

/// A trained model on a device. Cloning it is cheap.
#[derive(Clone)]
pub struct Model {
    pub(crate) network: Rc<dyn Network>,
    pub(crate) layout: Rc<Layout>,
    pub(crate) source: Weights,
    pub(crate) compute: Compute,
    classes: Vec<String>,
    notes: Vec<String>,
    fingerprint: String,
}

impl Model {
    /// Loads a ResNet, ResNeXt or Wide ResNet from a `.safetensors` file's bytes.
    pub fn resnet_from_safetensors(bytes: &[u8], compute: &Compute) -> Result<Self> {
        Self::image(Checkpoint::from_safetensors(bytes)?, compute)
    }

    /// Loads a fine-tuned DistilBERT, BERT, RoBERTa or XLM-R from the bytes of the `config.json`,
    /// `tokenizer.json` and `model.safetensors` that `transformers` saved.
    pub fn from_transformers(
        config: &[u8],
        tokenizer: &[u8],
        weights: &[u8],
        compute: &Compute,
    ) -> Result<Self> {
        let (config, weights) = (EncoderConfig::from_json(config)?, Checkpoint::from_safetensors(weights)?);
        Self::encoder(EncoderFiles { config, tokenizer: tokenizer.to_vec(), weights, adapter: None }, compute)
    }

    /// Returns the class names, or their indices where the weights do not name them.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    #[doc(hidden)]
    pub fn modality(&self) -> Modality {
        self.network.modality()
    }

    /// Returns the image preprocessing, or `None` for a text model.
    #[doc(hidden)]
    pub fn image_preprocessing(&self) -> Option<ImagePreprocessing> {
        self.network.image_preprocessing()
    }

    #[doc(hidden)]
    pub fn task(&self) -> Task {
        self.network.task()
    }

    /// Checks that the model fits data of this modality and task.
    #[doc(hidden)]
    pub fn check_kind(&self, modality: Modality, task: Task) -> Result<()> {
        check_kind(&*self.network, modality, task)
    }

    /// Returns the token ids of each sequence that the model reads for an input.
    #[doc(hidden)]
    pub fn token_ids(&self, input: &Input) -> Result<Vec<Vec<usize>>> {
        let sequences = self.tokenizer()?.sequences(std::slice::from_ref(input))?;
        Ok(sequences.into_iter().map(|sequence| sequence.ids).collect())
    }

    pub(crate) fn tokenizer(&self) -> Result<&Tokenizer> {
        self.network.tokenizer().ok_or_else(|| wrong_modality(Modality::Image, Modality::Text))
    }

    /// Returns the frozen model's logits, `[decisions, classes]`.
    #[doc(hidden)]
    pub async fn logits(&self, inputs: &[Input]) -> Result<Vec<Vec<f32>>> {
        read_rows(self.outputs(&self.source, inputs)?).await
    }

    /// Returns the frozen model's probabilities and features, each with a row a decision.
    #[doc(hidden)]
    pub async fn probabilities_and_features(&self, inputs: &[Input]) -> Result<[Vec<Vec<f32>>; 2]> {
        let features = self.network.encode(&mut Pass::new(&self.source, 1.0), inputs)?;
        let probabilities = crate::kernel::softmax(self.network.head(&self.source, features.clone()));
        Ok([read_rows(probabilities).await?, read_rows(features).await?])
    }

    /// Returns the logits, `[decisions, classes]`, with BatchNorm's running statistics.
    pub(crate) fn outputs(&self, weights: &Weights, inputs: &[Input]) -> Result<Tensor<2>> {
        let features = self.network.encode(&mut Pass::new(weights, 1.0), inputs)?;
        Ok(self.network.head(weights, features))
    }

    #[doc(hidden)]
    pub fn has_batch_norm(&self) -> bool {
        !self.layout.statistics().is_empty()
    }

    /// Returns what a method's defaults depend on, for an image model.
    #[doc(hidden)]
    pub fn image_model(&self) -> Option<driftwise_protocol::ImageModel> {
        self.image_preprocessing().map(|image| driftwise_protocol::ImageModel {
            is_large: image.side > driftwise_data::shift::LARGEST_SMALL_SIDE,
            is_grey: image.channels == 1,
            classes: self.classes.len(),
            has_batch_norm: self.has_batch_norm(),
        })
    }

    /// Reads every tensor of these weights back to the host.
    pub(crate) async fn checkpoint(&self, weights: &Weights) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint::default();
        for id in self.layout.select(|_| true) {
            let (param, mut values) = (self.layout.get(id), read(weights.flat(id)).await?);
            if let Some(own) = weights.own_rows.as_ref().filter(|_| param.role == Role::Vocabulary) {
                let (rows, width) = (read(own.values.clone()).await?, param.shape[1]);
                for (word, place) in own.places.iter() {
                    values[word * width..][..width].copy_from_slice(&rows[place * width..][..width]);
                }
            }
            checkpoint.tensors.insert(param.name.clone(), Array { shape: param.shape.clone(), values });
        }
        Ok(checkpoint)
    }

    pub(crate) fn device(&self) -> &Device {
        &self.compute.device
    }

    /// Returns the assumptions that were made in loading.
    pub(crate) fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Returns a hash that tells models apart, but is the same for a model and its 8-bit copy.
    pub(crate) fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn assemble(network: impl Network + 'static, mut loader: Loader, classes: Vec<String>) -> Result<Self> {
        if classes.len() < 2 {
            refuse!("the model has one output; a classifier needs two or more");
        }
        let (compute, notes) = (loader.compute.clone(), std::mem::take(&mut loader.checkpoint.notes));
        let (layout, source, fingerprint) = loader.finish()?;
        let (network, layout) = (Rc::new(network), Rc::new(layout));
        Ok(Self { network, layout, source, compute, classes, notes, fingerprint })
    }
}

fn check_kind(network: &dyn Network, modality: Modality, task: Task) -> Result<()> {
    if network.modality() != modality {
        return Err(wrong_modality(network.modality(), modality));
    }
    let hint = match (network.task(), task) {
        (own, _) if own == task => return Ok(()),
        (Task::Tagging, Task::Classification) => {
            ". A file of tags has a word first and its tag last on each line, or lists `tokens` in each row"
        }
        _ => "",
    };
    refuse!("the model is for {}, but the data is for {}{hint}", network.task().noun(), task.noun())
}

fn wrong_modality(model: Modality, data: Modality) -> Error {
    Error::Model(format!("the model reads {}, but the data is {}", model.noun(), data.noun()))
}
