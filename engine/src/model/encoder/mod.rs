//! One transformer encoder for DistilBERT, BERT, RoBERTa and XLM-R, under `transformers`' tensor names.

mod adapter;
mod config;
mod family;
mod files;
mod head;
mod layers;

use burn::tensor::Tensor;
use driftwise_protocol::{Input, Modality, Task};

pub use adapter::{AdapterCard, LowRank, adapter_base};
pub use config::EncoderConfig;
pub use files::EncoderFiles;

use super::loader::Loader;
use super::tokenizer::Tokenizer;
use super::{Model, Network, Pass, Weights};
use crate::compute::indices;
use crate::kernel::starts;
use crate::{Compute, Result};
use driftwise_data::numbered_classes;
use head::Head;
use layers::{Embeddings, Layer};

struct Encoder {
    task: Task,
    tokenizer: Tokenizer,
    embeddings: Embeddings,
    layers: Vec<Layer>,
    head: Head,
}

impl Network for Encoder {
    fn modality(&self) -> Modality {
        Modality::Text
    }

    fn task(&self) -> Task {
        self.task
    }

    fn tokenizer(&self) -> Option<&Tokenizer> {
        Some(&self.tokenizer)
    }

    fn layers(&self) -> usize {
        self.layers.len()
    }

    fn check(&self, input: &Input) -> Result<()> {
        super::check_kind(self, input.modality(), input.task())
    }

    /// Returns the last hidden state of each text's or word's first token, `[decisions, hidden]`.
    ///
    /// An answer's start and end have no features, so there it returns logits, `[2 × windows, max_tokens]`.
    fn encode(&self, pass: &mut Pass, inputs: &[Input]) -> Result<Tensor<2>> {
        inputs.iter().try_for_each(|input| self.check(input))?;
        let sequences = self.tokenizer.sequences(inputs)?;
        let (lengths, read): (Vec<_>, Vec<_>) =
            sequences.iter().map(|sequence| (sequence.ids.len(), sequence.read.len())).unzip();
        let mut x = self.embeddings.forward(pass, &sequences);
        for (index, layer) in self.layers.iter().enumerate() {
            let mut wanted = (x.clone(), lengths.as_slice());
            // The last layer computes only the tokens that the head reads.
            if index + 1 == self.layers.len() {
                let rows = starts(&lengths).zip(&sequences);
                let rows =
                    rows.flat_map(|(start, sequence)| sequence.read.iter().map(move |place| start + place));
                wanted = (wanted.0.select(0, indices(rows, &x.device().without_autodiff())), &read);
            }
            x = layer.forward(pass, wanted, (x, &lengths));
            x = pass.drop_out(x);
        }
        Ok(match self.task {
            Task::Answering => {
                head::by_window(self.head.forward(pass.weights, x), &read, self.tokenizer.max_tokens)
            }
            _ => x,
        })
    }

    fn last_hidden(&self, weights: &Weights, features: Tensor<2>) -> Tensor<2> {
        self.head.hidden(weights, features)
    }

    /// Maps `[decisions, hidden]` to `[decisions, classes]`. An answer's logits pass through.
    fn head(&self, weights: &Weights, features: Tensor<2>) -> Tensor<2> {
        if self.task == Task::Answering { features } else { self.head.forward(weights, features) }
    }
}

impl Model {
    #[doc(hidden)]
    pub fn encoder(mut files: EncoderFiles, compute: &Compute) -> Result<Self> {
        let card = files.merge()?;
        let EncoderFiles { config, tokenizer, weights, .. } = files;
        let mut loader = Loader::new(weights, compute);
        let embeddings = Embeddings::load(&mut loader, &config)?;
        let layers: Vec<Layer> = (0..config.num_hidden_layers)
            .map(|index| Layer::load(&mut loader, index, &config))
            .collect::<Result<_>>()?;
        loader.depth = layers.len() + 1;
        let head = Head::load(&mut loader, &config, &card)?;

        let AdapterCard { task, classes, max_tokens, .. } = card;
        let max_tokens = max_tokens.min(embeddings.places());
        let tokenizer = Tokenizer::from_json(&tokenizer, max_tokens, embeddings.words.shape[0])?;
        if !tokenizer.has_room(task) {
            refuse!("the model reads at most {max_tokens} tokens, which leaves no room for text");
        }
        // An answer's classes are the token positions in a window.
        let classes = if task == Task::Answering { numbered_classes(max_tokens) } else { classes };
        Self::assemble(Encoder { task, tokenizer, embeddings, layers, head }, loader, classes)
    }
}
