//! Untrained networks of any size: to train, or to time and check with no download.

use driftwise_data::random::{Generator, Purpose, generator};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::Checkpoint;

#[derive(Clone, Copy)]
pub enum Architecture {
    /// A CIFAR ResNet of `6 × blocks + 2` layers, whose stages are 16, 32 and 64 wide.
    CifarResNet {
        blocks: usize,
        channels: usize,
    },
    /// A Wide ResNet of `6 × blocks + 4` layers, with stages `widening` times as wide as a CIFAR ResNet's.
    WideResNet {
        blocks: usize,
        widening: usize,
    },
    /// An ImageNet ResNet of bottlenecks. ResNet-50 has `[3, 4, 6, 3]` and 64.
    Bottlenecks {
        blocks: [usize; 4],
        width: usize,
    },
    DistilBert {
        layers: usize,
        hidden: usize,
        vocabulary: usize,
    },
}

pub(super) struct Initialiser {
    pub checkpoint: Checkpoint,
    random: Generator,
}

impl Architecture {
    /// Draws random weights. Convolutions get He's initialisation.
    pub fn initialise(self, classes: usize, seed: u64) -> Checkpoint {
        let mut init = Initialiser::new(seed);
        let (head, features) = match self {
            Self::CifarResNet { blocks, channels } => ("linear", init.cifar_resnet(blocks, channels)),
            Self::WideResNet { blocks, widening } => ("fc", init.wide_resnet(blocks, widening)),
            Self::Bottlenecks { blocks, width } => ("fc", init.bottlenecks(blocks, width)),
            Self::DistilBert { layers, hidden, vocabulary } => {
                ("classifier", init.distilbert(layers, hidden, vocabulary))
            }
        };
        init.linear(head, features, classes);
        init.checkpoint
    }
}

// Each network's function returns the width of its features.
impl Initialiser {
    pub fn new(seed: u64) -> Self {
        Self { checkpoint: Checkpoint::default(), random: generator(seed, Purpose::Initialise, 0) }
    }

    fn cifar_resnet(&mut self, blocks: usize, channels: usize) -> usize {
        let mut width = self.conv_norm("conv1", "bn1", channels, 16, 3);
        for (stage, block) in (0..3).flat_map(|stage| (0..blocks).map(move |block| (stage, block))) {
            for layer in 1..=2 {
                let name = |part| format!("layer{}.{block}.{part}{layer}", stage + 1);
                width = self.conv_norm(&name("conv"), &name("bn"), width, 16 << stage, 3);
            }
        }
        width
    }

    fn wide_resnet(&mut self, blocks: usize, widening: usize) -> usize {
        let mut width = self.conv("conv1", 3, 16, 3);
        for (stage, block) in (0..3).flat_map(|stage| (0..blocks).map(move |block| (stage, block))) {
            let (name, outputs) = (format!("block{}.layer.{block}", stage + 1), (16 * widening) << stage);
            if width != outputs {
                self.conv(&format!("{name}.convShortcut"), width, outputs, 1);
            }
            for layer in 1..=2 {
                self.batch_norm(&format!("{name}.bn{layer}"), width);
                width = self.conv(&format!("{name}.conv{layer}"), width, outputs, 3);
            }
        }
        self.batch_norm("bn1", width)
    }

    fn bottlenecks(&mut self, blocks: [usize; 4], first_width: usize) -> usize {
        let mut width = self.conv_norm("conv1", "bn1", 3, first_width, 7);
        for (stage, block) in (0..4).flat_map(|stage| (0..blocks[stage]).map(move |block| (stage, block))) {
            let name = |part: &str| format!("layer{}.{block}.{part}", stage + 1);
            let inner = first_width << stage;
            if block == 0 {
                self.conv_norm(&name("downsample.0"), &name("downsample.1"), width, 4 * inner, 1);
            }
            for (layer, outputs, side) in [(1, inner, 1), (2, inner, 3), (3, 4 * inner, 1)] {
                let [conv, norm] = ["conv", "bn"].map(|part| name(&format!("{part}{layer}")));
                width = self.conv_norm(&conv, &norm, width, outputs, side);
            }
        }
        width
    }

    fn distilbert(&mut self, layers: usize, hidden: usize, vocabulary: usize) -> usize {
        for (kind, rows) in [("word", vocabulary), ("position", 512)] {
            self.normal(format!("embeddings.{kind}_embeddings.weight"), &[rows, hidden], 0.02);
        }
        self.norm("embeddings.LayerNorm", hidden);
        for layer in 0..layers {
            let name = |part: &str| format!("transformer.layer.{layer}.{part}");
            for projection in ["q", "k", "v", "out"] {
                self.linear(&name(&format!("attention.{projection}_lin")), hidden, hidden);
            }
            self.linear(&name("ffn.lin1"), hidden, 4 * hidden);
            self.linear(&name("ffn.lin2"), 4 * hidden, hidden);
            self.norm(&name("sa_layer_norm"), hidden);
            self.norm(&name("output_layer_norm"), hidden);
        }
        self.linear("pre_classifier", hidden, hidden);
        hidden
    }

    fn conv_norm(&mut self, conv: &str, norm: &str, inputs: usize, outputs: usize, side: usize) -> usize {
        self.conv(conv, inputs, outputs, side);
        self.batch_norm(norm, outputs)
    }

    fn conv(&mut self, name: &str, inputs: usize, outputs: usize, side: usize) -> usize {
        let std = (2.0 / (side * side * inputs) as f32).sqrt();
        self.normal(format!("{name}.weight"), &[outputs, inputs, side, side], std);
        outputs
    }

    fn batch_norm(&mut self, name: &str, width: usize) -> usize {
        self.norm(name, width);
        self.checkpoint.insert(format!("{name}.running_mean"), &[width], || 0.0);
        self.checkpoint.insert(format!("{name}.running_var"), &[width], || 1.0);
        width
    }

    fn norm(&mut self, name: &str, width: usize) {
        self.checkpoint.insert(format!("{name}.weight"), &[width], || 1.0);
        self.checkpoint.insert(format!("{name}.bias"), &[width], || 0.0);
    }

    pub fn linear(&mut self, name: &str, inputs: usize, outputs: usize) {
        self.uniform(format!("{name}.weight"), inputs, outputs);
        self.checkpoint.insert(format!("{name}.bias"), &[outputs], || 0.0);
    }

    pub fn uniform(&mut self, name: String, inputs: usize, outputs: usize) {
        let bound = (inputs as f32).sqrt().recip();
        self.checkpoint.insert(name, &[outputs, inputs], || self.random.random_range(-bound..bound));
    }

    fn normal(&mut self, name: String, shape: &[usize], std: f32) {
        self.checkpoint.insert(name, shape, || std * self.random.sample::<f32, _>(StandardNormal));
    }
}
