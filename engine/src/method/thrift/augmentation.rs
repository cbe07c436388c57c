//! How thrift predicts images: by several views, each with statistics of its own, and by the frozen model.

use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use serde::{Deserialize, Serialize};

use super::memory::{ReplaySample, ReplayTarget};
use super::source_weight::{Pair, SourceWeight};
use super::statistics::{self, Blend, ENOUGH, LABEL_SHIFT, ViewStatistics};
use super::{IMAGES_A_ROUND, State, Thrift, views};
use crate::Result;
use crate::compute::read_rows;
use crate::learner::{AutogradPass, Batch, Ema, Learner, Outputs};
use crate::model::Weights;

/// The frozen model's weight under label shift, until the answers show better.
const SHIFTED_SOURCE_WEIGHT: f32 = 0.6;
/// What is left of an earlier label shift at the next test. One shifted batch taken for varied does much harm.
const LINGERING: f32 = 0.7;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct TestTimeAugmentation {
    /// Each view's running statistics.
    statistics: Vec<ViewStatistics>,
    /// Whether the latest images were of many classes, and how many have come since that was judged.
    pub is_varied: bool,
    unjudged: usize,
    #[serde(rename = "lopsidedness")]
    label_shift: f32,
    #[serde(rename = "say")]
    pub source_weight: SourceWeight,
    #[serde(skip)]
    pub ema: Ema,
}

impl TestTimeAugmentation {
    /// Judges by the images alone, among which a bad shift can pass for one class.
    pub fn sees_label_shift(&self) -> bool {
        self.label_shift >= LABEL_SHIFT
    }

    /// Returns the weights that predict this view.
    pub fn weights(&self, learner: &mut Learner, view: usize) -> Result<Weights> {
        let mut weights = self.ema.weights(learner)?;
        self.statistics.get(view).into_iter().for_each(|own| own.put(learner.model(), &mut weights));
        Ok(weights)
    }

    /// Runs a pass to learn from, on images that are all of one view.
    pub fn track(&self, learner: &mut Learner, pictures: &[Picture], view: usize) -> Result<AutogradPass> {
        let model = learner.model().clone();
        let put =
            |weights: &mut _| self.statistics.get(view).into_iter().for_each(|own| own.put(&model, weights));
        learner.track_with(Blend::new(&model, pictures.len(), ENOUGH, !self.is_varied).mode(pictures), put)
    }
}

impl Thrift {
    /// Returns the probabilities, and the logits that they were mixed from.
    pub(super) async fn predict_images(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
    ) -> Result<(Vec<Vec<f32>>, Vec<Pair>)> {
        let (model, pictures) = (learner.model().clone(), batch.pictures(0..batch.len()));
        if self.wary {
            state.judge_variety(learner, &pictures).await?;
        } else {
            (state.augmentation.is_varied, state.augmentation.label_shift) = (true, 0.0);
        }
        let augmentation = &mut state.augmentation;
        augmentation.statistics.resize_with(self.views, ViewStatistics::default);
        let blend = Blend::new(&model, pictures.len(), IMAGES_A_ROUND, !augmentation.is_varied);
        let mut all = Vec::new();
        for view in 0..self.views {
            let seen: Vec<_> =
                pictures.iter().map(|picture| views::view(picture, view, self.mirror)).collect();
            let weights = augmentation.weights(learner, view)?;
            let outputs = learner.run(&weights, blend.mode(&seen))?;
            augmentation.statistics[view].follow(&model, outputs.batch_statistics, blend).await?;
            all.push(outputs.logits);
        }
        let adapted = read_rows(Tensor::stack::<3>(all, 0).mean_dim(0).squeeze_dim(0)).await?;
        // The guard and the scores share this pass.
        let frozen = read_rows(Outputs::of_source(&model, batch, 1.0)?.logits).await?;
        let pairs: Vec<Pair> =
            adapted.into_iter().zip(frozen).map(|(own, frozen)| Pair(own, frozen)).collect();

        let expected = if augmentation.sees_label_shift() && !augmentation.is_varied {
            SHIFTED_SOURCE_WEIGHT
        } else {
            0.0
        };
        let source_weight = if self.wary { augmentation.source_weight.likeliest(expected) } else { 0.0 };
        let probabilities: Vec<_> = pairs.iter().map(|pair| pair.probabilities(source_weight)).collect();
        let pseudo_labels = batch.inputs.iter().zip(&probabilities);
        let samples = pseudo_labels.map(|(input, row)| ReplaySample {
            input: input.clone(),
            target: ReplayTarget::PseudoLabel(row.clone()),
        });
        state.pseudo_labels.keep(samples, IMAGES_A_ROUND);
        Ok((probabilities, pairs))
    }
}

impl State {
    /// Decides whether the stream is of many classes, once enough new images have come.
    async fn judge_variety(&mut self, learner: &mut Learner, latest: &[Picture]) -> Result<()> {
        let augmentation = &mut self.augmentation;
        augmentation.unjudged += latest.len();
        if augmentation.unjudged < ENOUGH {
            return Ok(());
        }
        let earlier = self.pseudo_labels.0.iter().rev().filter_map(|sample| Picture::of(&sample.input));
        let spread = latest.iter().step_by((latest.len() / ENOUGH).max(1)).cloned();
        let sample: Vec<_> = spread.chain(earlier.take(ENOUGH.saturating_sub(latest.len()))).collect();
        let found = statistics::label_shift(learner, &sample).await?;
        augmentation.label_shift =
            found.max(LINGERING * augmentation.label_shift + (1.0 - LINGERING) * found);
        // With many classes, few answers name one. But a batch of few classes would have them on offer.
        let runs = self.answers.comes_in_runs(learner.model().classes().len());
        let is_refuted = runs.map_or_else(|| self.answers.is_mostly_refusals(), |runs| !runs);
        (augmentation.is_varied, augmentation.unjudged) = (!augmentation.sees_label_shift() || is_refuted, 0);
        for running in augmentation.statistics.iter_mut().filter(|_| !augmentation.is_varied) {
            running.forget_deep(learner.model()).await?;
        }
        Ok(())
    }
}
