use driftwise_protocol::{MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction};
use crate::Result;
use crate::compute::floats;
use crate::kernel::{self, Precision, linear};
use crate::learner::Learner;
use crate::model::Weights;
use crate::vector::{dot, entropy_of, guess, mean, softmax, unit};

const PAPER: Paper = Paper {
    authors: "Yusuke Iwasawa, Yutaka Matsuo",
    title: "Test-Time Classifier Adjustment Module for Model-Agnostic Domain Generalization",
    venue: Some(("NeurIPS", 2021)),
};

/// Replaces the output layer by templates. A class's template is the mean direction of its supports: the features
/// that the frozen model gave that class with the lowest entropy, this batch's included.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct T3a {
    /// The supports to keep for each class (M).
    #[schemars(range(min = 1, max = 100_000))]
    supports: usize,
}

/// Each class's supports, as their entropy and their features at length 1, from the lowest entropy up.
type Supports = Vec<Vec<(f32, Vec<f32>)>>;

impl Method for T3a {
    type State = Supports;

    fn info() -> MethodInfo {
        let shared = SharedSettings { guard: Some(0.0), ..Default::default() };
        let summary = "Classifies by the mean features of its own surest predictions, with no gradients.";
        describe("t3a", "T3A", summary, |_| (shared, Self { supports: 100 }))
            .paper(PAPER)
            .needs_fixed_classes()
    }

    fn weights(&self, supports: &Supports, learner: &mut Learner) -> Result<Weights> {
        let (model, mut weights) = (learner.model(), learner.model().source.clone());
        if let (&[matrix, bias], false) = (&model.output_layer()[..], supports.is_empty()) {
            let length = model.layout.get(matrix).len();
            let rows = templates(supports, length / supports.len()).concat();
            weights.set(matrix, floats(rows, [length], model.device()));
            weights.set(bias, weights.flat(bias).zeros_like());
        }
        Ok(weights)
    }

    async fn predict(&self, supports: &mut Supports, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, .. } = step;
        let (outputs, model) = (learner.infer(batch)?, learner.model());
        let mut wanted = Vec::new();
        // The first supports are the output layer's own rows.
        if supports.is_empty() {
            let (rows, bias) = model.output_weights(&model.source);
            wanted.extend([
                kernel::softmax(linear(rows.clone(), rows.clone(), Some(bias), Precision::Float32)),
                rows,
            ]);
            supports.resize(model.classes().len(), Vec::new());
        }
        wanted.extend([
            kernel::softmax(outputs.logits),
            model.network.last_hidden(&model.source, outputs.features),
        ]);
        let arrived = batch.read(wanted).await?;
        for (own, features) in arrived.chunks(2).flat_map(|pair| pair[0].iter().zip(&pair[1])) {
            let (class, entropy) = (&mut supports[guess(own).class], entropy_of(own));
            if entropy.is_finite() {
                class
                    .insert(class.partition_point(|(other, _)| *other <= entropy), (entropy, unit(features)));
                class.truncate(self.supports);
            }
        }
        let features = &arrived[arrived.len() - 1];
        let templates = templates(supports, features[0].len());
        let row = |own: &Vec<f32>| softmax(templates.iter().map(|template| dot(own, template)).collect());
        Ok(Prediction { probabilities: features.iter().map(row).collect(), ..Prediction::default() })
    }
}

/// A class with no supports has a template of zeros.
fn templates(supports: &Supports, width: usize) -> Vec<Vec<f32>> {
    let template = |class: &Vec<(f32, Vec<f32>)>| {
        let mut sum = mean(class.iter().map(|(_, features)| features));
        sum.resize(width, 0.0);
        unit(&sum)
    };
    supports.iter().map(template).collect()
}
