//! The embeddings and the transformer layer. Tokens are packed: a batch is `[tokens, hidden]`.

use burn::tensor::Tensor;
use burn::tensor::activation::{gelu_approximate, relu};

use super::adapter::LoraLinear;
use super::config::{Activation, EncoderConfig};
use crate::Result;
use crate::compute::indices;
use crate::kernel::{Packing, attention, gelu};
use crate::model::layers::LayerNorm;
use crate::model::loader::Loader;
use crate::model::tokenizer::Sequence;
use crate::model::weights::ParamRef;
use crate::model::{Pass, Role};

pub(super) struct Embeddings {
    pub words: ParamRef<2>,
    positions: ParamRef<2>,
    /// The token-type embeddings. BERT has a row for each text of a pair, RoBERTa one, and DistilBERT none.
    token_types: Option<ParamRef<2>>,
    norm: LayerNorm,
    first_position: usize,
}

impl Embeddings {
    pub fn load(loader: &mut Loader, config: &EncoderConfig) -> Result<Self> {
        let has_token_types = loader.has_part("embeddings.token_type_embeddings");
        let mut matrix = |name: &str, role| {
            let name = format!("embeddings.{name}_embeddings");
            let [rows, _] = loader.weight_shape(&name)?;
            loader.take(&format!("{name}.weight"), [rows, config.hidden_size], role)
        };
        Ok(Self {
            words: matrix("word", Role::Vocabulary)?,
            positions: matrix("position", Role::Body)?,
            token_types: has_token_types.then(|| matrix("token_type", Role::Body)).transpose()?,
            norm: loader.layer_norm("embeddings.LayerNorm", config.hidden_size, config.epsilon())?,
            first_position: config.first_position(),
        })
    }

    /// Returns the most tokens that a sequence may have.
    pub fn places(&self) -> usize {
        self.positions.shape[0].saturating_sub(self.first_position)
    }

    /// Embeds the sequences as `[tokens, hidden]`.
    pub fn forward(&self, pass: &mut Pass, sequences: &[Sequence]) -> Tensor<2> {
        let (weights, positions) = (pass.weights, self.positions.of(pass.weights));
        let device = positions.device().without_autodiff();
        let tokens: Vec<(&Sequence, usize)> = sequences
            .iter()
            .flat_map(|sequence| (0..sequence.ids.len()).map(move |place| (sequence, place)))
            .collect();
        let ids: Vec<usize> = tokens.iter().map(|(sequence, place)| sequence.ids[*place]).collect();
        let mut places = positions
            .select(0, indices(tokens.iter().map(|(_, place)| self.first_position + place), &device));
        if let Some(token_types) = &self.token_types {
            let is_second = |(sequence, place): &(&Sequence, usize)| {
                token_types.shape[0] > 1 && *place >= sequence.second_from
            };
            let types = indices(tokens.iter().map(is_second).map(usize::from), &device);
            places = places + token_types.of(weights).select(0, types);
        }
        pass.drop_out_inside(self.norm.forward(weights, (weights.look_up(self.words, &ids), places)))
    }
}

/// Packed tokens, `[tokens, hidden]`, with the lengths of their sequences.
type Tokens<'a> = (Tensor<2>, &'a [usize]);

pub(super) struct Layer {
    heads: usize,
    activation: Activation,
    query: LoraLinear,
    key: LoraLinear,
    value: LoraLinear,
    output: LoraLinear,
    attention_norm: LayerNorm,
    fc1: LoraLinear,
    fc2: LoraLinear,
    output_norm: LayerNorm,
}

impl Layer {
    pub fn load(loader: &mut Loader, index: usize, config: &EncoderConfig) -> Result<Self> {
        let (names, hidden) = (config.family.layer(index), config.hidden_size);
        let [inner, _] = loader.weight_shape(&names.fc1)?;
        loader.depth = index + 1;
        Ok(Self {
            heads: config.num_attention_heads,
            activation: config.hidden_act,
            query: LoraLinear::load(loader, &names.query, hidden, hidden)?,
            key: LoraLinear::load(loader, &names.key, hidden, hidden)?,
            value: LoraLinear::load(loader, &names.value, hidden, hidden)?,
            output: LoraLinear::load(loader, &names.output, hidden, hidden)?,
            attention_norm: loader.layer_norm(&names.attention_norm, hidden, config.epsilon())?,
            fc1: LoraLinear::load(loader, &names.fc1, hidden, inner)?,
            fc2: LoraLinear::load(loader, &names.fc2, inner, hidden)?,
            output_norm: loader.layer_norm(&names.output_norm, hidden, config.epsilon())?,
        })
    }

    /// Maps the tokens in `wanted`, `[queries, hidden]`, to the same shape. They attend to those in `all`.
    pub fn forward(&self, pass: &mut Pass, wanted: Tokens, all: Tokens) -> Tensor<2> {
        let ((x, query_lengths), (context, lengths), weights) = (wanted, all, pass.weights);
        let inputs = [
            self.query.forward(weights, x.clone()),
            self.key.forward(weights, context.clone()),
            self.value.forward(weights, context),
        ];
        let attended = attention(inputs, Packing { query_lengths, lengths, heads: self.heads });
        let attended = pass.drop_out_inside(self.output.forward(weights, attended));
        let x = self.attention_norm.forward(weights, (x, attended));
        let inner = self.fc1.forward(weights, x.clone());
        let inner = match self.activation {
            Activation::Gelu => gelu(inner),
            Activation::GeluNew => gelu_approximate(inner),
            Activation::Relu => relu(inner),
        };
        self.output_norm.forward(weights, (x, pass.drop_out_inside(self.fc2.forward(weights, inner))))
    }
}
