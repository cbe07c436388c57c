//! Vision Transformers (Dosovitskiy et al. 2021), under `transformers`' or timm's tensor names.

use burn::tensor::Tensor;

use super::naming::VitNaming;
use super::{Attention, Backbone, ImageCard, Loaded};
use crate::Result;
use crate::compute::indices;
use crate::kernel::{Packing, Precision, attention, gelu, linear};
use crate::model::layers::{LayerNorm, Linear};
use crate::model::loader::Loader;
use crate::model::weights::ParamRef;
use crate::model::{Pass, Role, Weights};

/// The residual stream, `[tokens, hidden]`, as two terms. The norm's kernel adds them as it reads them.
type Sum = (Tensor<2>, Tensor<2>);

/// A pre-norm transformer block.
struct Block {
    first_norm: LayerNorm,
    /// The query, key and value projections, either fused into one layer or as three.
    projections: Vec<Linear>,
    output: Linear,
    second_norm: LayerNorm,
    fc1: Linear,
    fc2: Linear,
}

impl Block {
    fn load(
        loader: &mut Loader,
        naming: &VitNaming,
        index: usize,
        hidden: usize,
        epsilon: f32,
    ) -> Result<Self> {
        let name = |part: &str| format!("{}.{index}.{part}", naming.blocks);
        let [inner, _] = loader.weight_shape(&name(naming.fc1))?;
        let width = 3 * hidden / naming.projections.len();
        loader.depth = index + 1;
        Ok(Self {
            first_norm: loader.layer_norm(&name(naming.norms[0]), hidden, epsilon)?,
            projections: (naming.projections.iter())
                .map(|part| loader.linear(&name(part), hidden, width, Role::Body))
                .collect::<Result<_>>()?,
            output: loader.linear(&name(naming.output), hidden, hidden, Role::Body)?,
            second_norm: loader.layer_norm(&name(naming.norms[1]), hidden, epsilon)?,
            fc1: loader.linear(&name(naming.fc1), hidden, inner, Role::Body)?,
            fc2: loader.linear(&name(naming.fc2), inner, hidden, Role::Body)?,
        })
    }

    /// Maps `[tokens, hidden]` to the same shape, or to the `wanted` rows only.
    fn forward(
        &self,
        pass: &mut Pass,
        sum: Sum,
        packing: Packing,
        wanted: &dyn Fn(Tensor<2>) -> Tensor<2>,
    ) -> Sum {
        let weights = pass.weights;
        let normed = self.first_norm.forward(weights, sum.clone());
        let mut parts: Vec<_> =
            self.projections.iter().map(|layer| layer.forward(weights, normed.clone())).collect();
        if let [joined] = &parts[..] {
            parts = joined.clone().chunk(3, 1);
        }
        let attended = attention([wanted(parts[0].clone()), parts[1].clone(), parts[2].clone()], packing);
        let sum = (wanted(sum.0 + sum.1), self.output.forward(weights, attended));
        let inner = gelu(self.fc1.forward(weights, self.second_norm.forward(weights, sum.clone())));
        (sum.0 + sum.1, pass.drop_out(self.fc2.forward(weights, inner)))
    }
}

struct VisionTransformer {
    heads: usize,
    /// The patch embedding's kernel, `[hidden, channels, side, side]`.
    patch: ParamRef<4>,
    patch_bias: ParamRef<1>,
    class_token: ParamRef<3>,
    positions: ParamRef<3>,
    blocks: Vec<Block>,
    last_norm: LayerNorm,
}

pub(super) fn load(loader: &mut Loader, naming: &VitNaming, card: &ImageCard) -> Result<Loaded> {
    let shape @ [hidden, channels, patch, _] = loader.weight_shape(naming.patch)?;
    let &ImageCard { side, attention: Some(Attention { heads, epsilon }), .. } = card else {
        refuse!("a ViT's tensors do not say how many heads it has; give its folder, with config.json");
    };
    if !hidden.is_multiple_of(heads) || !side.is_multiple_of(patch) {
        refuse!(
            "{heads} heads and images of side {side} do not fit patches of shape {shape:?}; correct the configuration"
        );
    }
    let patch_bias = loader.take(&format!("{}.bias", naming.patch), [hidden], Role::Body)?;
    let class_token = loader.take(naming.class_token, [1, 1, hidden], Role::Body)?;
    let positions = loader.take(naming.positions, [1, (side / patch).pow(2) + 1, hidden], Role::Body)?;
    let patch =
        loader.take(&format!("{}.weight", naming.patch), [hidden, channels, patch, patch], Role::Body)?;
    let mut blocks = Vec::new();
    while blocks.is_empty() || loader.has_part(&format!("{}.{}", naming.blocks, blocks.len())) {
        blocks.push(Block::load(loader, naming, blocks.len(), hidden, epsilon)?);
    }
    loader.depth = blocks.len() + 1;
    let last_norm = loader.layer_norm(naming.last_norm, hidden, epsilon)?;
    let network = VisionTransformer { heads, patch, patch_bias, class_token, positions, blocks, last_norm };
    Ok((Box::new(network), hidden))
}

impl VisionTransformer {
    /// Maps `[batch, side, side, channels]` to tokens and positions, each `[batch × tokens, hidden]`.
    fn embed(&self, weights: &Weights, pixels: Tensor<4>) -> Sum {
        let ([batch, side, _, channels], [hidden, _, patch, _]) = (pixels.dims(), self.patch.shape);
        let (across, values) = (side / patch, patch * patch * channels);
        let patches = pixels.reshape([batch * across, patch, across, patch * channels]).swap_dims(1, 2);
        let kernel = self.patch.of(weights).permute([0, 2, 3, 1]).reshape([hidden, values]);
        let patches = patches.reshape([batch * across * across, values]);
        let patches = linear(patches, kernel, Some(self.patch_bias.of(weights)), Precision::Float32);
        let first = self.class_token.of(weights).expand([batch, 1, hidden]);
        let tokens = Tensor::cat(vec![first, patches.reshape([batch, across * across, hidden])], 1);
        let [_, count, _] = tokens.dims();
        let positions = self.positions.of(weights).expand([batch, count, hidden]);
        (tokens.reshape([batch * count, hidden]), positions.reshape([batch * count, hidden]))
    }
}

impl Backbone for VisionTransformer {
    fn layers(&self) -> usize {
        self.blocks.len()
    }

    /// Maps `[batch, side, side, channels]` to the class token, `[batch, 1, 1, hidden]`. The last block
    /// computes that token only.
    fn forward(&self, pass: &mut Pass, pixels: Tensor<4>) -> Tensor<4> {
        let ([batch, ..], tokens, device) =
            (pixels.dims(), self.positions.shape[1], pixels.device().without_autodiff());
        let (lengths, ones) = (vec![tokens; batch], vec![1; batch]);
        let class_tokens =
            |x: Tensor<2>| x.select(0, indices((0..batch).map(|image| image * tokens), &device));
        let mut sum = self.embed(pass.weights, pixels);
        for (block, number) in self.blocks.iter().zip(1..) {
            let packing = Packing { query_lengths: &lengths, lengths: &lengths, heads: self.heads };
            sum = if number < self.blocks.len() {
                block.forward(pass, sum, packing, &|x| x)
            } else {
                block.forward(pass, sum, Packing { query_lengths: &ones, ..packing }, &class_tokens)
            };
        }
        self.last_norm.forward(pass.weights, sum).reshape([batch, 1, 1, self.patch.shape[0]])
    }
}
