//! T5 (Raffel et al. 2020) and Flan-T5, for inference only, under `transformers`' tensor names.

use burn::tensor::activation::{gelu_approximate, relu, softmax};
use burn::tensor::{Device, Tensor};
use serde::Deserialize;

use crate::Result;
use crate::compute::{floats, indices};
use crate::kernel::{Precision, linear};
use crate::model::loader::Loader;
use crate::model::weights::ParamRef;
use crate::model::{Role, Weights};

const EPSILON: f32 = 1e-6;
/// Tokens further apart than this share one position bias.
const MAX_DISTANCE: f32 = 128.0;
const MASKED: f32 = -1e9;

#[derive(Deserialize)]
pub(super) struct T5Config {
    d_model: usize,
    num_heads: usize,
    pub eos_token_id: usize,
    pub decoder_start_token_id: usize,
}

fn matrix(loader: &mut Loader, name: &str) -> Result<ParamRef<2>> {
    loader.take(&format!("{name}.weight"), loader.weight_shape(name)?, Role::Body)
}

/// Keys and values, each `[sequences, heads, tokens, width]`.
type KeyValues = [Tensor<4>; 2];

struct RmsNorm(ParamRef<1>);

impl RmsNorm {
    fn load(loader: &mut Loader, name: &str, config: &T5Config) -> Result<Self> {
        loader.take(&format!("{name}.weight"), [config.d_model], Role::Body).map(Self)
    }

    /// Normalises `[tokens, hidden]`, and keeps that shape.
    fn forward(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        let size = ((x.clone() * x.clone()).mean_dim(1) + EPSILON).sqrt();
        x / size * self.0.of(weights).unsqueeze()
    }
}

struct Attention {
    norm: RmsNorm,
    /// The query, key, value and output projections.
    projections: [ParamRef<2>; 4],
    heads: usize,
}

impl Attention {
    fn load(loader: &mut Loader, layer: &str, kind: &str, config: &T5Config) -> Result<Self> {
        let [q, k, v, o] = ["q", "k", "v", "o"].map(|part| matrix(loader, &format!("{layer}.{kind}.{part}")));
        let norm = RmsNorm::load(loader, &format!("{layer}.layer_norm"), config)?;
        Ok(Self { norm, projections: [q?, k?, v?, o?], heads: config.num_heads })
    }

    /// Projects `[sequences × tokens, hidden]` to `[sequences, heads, tokens, width]`.
    fn project(&self, weights: &Weights, which: usize, x: Tensor<2>, sequences: usize) -> Tensor<4> {
        let projected = linear(x, self.projections[which].of(weights), None, Precision::Float32);
        let [rows, inner] = projected.dims();
        projected.reshape([sequences, rows / sequences, self.heads, inner / self.heads]).swap_dims(1, 2)
    }

    /// Projects `[sequences × tokens, hidden]` to keys and values.
    fn kv(&self, weights: &Weights, x: Tensor<2>, sequences: usize) -> KeyValues {
        [1, 2].map(|which| self.project(weights, which, x.clone(), sequences))
    }

    /// Maps `[sequences × queries, hidden]` to the same shape. T5 does not scale its scores.
    fn attend(&self, weights: &Weights, normed: Tensor<2>, kv: KeyValues, bias: Tensor<4>) -> Tensor<2> {
        let ([keys, values], [rows, _]) = (kv, normed.dims());
        let scores = self.project(weights, 0, normed, keys.dims()[0]).matmul(keys.swap_dims(2, 3)) + bias;
        let mixed = softmax(scores, 3).matmul(values).swap_dims(1, 2).reshape([rows as isize, -1]);
        linear(mixed, self.projections[3].of(weights), None, Precision::Float32)
    }
}

struct FeedForward {
    norm: RmsNorm,
    fc1: ParamRef<2>,
    /// The gate projection, which only Flan-T5 has.
    gate: Option<ParamRef<2>>,
    fc2: ParamRef<2>,
}

impl FeedForward {
    fn load(loader: &mut Loader, layer: &str, config: &T5Config) -> Result<Self> {
        let name = |part: &str| format!("{layer}.DenseReluDense.{part}");
        let gate = loader.has_part(&name("wi_0")).then(|| matrix(loader, &name("wi_0"))).transpose()?;
        Ok(Self {
            norm: RmsNorm::load(loader, &format!("{layer}.layer_norm"), config)?,
            fc1: matrix(loader, &name(if gate.is_some() { "wi_1" } else { "wi" }))?,
            gate,
            fc2: matrix(loader, &name("wo"))?,
        })
    }

    /// Maps `[tokens, hidden]` to the same shape, with the residual added.
    fn forward(&self, weights: &Weights, x: Tensor<2>) -> Tensor<2> {
        let normed = self.norm.forward(weights, x.clone());
        let through =
            |matrix: &ParamRef<2>| linear(normed.clone(), matrix.of(weights), None, Precision::Float32);
        let inner = match &self.gate {
            Some(gate) => gelu_approximate(through(gate)) * through(&self.fc1),
            None => relu(through(&self.fc1)),
        };
        x + linear(inner, self.fc2.of(weights), None, Precision::Float32)
    }
}

struct Block {
    own: Attention,
    /// The cross-attention to the encoder, which only a decoder block has.
    cross: Option<Attention>,
    feed_forward: FeedForward,
}

struct Stack {
    /// The relative position bias, `[buckets, heads]`.
    position_bias: ParamRef<2>,
    blocks: Vec<Block>,
    norm: RmsNorm,
}

impl Stack {
    fn load(loader: &mut Loader, name: &str, config: &T5Config) -> Result<Self> {
        let position_bias =
            matrix(loader, &format!("{name}.block.0.layer.0.SelfAttention.relative_attention_bias"))?;
        let (mut blocks, has_cross) = (Vec::new(), name == "decoder");
        while loader.has_part(&format!("{name}.block.{}", blocks.len())) {
            let layer = |layer: usize| format!("{name}.block.{}.layer.{layer}", blocks.len());
            blocks.push(Block {
                own: Attention::load(loader, &layer(0), "SelfAttention", config)?,
                cross: has_cross
                    .then(|| Attention::load(loader, &layer(1), "EncDecAttention", config))
                    .transpose()?,
                feed_forward: FeedForward::load(loader, &layer(1 + usize::from(has_cross)), config)?,
            });
        }
        let norm = RmsNorm::load(loader, &format!("{name}.final_layer_norm"), config)?;
        Ok(Self { position_bias, blocks, norm })
    }

    /// Returns the position bias, `[1, heads, queries, keys]`. The encoder has half its buckets each way.
    fn bias(&self, weights: &Weights, queries: std::ops::Range<usize>, keys: usize) -> Tensor<4> {
        let table = self.position_bias.of(weights);
        let ([buckets, heads], count) = (table.dims(), queries.len());
        let buckets = if self.blocks[0].cross.is_some() { buckets } else { buckets / 2 };
        let bucket = |query: usize, key: usize| {
            let (distance, exact) = (query.abs_diff(key), buckets / 2);
            let far = (distance as f32 / exact as f32).ln() / (MAX_DISTANCE / exact as f32).ln();
            let far = (exact + (far * (buckets - exact) as f32) as usize).min(buckets - 1);
            usize::from(key > query) * buckets + if distance < exact { distance } else { far }
        };
        let places =
            indices(queries.flat_map(|query| (0..keys).map(move |key| bucket(query, key))), &table.device());
        table.select(0, places).reshape([1, count, keys, heads]).permute([0, 3, 1, 2])
    }
}

/// The key-value cache that decoding keeps from step to step.
pub(super) struct Cache {
    /// For each block, the keys and values of the input and of the output so far.
    blocks: Vec<(KeyValues, Option<KeyValues>)>,
    /// The attention mask that hides the padding, `[sequences, 1, 1, input tokens]`.
    padding: Tensor<4>,
    steps: usize,
}

impl Cache {
    /// Drops every sequence but these.
    pub fn keep(&mut self, sequences: &[usize]) {
        let places = indices(sequences.iter().copied(), &self.padding.device());
        let kvs = self.blocks.iter_mut().flat_map(|(input, own)| std::iter::once(input).chain(own));
        for tensor in kvs.flatten().chain([&mut self.padding]) {
            *tensor = tensor.clone().select(0, places.clone());
        }
    }
}

pub(super) struct T5 {
    weights: Weights,
    device: Device,
    embedding: ParamRef<2>,
    encoder: Stack,
    decoder: Stack,
    /// The output projection. Without one, it is tied to the embedding matrix.
    head: Option<ParamRef<2>>,
}

impl T5 {
    pub fn load(mut loader: Loader, config: &T5Config) -> Result<Self> {
        let embedding = matrix(&mut loader, "shared")?;
        let (encoder, decoder) =
            (Stack::load(&mut loader, "encoder", config)?, Stack::load(&mut loader, "decoder", config)?);
        let head = loader.has_part("lm_head").then(|| matrix(&mut loader, "lm_head")).transpose()?;
        let device = loader.compute.device.clone();
        Ok(Self { weights: loader.finish()?.1, device, embedding, encoder, decoder, head })
    }

    /// Encodes the padded inputs as `[sequences × tokens, hidden]`, and caches their keys and values.
    pub fn encode(&self, inputs: &[Vec<usize>]) -> Cache {
        let (weights, sequences) = (&self.weights, inputs.len());
        let longest = inputs.iter().map(Vec::len).max().unwrap_or(0);
        let padded = || inputs.iter().flat_map(|ids| (0..longest).map(|place| ids.get(place).copied()));
        let padding = padded().map(|id| if id.is_some() { 0.0 } else { MASKED }).collect();
        let padding = floats(padding, [sequences, 1, 1, longest], &self.device);
        let bias = self.encoder.bias(weights, 0..longest, longest) + padding.clone();

        let ids = indices(padded().map(Option::unwrap_or_default), &self.device);
        let mut x = self.embedding.of(weights).select(0, ids);
        for Block { own, feed_forward, .. } in &self.encoder.blocks {
            let normed = own.norm.forward(weights, x.clone());
            let attended =
                own.attend(weights, normed.clone(), own.kv(weights, normed, sequences), bias.clone());
            x = feed_forward.forward(weights, x + attended);
        }
        let encoded = self.encoder.norm.forward(weights, x);
        let crosses = self.decoder.blocks.iter().flat_map(|block| &block.cross);
        let blocks = crosses.map(|cross| (cross.kv(weights, encoded.clone(), sequences), None)).collect();
        Cache { blocks, padding, steps: 0 }
    }

    /// Maps each sequence's latest token, `[sequences]`, to logits for its next, `[sequences, vocabulary]`.
    pub fn decode(&self, latest: &[usize], cache: &mut Cache) -> Tensor<2> {
        let weights = &self.weights;
        let bias = self.decoder.bias(weights, cache.steps..cache.steps + 1, cache.steps + 1);
        cache.steps += 1;
        let mut x = self.embedding.of(weights).select(0, indices(latest.iter().copied(), &self.device));
        for (Block { own, cross, feed_forward }, (input, earlier)) in
            self.decoder.blocks.iter().zip(&mut cache.blocks)
        {
            let normed = own.norm.forward(weights, x.clone());
            let mut kv = own.kv(weights, normed.clone(), latest.len());
            if let Some(earlier) = earlier.take() {
                kv = [0, 1].map(|part| Tensor::cat(vec![earlier[part].clone(), kv[part].clone()], 2));
            }
            x = x + own.attend(weights, normed, earlier.insert(kv).clone(), bias.clone());
            if let Some(cross) = cross {
                let normed = cross.norm.forward(weights, x.clone());
                x = x + cross.attend(weights, normed, input.clone(), cache.padding.clone());
            }
            x = feed_forward.forward(weights, x);
        }
        // A tied head is also scaled by a constant, which can't change the best token.
        linear(
            self.decoder.norm.forward(weights, x),
            self.head.unwrap_or(self.embedding).of(weights),
            None,
            Precision::Float32,
        )
    }
}
