//! The names that publishers give to the same tensors.

use crate::Result;
use crate::model::Checkpoint;

/// A convolution's name and its BatchNorm's.
pub(super) type Pair = [&'static str; 2];

pub(super) struct Naming {
    pub stem: Pair,
    /// Gives the prefix of a block's tensors from its stage and its index there, both counted from 0.
    pub block: fn(usize, usize) -> String,
    /// The layers of a bottleneck. A basic block has only the first two.
    pub layers: [Pair; 3],
    pub shortcuts: &'static [Pair],
    pub heads: &'static [&'static str],
}

/// torchvision's names, which timm and the public CIFAR ResNets also use.
const TORCHVISION: Naming = Naming {
    stem: ["conv1", "bn1"],
    block: |stage, index| format!("layer{}.{index}", stage + 1),
    layers: [["conv1", "bn1"], ["conv2", "bn2"], ["conv3", "bn3"]],
    shortcuts: &[["downsample.0", "downsample.1"], ["shortcut.0", "shortcut.1"]],
    heads: &["fc", "linear"],
};

const TRANSFORMERS: Naming = Naming {
    stem: ["resnet.embedder.embedder.convolution", "resnet.embedder.embedder.normalization"],
    block: |stage, index| format!("resnet.encoder.stages.{stage}.layers.{index}"),
    layers: [
        ["layer.0.convolution", "layer.0.normalization"],
        ["layer.1.convolution", "layer.1.normalization"],
        ["layer.2.convolution", "layer.2.normalization"],
    ],
    shortcuts: &[["shortcut.convolution", "shortcut.normalization"]],
    heads: &["classifier.1"],
};

const RESNEXT: Naming = Naming {
    stem: ["conv_1_3x3", "bn_1"],
    block: |stage, index| format!("stage_{}.{index}", stage + 1),
    layers: [["conv_reduce", "bn_reduce"], ["conv_conv", "bn"], ["conv_expand", "bn_expand"]],
    shortcuts: &[["downsample.0", "downsample.1"]],
    heads: &["classifier"],
};

pub(super) struct VitNaming {
    pub patch: &'static str,
    pub class_token: &'static str,
    pub positions: &'static str,
    /// The prefix before a block's number. The next five fields name a block's parts.
    pub blocks: &'static str,
    pub norms: [&'static str; 2],
    pub projections: &'static [&'static str],
    pub output: &'static str,
    pub fc1: &'static str,
    pub fc2: &'static str,
    pub last_norm: &'static str,
    head: &'static str,
}

const TRANSFORMERS_VIT: VitNaming = VitNaming {
    patch: "vit.embeddings.patch_embeddings.projection",
    class_token: "vit.embeddings.cls_token",
    positions: "vit.embeddings.position_embeddings",
    blocks: "vit.encoder.layer",
    norms: ["layernorm_before", "layernorm_after"],
    projections: &["attention.attention.query", "attention.attention.key", "attention.attention.value"],
    output: "attention.output.dense",
    fc1: "intermediate.dense",
    fc2: "output.dense",
    last_norm: "vit.layernorm",
    head: "classifier",
};

const TIMM_VIT: VitNaming = VitNaming {
    patch: "patch_embed.proj",
    class_token: "cls_token",
    positions: "pos_embed",
    blocks: "blocks",
    norms: ["norm1", "norm2"],
    projections: &["attn.qkv"],
    output: "attn.proj",
    fc1: "mlp.fc1",
    fc2: "mlp.fc2",
    last_norm: "norm",
    head: "head",
};

#[derive(Clone, Copy)]
pub(super) enum Family {
    Vit(&'static VitNaming),
    ResNet(&'static Naming),
    /// RobustBench's ResNeXt-29.
    ResNeXt(&'static Naming),
    /// RobustBench's Wide ResNets, which share only their first convolution and their head with torchvision.
    Wide,
}

/// The part by which each family is known.
const MARKS: [(&str, Family); 6] = [
    ("resnet", Family::ResNet(&TRANSFORMERS)),
    ("stage_1", Family::ResNeXt(&RESNEXT)),
    ("block1", Family::Wide),
    ("layer1", Family::ResNet(&TORCHVISION)),
    ("vit", Family::Vit(&TRANSFORMERS_VIT)),
    ("patch_embed", Family::Vit(&TIMM_VIT)),
];

/// What the tensors' names, the head and the first convolution say of a network.
pub(super) struct Outline {
    pub family: Family,
    pub head: &'static str,
    pub classes: usize,
    pub channels: usize,
    pub stem_side: usize,
}

impl Outline {
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let Some((_, family)) = MARKS.into_iter().find(|(part, _)| checkpoint.has_part(part)) else {
            let first =
                checkpoint.tensors.keys().next().map_or("no tensors".to_owned(), |name| format!("`{name}`"));
            refuse!(
                "the weights have {first}, and no `layer1`, `resnet`, `stage_1`, `block1`, `vit` or `patch_embed`, \
                 so they are no ResNet, ResNeXt, Wide ResNet or ViT; for a text model, give its folder"
            );
        };
        let (stem, heads) = match family {
            Family::Vit(naming) => (naming.patch, std::slice::from_ref(&naming.head)),
            Family::ResNet(naming) | Family::ResNeXt(naming) => (naming.stem[0], naming.heads),
            Family::Wide => (TORCHVISION.stem[0], TORCHVISION.heads),
        };
        let head = heads.iter().find(|head| checkpoint.has_part(head)).unwrap_or(&heads[0]);
        let [classes, _] = checkpoint.weight_shape(head)?;
        let [_, channels, _, stem_side] = checkpoint.weight_shape(stem)?;
        Ok(Self { family, head, classes, channels, stem_side })
    }
}

/// Removes the prefixes of `DataParallel` and of wrappers, and drops what no forward pass reads.
pub(super) fn normalise_names(checkpoint: &mut Checkpoint) {
    let wrappers = ["module.", "model.", "_orig_mod.", "timm_model."];
    checkpoint.rename(|mut name| {
        while let Some(rest) = wrappers.iter().find_map(|prefix| name.strip_prefix(prefix)) {
            name = rest;
        }
        (!name.ends_with("num_batches_tracked") && !name.starts_with("sub_block1.")).then(|| name.to_owned())
    });
}
