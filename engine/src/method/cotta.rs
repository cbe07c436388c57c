use burn::tensor::Tensor;
use driftwise_data::random::Purpose;
use driftwise_protocol::{MethodInfo, Range};
use serde::Deserialize;
use serde_json::json;

use super::describe::{self, CIFAR100, Describe, IMAGENET, SHARE, count, setting};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::compute::{floats, read};
use crate::feedback::Feedback;
use crate::learner::augment::{Strength, augment};
use crate::learner::{AutogradPass, Batch, ForwardMode, Learner, loss};
use crate::model::Weights;
use crate::vector::guess;

/// A student learns from a teacher that is its own slow average. The teacher makes the prediction,
/// over augmented copies where the source model is unsure of the batch.
#[derive(Deserialize)]
pub(super) struct Cotta {
    confidence: f32,
    augmentations: usize,
    symmetric: bool,
    teacher_rate: f32,
    restore: f32,
}

/// The teacher's logits for the last batch, row by row.
type Target = Vec<f32>;

impl Method for Cotta {
    type State = Target;

    fn info() -> MethodInfo {
        let own = [
            setting(
                "confidence",
                SHARE,
                json!(0.92),
                "Augment when the source model's mean confidence is under this (a)",
            ),
            setting("augmentations", count(1, 256), json!(32), "Augmented copies that the teacher averages"),
            setting("symmetric", Range::Switch, json!(false), "Use the symmetric cross-entropy"),
            setting(
                "teacher_rate",
                SHARE,
                json!(0.001),
                "How far the teacher moves toward the student in a batch",
            ),
            describe::restore(0.01),
        ];
        let summary = "Follows a slow teacher that averages over augmented images, so it needs images.";
        describe::method("cotta", "CoTTA", summary, Some("Wang et al. 2022"), describe::learning(own))
            .defaults(json!({ "params": "all" }))
            .preset(CIFAR100, None, json!({ "confidence": 0.72 }))
            .preset(
                IMAGENET,
                None,
                json!({ "lr": 0.01, "confidence": 0.1, "restore": 0.001, "symmetric": true }),
            )
            .images_only()
    }

    fn weights(&self, _: &Self::State, learner: &mut Learner) -> Result<Weights> {
        Ok(learner.trainable()?.teacher())
    }

    fn beyond_weights(&self) -> Option<String> {
        Some("the mean over augmented views".into())
    }

    async fn predict(
        &self,
        target: &mut Target,
        learner: &mut Learner,
        batch: &Batch,
        _: Turn<'_>,
    ) -> Result<Prediction> {
        let source = learner.anchor(batch)?.probabilities().await?;
        let confidence = source.iter().map(|row| guess(row).confidence).sum::<f32>() / batch.len() as f32;
        let teacher = learner.trainable()?.teacher();
        let logits = if confidence < self.confidence {
            let (pictures, mut random) = (batch.pictures(0..batch.len()), batch.generator(Purpose::Augment));
            let mut copies = Vec::new();
            for _ in 0..self.augmentations {
                let copy = augment(&pictures, Strength::Full, &mut random);
                copies.push(learner.run(&teacher, ForwardMode::Pictures(&copy))?.logits);
            }
            Tensor::stack::<3>(copies, 0).mean_dim(0).reshape([batch.len(), source[0].len()])
        } else {
            learner.run(&teacher, ForwardMode::Plain(batch))?.logits
        };
        *target = read(logits.clone()).await?;
        Prediction::of(batch, logits).await
    }

    async fn learn(
        &self,
        target: &mut Target,
        learner: &mut Learner,
        batch: &Batch,
        _: &Feedback,
    ) -> Result<()> {
        // The guard may have reset the method since its prediction.
        if target.is_empty() {
            return Ok(());
        }
        let shape = [batch.len(), learner.model().classes().len()];
        let target = floats(std::mem::take(target), shape, learner.model().device());
        let measure =
            if self.symmetric { loss::symmetric_cross_entropies } else { loss::soft_cross_entropies };
        if learner.step(batch, |pass: &AutogradPass| measure(target, pass.logits()).mean()).await? {
            let trainable = learner.trainable()?;
            trainable.move_teacher(self.teacher_rate);
            trainable.restore(self.restore, batch.generator(Purpose::Restore));
        }
        Ok(())
    }
}
