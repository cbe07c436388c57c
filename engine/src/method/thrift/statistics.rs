//! BatchNorm's running statistics, and the check with no labels of whether they deserve a say.

use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::floats;
use crate::kernel::{join, softmax};
use crate::learner::{ForwardMode, Learner};
use crate::model::{BatchStatistics, Model, Pass, Weights};
use crate::vector::guess;

/// So many images give statistics of their own.
pub(super) const ENOUGH: usize = 64;
/// The share of the BatchNorms, from the first, whose statistics say more of the shift than of the classes.
const SHALLOW: f32 = 0.3;
/// Shuffled images stay under this label shift, unless the inputs have shifted far.
const LABEL_SHIFT: f32 = 0.17;
/// So much of a label shift always counts, since one class alone can also spoil the shallow statistics.
const LEAST_COUNTED: f32 = 0.4;
/// What is left of an earlier label shift at the next probe. One shifted batch taken for varied does much harm.
const LINGERING: f32 = 0.7;
/// The adapted network has the whole say once new shallow statistics change this share of the predictions.
const SHIFTED: f32 = 0.15;
/// The most images between two probes of one domain.
const LONGEST_WAIT: usize = 3 * ENOUGH;

/// What the latest images say of their shift.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Probe {
    /// Whether they were of many classes, so that their statistics can be trusted.
    pub is_varied: bool,
    /// How many images have come since that was judged, and how many more than [`ENOUGH`] it waits for.
    unjudged: usize,
    #[serde(default)]
    wait: usize,
    #[serde(rename = "lopsidedness")]
    label_shift: f32,
    /// The share of predictions that new shallow statistics change.
    #[serde(default = "shifted")]
    covariate_shift: f32,
}

fn shifted() -> f32 {
    SHIFTED
}

impl Probe {
    /// Returns the adapted network's say before any answer. It has none with no shift to mend.
    pub fn say(&self) -> f32 {
        if self.is_varied { (self.covariate_shift / SHIFTED).min(1.0) } else { 0.0 }
    }

    pub fn begin_domain(&mut self) {
        *self = Self { label_shift: self.label_shift, ..Self::default() };
    }

    /// Says whether it is time to probe once so many new images have come.
    pub fn is_due(&self, images: usize) -> bool {
        self.unjudged + images >= ENOUGH + self.wait
    }

    pub fn count(&mut self, images: usize) {
        self.unjudged += images;
    }

    /// The images' own statistics would hide that they are of few classes, and the stored ones would take a shift
    /// for it. So the source weights read them with their own in the shallow layers only, and then in every layer.
    /// It returns the probabilities of both passes, and of a third with the stored statistics if that is wanted.
    pub fn passes(learner: &mut Learner, pictures: &[Picture], with_frozen: bool) -> Result<Tensor<2>> {
        let model = learner.model().clone();
        let shallow = (SHALLOW * (model.layout.statistics().len() / 2) as f32).ceil() as usize;
        let mut logits = Vec::new();
        for layers in [shallow, usize::MAX] {
            logits.push(learner.run(&model.source, ForwardMode::Blended(pictures, 0.0, layers))?.logits);
        }
        // The cost leaves this pass out, so that a resumed run counts as one that never stopped.
        if with_frozen {
            let features = model.network.encode_pictures(&mut Pass::new(&model.source, 1.0), pictures)?;
            logits.push(model.network.head(&model.source, features));
        }
        Ok(softmax(Tensor::cat(logits, 0)))
    }

    /// Takes what [`Self::passes`] gave, and the frozen model's classes where it has no pass for them. One sign of
    /// few classes is how often two images get the same. The other is how much confidence the second pass cost.
    pub fn judge(&mut self, passes: &[Vec<f32>], frozen: Option<Vec<usize>>) {
        let guesses: Vec<_> = passes.iter().map(|row| guess(row)).collect();
        let frozen =
            frozen.unwrap_or_else(|| guesses[guesses.len() / 3 * 2..].iter().map(|own| own.class).collect());
        let (images, mut counts) = (frozen.len(), vec![0; passes[0].len()]);
        let (mut lost, mut changed) = (0.0, 0.0);
        for (row, frozen) in frozen.into_iter().enumerate() {
            let [partly, wholly] = [0, 1].map(|pass| guesses[pass * images + row]);
            counts[partly.class] += 1;
            lost += (partly.confidence - wholly.confidence) / images as f32;
            changed += f32::from(partly.class != frozen) / images as f32;
        }
        let pairs = |count: usize| (count * count.saturating_sub(1)) as f32;
        let agreeing = counts.iter().copied().map(pairs).sum::<f32>() / pairs(images);
        let found = agreeing - 1.0 / counts.len() as f32 + 2.0 * lost;
        self.label_shift = found.max(LINGERING * self.label_shift + (1.0 - LINGERING) * found);
        self.covariate_shift = if self.wait == 0 { changed } else { self.covariate_shift.midpoint(changed) };
        // The more predictions change, the more the shift itself crowds them, and the less the frozen model has to lose.
        let discounted = self.label_shift * (1.0 - self.covariate_shift.powi(2)).max(LEAST_COUNTED);
        (self.is_varied, self.unjudged) = (discounted < LABEL_SHIFT, 0);
        self.wait = (self.wait + ENOUGH / 2).min(LONGEST_WAIT - ENOUGH);
    }
}

/// One view's `running_mean` and `running_var` of each BatchNorm in turn. Empty stands for the source model's.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ViewStatistics(Vec<f32>);

impl ViewStatistics {
    pub fn put(&self, model: &Model, weights: &mut Weights) {
        if !self.0.is_empty() {
            let values = floats(self.0.clone(), [self.0.len()], model.device());
            weights.spread(&model.layout, &model.layout.statistics(), values);
        }
    }

    /// Returns the statistics in these weights, and then those that a pass under them used.
    pub fn before_and_after(model: &Model, weights: Weights, used: Vec<BatchStatistics>) -> Tensor<1> {
        let ids = model.layout.statistics();
        join(vec![weights.joined(&ids), weights.with_statistics(used).joined(&ids)])
    }

    /// Takes what [`Self::before_and_after`] gave for a pass with this stored share, unless it is not finite.
    pub fn follow(&mut self, model: &Model, mut old: Vec<f32>, share: f32) {
        let (mut new, mut start) = (old.split_off(old.len() / 2), 0);
        for width in model.layout.statistics().into_iter().step_by(2).map(|id| model.layout.get(id).len()) {
            // A blend of two variances lacks the spread between their means, which is much of it for one image.
            for mean in start..start + width {
                new[mean + width] += share / (1.0 - share) * (new[mean] - old[mean]).powi(2);
            }
            start += 2 * width;
        }
        if new.iter().all(|value| value.is_finite()) {
            self.0 = new;
        }
    }
}
