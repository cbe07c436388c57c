//! The adapted network on images: several views, each with statistics of its own, and the say that it has earned.

use std::collections::VecDeque;

use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use serde::{Deserialize, Serialize};

use super::statistics::{ENOUGH, Probe, ViewStatistics};
use super::views::{self, Agreement};
use super::{IMAGES_A_ROUND, Thrift};
use crate::Result;
use crate::correction::Reading;
use crate::learner::{AutogradPass, Ema, ForwardMode, Learner, Rows};
use crate::model::{Model, Weights};
use crate::vector::{dot, squared_distance};

/// After a drift, the running statistics count as so many images.
const STALE: usize = 16;
/// An image repeats one of the last `RECALLED` if their features are within this share of their length.
const REPEAT: f32 = 0.05;
const RECALLED: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Images {
    /// Each view's running statistics.
    statistics: Vec<ViewStatistics>,
    #[serde(flatten)]
    pub probe: Probe,
    #[serde(default)]
    pub agreement: Agreement,
    /// The features of the latest images that were no repeats.
    #[serde(default)]
    latest: VecDeque<Vec<f32>>,
    /// How many of those have come since the last drift.
    #[serde(default = "settled")]
    unbroken: usize,
    /// Whether the last batch had a repeat, so that the next may well have one.
    #[serde(skip)]
    pub had_repeats: bool,
    #[serde(skip)]
    pub ema: Ema,
}

fn settled() -> usize {
    IMAGES_A_ROUND
}

impl Images {
    /// Says whether an image is new. A stuck camera's frames would else be most of the statistics.
    pub fn is_fresh(&mut self, reading: &Reading) -> bool {
        let own = &reading.features;
        let limit = REPEAT * REPEAT * dot(own, own);
        let repeated = self.latest.iter().position(|other| squared_distance(own, other) <= limit);
        // One that keeps coming stays in mind.
        let kept = repeated.and_then(|place| self.latest.remove(place)).unwrap_or_else(|| own.clone());
        self.latest.push_back(kept);
        self.latest.drain(..self.latest.len().saturating_sub(RECALLED));
        repeated.is_none()
    }

    pub fn begin_domain(&mut self) {
        self.probe.begin_domain();
        self.unbroken = 0;
    }

    /// Returns the weights that predict this view.
    pub fn weights(&self, learner: &mut Learner, view: usize) -> Result<Weights> {
        let is_trained = self.ema.0.get().is_some();
        let mut weights =
            if is_trained { self.ema.weights(learner)? } else { learner.model().source.clone() };
        self.statistics.get(view).into_iter().for_each(|own| own.put(learner.model(), &mut weights));
        Ok(weights)
    }

    /// Runs a pass to learn from, on images that are all of one view.
    pub fn track(&self, learner: &mut Learner, pictures: &[Picture], view: usize) -> Result<AutogradPass> {
        let model = learner.model().clone();
        let put =
            |weights: &mut _| self.statistics.get(view).into_iter().for_each(|own| own.put(&model, weights));
        learner
            .track_with(ForwardMode::Blended(pictures, stored_share(pictures.len(), ENOUGH), usize::MAX), put)
    }

    /// Returns the share of the running statistics in a pass over these fresh images.
    fn share_for(&self, fresh: usize) -> f32 {
        stored_share(fresh, (self.unbroken + fresh + STALE).min(IMAGES_A_ROUND))
    }

    /// Runs each view, and returns their logits. For fresh images, each view's statistics follow those, as one row.
    pub fn passes(
        &self,
        learner: &mut Learner,
        pictures: &[Picture],
        are_fresh: bool,
        settings: &Thrift,
    ) -> Result<Vec<Tensor<2>>> {
        let model = learner.model().clone();
        let share = if are_fresh { self.share_for(pictures.len()) } else { 1.0 };
        let (mut logits, mut moments) = (Vec::new(), Vec::new());
        for view in 0..settings.views {
            let seen: Vec<_> =
                pictures.iter().map(|picture| views::view(picture, view, settings.mirror)).collect();
            let weights = self.weights(learner, view)?;
            let outputs = learner.run(&weights, ForwardMode::Blended(&seen, share, usize::MAX))?;
            logits.push(outputs.logits);
            if are_fresh && model.has_batch_norm() {
                let own = ViewStatistics::before_and_after(&model, weights, outputs.batch_statistics);
                moments.push(own.unsqueeze());
            }
        }
        Ok([logits, moments].concat())
    }

    /// Takes what [`Self::passes`] gave, and returns each image's logits, averaged over the views. Fresh images also
    /// move the statistics.
    pub fn logits(&mut self, model: &Model, mut passes: Vec<Rows>, are_fresh: bool, views: usize) -> Rows {
        let images = passes[0].len();
        let share = self.share_for(images);
        self.statistics.resize_with(views, ViewStatistics::default);
        self.unbroken += if are_fresh { images } else { 0 };
        for (running, moments) in self.statistics.iter_mut().zip(passes.split_off(views)) {
            running.follow(model, moments.concat(), share);
        }
        let by_image: Vec<Vec<&[f32]>> =
            (0..images).map(|row| passes.iter().map(|view| view[row].as_slice()).collect()).collect();
        by_image.iter().filter(|_| are_fresh).for_each(|views| self.agreement.record(views));
        by_image.iter().map(|views| self.agreement.mean(views)).collect()
    }
}

/// Returns the share that makes the statistics those of the last `horizon` images.
fn stored_share(images: usize, horizon: usize) -> f32 {
    1.0 - images.min(horizon) as f32 / horizon as f32
}
