//! How thrift predicts images: by several views, each with statistics of its own, and by the frozen model.

use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use serde::{Deserialize, Serialize};

use super::memory::{Lesson, Target};
use super::say::{Pair, Say};
use super::statistics::{self, Blend, ENOUGH, LOPSIDED, RunningStatistics};
use super::{IMAGES_A_ROUND, State, Thrift, views};
use crate::Result;
use crate::compute::read_rows;
use crate::learner::{AutogradPass, Batch, Learner, Outputs};
use crate::model::Weights;

/// The frozen model's say while the images are lopsided, until the answers show better.
const LOPSIDED_SAY: f32 = 0.6;
/// What is left of an earlier lopsidedness at the next look. One lopsided batch taken for varied does much harm.
const LINGERING: f32 = 0.7;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sight {
    /// By view.
    statistics: Vec<RunningStatistics>,
    /// Whether the latest images were of many classes, and how many have come since that was judged.
    pub is_varied: bool,
    unjudged: usize,
    lopsidedness: f32,
    pub say: Say,
}

impl Sight {
    /// By the images alone, among which a bad shift can pass for one class.
    pub fn seems_lopsided(&self) -> bool {
        self.lopsidedness >= LOPSIDED
    }

    /// Those that predict this view.
    pub fn weights(&self, learner: &mut Learner, view: usize) -> Result<Weights> {
        let mut weights = learner.trainable()?.teacher();
        self.statistics.get(view).into_iter().for_each(|own| own.put(learner.model(), &mut weights));
        Ok(weights)
    }

    /// A pass to learn from, on images that are all of one view.
    pub fn track(&self, learner: &mut Learner, pictures: &[Picture], view: usize) -> Result<AutogradPass> {
        let model = learner.model().clone();
        let put =
            |weights: &mut _| self.statistics.get(view).into_iter().for_each(|own| own.put(&model, weights));
        learner.track_with(Blend::new(&model, pictures.len(), ENOUGH, !self.is_varied).feed(pictures), put)
    }
}

impl Thrift {
    /// The probabilities, and the logits that they were mixed from.
    pub(super) async fn look(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
    ) -> Result<(Vec<Vec<f32>>, Vec<Pair>)> {
        let (model, pictures) = (learner.model().clone(), batch.pictures(0..batch.len()));
        if self.wary {
            state.judge_variety(learner, &pictures).await?;
        } else {
            (state.sight.is_varied, state.sight.lopsidedness) = (true, 0.0);
        }
        let sight = &mut state.sight;
        sight.statistics.resize_with(self.views, RunningStatistics::default);
        let blend = Blend::new(&model, pictures.len(), IMAGES_A_ROUND, !sight.is_varied);
        let mut all = Vec::new();
        for view in 0..self.views {
            let seen: Vec<_> =
                pictures.iter().map(|picture| views::view(picture, view, self.mirror)).collect();
            let weights = sight.weights(learner, view)?;
            let outputs = learner.run(&weights, blend.feed(&seen))?;
            sight.statistics[view].follow(&model, outputs.batch_statistics, blend).await?;
            all.push(outputs.logits);
        }
        let adapted = read_rows(Tensor::stack::<3>(all, 0).mean_dim(0).squeeze_dim(0)).await?;
        // The guard and the scores share this pass.
        let frozen = read_rows(Outputs::of_source(&model, batch, 1.0)?.logits).await?;
        let pairs: Vec<Pair> =
            adapted.into_iter().zip(frozen).map(|(own, frozen)| Pair(own, frozen)).collect();

        let expected = if sight.seems_lopsided() && !sight.is_varied { LOPSIDED_SAY } else { 0.0 };
        let say = if self.wary { sight.say.likeliest(expected) } else { 0.0 };
        let probabilities: Vec<_> = pairs.iter().map(|pair| pair.probabilities(say)).collect();
        let guesses = batch.inputs.iter().zip(&probabilities);
        let lessons =
            guesses.map(|(input, row)| Lesson { input: input.clone(), target: Target::Guessed(row.clone()) });
        state.guesses.keep(lessons, IMAGES_A_ROUND);
        Ok((probabilities, pairs))
    }
}

impl State {
    /// Decides whether the stream is of many classes, once enough new images have come.
    async fn judge_variety(&mut self, learner: &mut Learner, latest: &[Picture]) -> Result<()> {
        let sight = &mut self.sight;
        sight.unjudged += latest.len();
        if sight.unjudged < ENOUGH {
            return Ok(());
        }
        let earlier = self.guesses.0.iter().rev().filter_map(|lesson| Picture::of(&lesson.input));
        let spread = latest.iter().step_by((latest.len() / ENOUGH).max(1)).cloned();
        let sample: Vec<_> = spread.chain(earlier.take(ENOUGH.saturating_sub(latest.len()))).collect();
        let found = statistics::lopsidedness(learner, &sample).await?;
        sight.lopsidedness = found.max(LINGERING * sight.lopsidedness + (1.0 - LINGERING) * found);
        // With many classes, few answers name one. But a batch of few classes would have them on offer.
        let runs = self.answers.comes_in_runs(learner.model().classes().len());
        let is_refuted = runs.map_or_else(|| self.answers.is_mostly_refusals(), |runs| !runs);
        (sight.is_varied, sight.unjudged) = (!sight.seems_lopsided() || is_refuted, 0);
        for running in sight.statistics.iter_mut().filter(|_| !sight.is_varied) {
            running.forget_deep(learner.model()).await?;
        }
        Ok(())
    }
}
