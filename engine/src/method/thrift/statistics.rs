//! BatchNorm statistics that a small batch or label shift can't spoil.

use driftwise_data::picture::Picture;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::{floats, read};
use crate::learner::{ForwardMode, Learner};
use crate::model::{BatchStatistics, Model, ParamId, Weights};
use crate::vector::guess;

/// So many images give statistics of their own. Fewer are blended into the running ones.
pub(super) const ENOUGH: usize = 64;
/// The share of the BatchNorms, from the first, whose statistics say more of the shift than of the classes.
const SHALLOW: f32 = 0.3;
/// Shuffled images stay under this [`label_shift`], even when they are badly corrupted.
pub(super) const LABEL_SHIFT: f32 = 0.17;
/// Under label shift, so many images are likely to span several classes.
const LABEL_SHIFT_HORIZON: usize = 1000;

/// Returns a `running_mean` and a `running_var` for each BatchNorm in turn.
fn ids(model: &Model) -> Vec<ParamId> {
    model.layout.statistics()
}

fn widths(model: &Model) -> impl Iterator<Item = usize> {
    ids(model).into_iter().step_by(2).map(|id| model.layout.get(id).len())
}

/// How a pass weighs its own statistics against the running ones.
#[derive(Clone, Copy)]
pub(super) struct Blend {
    stored_share: f32,
    /// The later BatchNorms keep their running statistics.
    layers: usize,
}

impl Blend {
    /// Blends as if the statistics were of the last `horizon` images. Under label shift they count for less, and only in the shallow layers.
    pub fn new(model: &Model, images: usize, horizon: usize, has_label_shift: bool) -> Self {
        let horizon = if has_label_shift { LABEL_SHIFT_HORIZON } else { horizon };
        let stored_share = 1.0 - images.min(horizon) as f32 / horizon as f32;
        Self { stored_share, layers: if has_label_shift { shallow(model) } else { usize::MAX } }
    }

    pub fn mode(self, pictures: &[Picture]) -> ForwardMode<'_> {
        ForwardMode::Blended(pictures, self.stored_share, self.layers)
    }
}

fn shallow(model: &Model) -> usize {
    (SHALLOW * (ids(model).len() / 2) as f32).ceil() as usize
}

/// Measures how far a few classes make up these images, by two signs.
///
/// Their own statistics would hide that, and the stored ones would take a shift for it. So the source
/// weights read them with their own in the shallow layers only. One sign is how often two of them
/// then get one class. The other is how much confidence is lost with their own in every layer.
pub(super) async fn label_shift(learner: &mut Learner, pictures: &[Picture]) -> Result<f32> {
    let model = learner.model().clone();
    let (mut counts, mut lost) = (vec![0; model.classes().len()], 0.0);
    let partly = learner.run(&model.source, ForwardMode::Blended(pictures, 0.0, shallow(&model)))?;
    let wholly = learner.run(&model.source, ForwardMode::Blended(pictures, 0.0, usize::MAX))?;
    for (partly, wholly) in partly.probabilities().await?.iter().zip(&wholly.probabilities().await?) {
        counts[guess(partly).class] += 1;
        lost += (guess(partly).confidence - guess(wholly).confidence) / pictures.len() as f32;
    }
    let pairs = |count: usize| (count * count.saturating_sub(1)) as f32;
    let agreeing = counts.iter().copied().map(pairs).sum::<f32>() / pairs(pictures.len());
    Ok(agreeing - 1.0 / counts.len() as f32 + 2.0 * lost)
}

/// One view's running statistics. Empty stands for the source model's.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ViewStatistics(Vec<f32>);

impl ViewStatistics {
    pub fn put(&self, model: &Model, weights: &mut Weights) {
        if !self.0.is_empty() {
            weights.spread(
                &model.layout,
                &ids(model),
                floats(self.0.clone(), [self.0.len()], model.device()),
            );
        }
    }

    /// The deep ones may be of another shift, and images of few classes can't renew them. The stored ones are safer.
    pub async fn forget_deep(&mut self, model: &Model) -> Result<()> {
        if !self.0.is_empty() {
            let kept = 2 * widths(model).take(shallow(model)).sum::<usize>();
            self.0[kept..].copy_from_slice(&read(model.source.joined(&ids(model))).await?[kept..]);
        }
        Ok(())
    }

    /// Takes the statistics that a pass used, unless they are not finite.
    pub async fn follow(
        &mut self,
        model: &Model,
        batch_statistics: Vec<BatchStatistics>,
        blend: Blend,
    ) -> Result<()> {
        if batch_statistics.is_empty() {
            return Ok(());
        }
        let (ids, mut used) = (ids(model), model.source.clone());
        if self.0.is_empty() {
            self.0 = read(used.joined(&ids)).await?;
        }
        for BatchStatistics { ids: [mean, variance], moments, .. } in batch_statistics {
            used.set(mean, moments.mean);
            used.set(variance, moments.variance);
        }
        let (mut new, share, mut start) = (read(used.joined(&ids)).await?, blend.stored_share, 0);
        for width in widths(model) {
            // A blend of two variances lacks the spread between their means, which is much of it for one image.
            for mean in start..start + width {
                new[mean + width] += share / (1.0 - share) * (new[mean] - self.0[mean]).powi(2);
            }
            start += 2 * width;
        }
        if new.iter().all(|value| value.is_finite()) {
            self.0 = new;
        }
        Ok(())
    }
}
