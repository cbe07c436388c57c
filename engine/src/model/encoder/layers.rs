//! The embeddings and the transformer layer. Tokens are packed: a batch is `[tokens, hidden]`.

use burn::tensor::Tensor;
use burn::tensor::activation::{gelu_approximate, relu};

use super::adapter::LoraLinear;
use super::config::{Activation, EncoderConfig};
use crate::Result;
use crate::compute::indices;
use crate::kernel::{Packing, attention, bucket, gelu, is_cpu};
use crate::model::layers::LayerNorm;
use crate::model::loader::Loader;
use crate::model::tokenizer::Sequence;
use crate::model::weights::ParamRef;
use crate::model::{Pass, Role};

pub(super) struct Embeddings {
    pub words: ParamRef<2>,
    positions: ParamRef<2>,
    /// One row for each of the two texts of a pair. RoBERTa has one for both, and DistilBERT none.
    segments: Option<ParamRef<2>>,
    norm: LayerNorm,
    first_position: usize,
}

impl Embeddings {
    pub fn load(loader: &mut Loader, config: &EncoderConfig) -> Result<Self> {
        let has_segments = loader.has_part("embeddings.token_type_embeddings");
        let mut table = |name: &str, role| {
            let name = format!("embeddings.{name}_embeddings.weight");
            let [rows, _] = loader.shape(&name)?;
            loader.take(&name, [rows, config.hidden_size], role)
        };
        Ok(Self {
            words: table("word", Role::Vocabulary)?,
            positions: table("position", Role::Body)?,
            segments: has_segments.then(|| table("token_type", Role::Body)).transpose()?,
            norm: loader.layer_norm("embeddings.LayerNorm", config.hidden_size, config.epsilon())?,
            first_position: config.first_position(),
        })
    }

    /// The most tokens in a sequence.
    pub fn places(&self) -> usize {
        self.positions.shape[0].saturating_sub(self.first_position)
    }

    /// `[tokens, hidden]`. On a GPU, filler rows round the count up.
    pub fn forward(&self, pass: &mut Pass, sequences: &[Sequence]) -> Tensor<2> {
        let (weights, positions) = (pass.weights, self.positions.of(pass.weights));
        let device = positions.device().without_autodiff();
        let mut tokens: Vec<(&Sequence, usize)> = sequences
            .iter()
            .flat_map(|sequence| (0..sequence.ids.len()).map(move |place| (sequence, place)))
            .collect();
        if !is_cpu(&device) {
            tokens.resize(bucket(tokens.len()), tokens[0]);
        }
        let ids: Vec<usize> = tokens.iter().map(|(sequence, place)| sequence.ids[*place]).collect();
        let mut places = positions
            .select(0, indices(tokens.iter().map(|(_, place)| self.first_position + place), &device));
        if let Some(segments) = &self.segments {
            let is_second = |(sequence, place): &(&Sequence, usize)| {
                segments.shape[0] > 1 && *place >= sequence.second_from
            };
            places = places
                + segments
                    .of(weights)
                    .select(0, indices(tokens.iter().map(is_second).map(usize::from), &device));
        }
        pass.drop_out_inside(self.norm.forward(weights, (weights.look_up(self.words, &ids), places)))
    }
}

pub(super) struct Layer {
    heads: usize,
    activation: Activation,
    query: LoraLinear,
    key: LoraLinear,
    value: LoraLinear,
    output: LoraLinear,
    attention_norm: LayerNorm,
    expand: LoraLinear,
    contract: LoraLinear,
    output_norm: LayerNorm,
}

impl Layer {
    pub fn load(loader: &mut Loader, index: usize, config: &EncoderConfig) -> Result<Self> {
        let (names, hidden) = (config.family.layer(index), config.hidden_size);
        let [inner, _] = loader.shape(&format!("{}.weight", names.expand))?;
        loader.depth = index + 1;
        Ok(Self {
            heads: config.num_attention_heads,
            activation: config.hidden_act,
            query: LoraLinear::load(loader, &names.query, hidden, hidden)?,
            key: LoraLinear::load(loader, &names.key, hidden, hidden)?,
            value: LoraLinear::load(loader, &names.value, hidden, hidden)?,
            output: LoraLinear::load(loader, &names.output, hidden, hidden)?,
            attention_norm: loader.layer_norm(&names.attention_norm, config.hidden_size, config.epsilon())?,
            expand: LoraLinear::load(loader, &names.expand, hidden, inner)?,
            contract: LoraLinear::load(loader, &names.contract, inner, hidden)?,
            output_norm: loader.layer_norm(&names.output_norm, config.hidden_size, config.epsilon())?,
        })
    }

    /// The layer's output for the tokens in `wanted`, which attend to those in `all`.
    /// Each is `[tokens, hidden]`, with its sequences' lengths.
    pub fn forward(
        &self,
        pass: &mut Pass,
        wanted: (Tensor<2>, &[usize]),
        all: (Tensor<2>, &[usize]),
    ) -> Tensor<2> {
        let ((x, query_lengths), (context, lengths), weights) = (wanted, all, pass.weights);
        let inputs = [
            self.query.forward(weights, x.clone()),
            self.key.forward(weights, context.clone()),
            self.value.forward(weights, context),
        ];
        let attended = attention(inputs, Packing { query_lengths, lengths, heads: self.heads });
        let x = self
            .attention_norm
            .forward(weights, (x, pass.drop_out_inside(self.output.forward(weights, attended))));
        let inner = self.expand.forward(weights, x.clone());
        let inner = match self.activation {
            Activation::Gelu => gelu(inner),
            Activation::GeluNew => gelu_approximate(inner),
            Activation::Relu => relu(inner),
        };
        self.output_norm.forward(weights, (x, pass.drop_out_inside(self.contract.forward(weights, inner))))
    }
}
