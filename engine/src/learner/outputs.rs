//! What goes into a forward pass, and what comes out of it.

use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use driftwise_data::random::Generator;

use super::Batch;
use crate::Result;
use crate::compute::read_rows;
use crate::kernel::softmax;
use crate::model::{BatchStatistics, Model, Weights};

/// What a forward pass reads, and which statistics and dropout it uses.
pub(crate) enum ForwardMode<'a> {
    /// A batch, under the learner's own share of stored statistics.
    Plain(&'a Batch),
    /// Augmented images, under the same share.
    Pictures(&'a [Picture]),
    /// Images, under this share of stored statistics in so many BatchNorms. The later ones use only those.
    Blended(&'a [Picture], f32, usize),
    /// A batch, under its own statistics, with dropout at this rate if there is one.
    Training(&'a Batch, Option<(f32, &'a mut Generator)>),
    /// A batch, as in fine-tuning a transformer, with dropout at this rate inside its layers.
    FineTuning(&'a Batch, f32, &'a mut Generator),
}

impl ForwardMode<'_> {
    pub(super) fn batch(&self) -> Option<&Batch> {
        match self {
            Self::Plain(batch) | Self::Training(batch, _) | Self::FineTuning(batch, ..) => Some(batch),
            Self::Pictures(_) | Self::Blended(..) => None,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Outputs {
    /// `[decisions, features]`
    pub features: Tensor<2>,
    /// `[decisions, classes]`
    pub logits: Tensor<2>,
    /// Each BatchNorm's statistics. It is empty where the features were already known.
    pub batch_statistics: Vec<BatchStatistics>,
}

impl Outputs {
    /// Returns the frozen model's outputs.
    pub fn of_source(model: &Model, batch: &Batch, stored_share: f32) -> Result<Self> {
        let features = batch.source_features(model, stored_share)?;
        Ok(Self {
            logits: model.network.head(&model.source, features.clone()),
            features,
            batch_statistics: Vec::new(),
        })
    }

    /// Reads the probabilities back, a row a decision.
    pub async fn probabilities(&self) -> Result<Vec<Vec<f32>>> {
        read_rows(softmax(self.logits.clone().without_autodiff())).await
    }
}

/// A forward pass that gradients can flow back through.
pub(crate) struct AutogradPass {
    pub outputs: Outputs,
    /// Further passes on these weights join the same graph.
    pub weights: Weights,
    pub(super) model: Model,
    pub(super) is_cut: bool,
    pub(super) spent: bool,
}

impl AutogradPass {
    pub fn logits(&self) -> Tensor<2> {
        self.outputs.logits.clone()
    }

    /// Runs the head, with gradients, on other features.
    pub fn head(&self, features: Tensor<2>) -> Tensor<2> {
        self.model.network.head(&self.weights, features)
    }
}

impl Drop for AutogradPass {
    /// burn frees a graph only when a backward pass consumes it.
    fn drop(&mut self) {
        if !self.spent && self.logits().is_tracked() && !std::thread::panicking() {
            self.logits().sum().backward();
        }
    }
}
