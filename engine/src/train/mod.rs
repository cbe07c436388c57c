//! Supervised training, which makes source models.

mod examples;
mod finish;

use driftwise_protocol::{Config, Params, SOURCE, SharedSettings};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

pub use examples::shortened;
pub use finish::correct_class_rate;

use crate::learner::{ForwardMode, Learner, StoredLearner, loss};
use crate::model::{Checkpoint, Model, Role};
use crate::{Error, Result, Scores, Session};
use driftwise_data::Dataset;
use driftwise_data::container::Container;
use driftwise_data::random::{Purpose, generator};
use examples::{labelled_batch, unlabelled};
use finish::add_statistics;

const STATE: Container = Container { magic: b"DWTRAIN\n", version: 1, noun: "training state" };

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub epochs: usize,
    pub batch: usize,
    /// Adam's peak learning rate.
    pub lr: f32,
    /// The share of the steps over which the learning rate rises. It then falls to zero in a straight line.
    pub warm_up: f32,
    /// The decoupled decay of AdamW.
    pub weight_decay: f32,
    /// A transformer's dropout, after the embeddings and before each residual sum.
    pub dropout: f32,
    /// A longer gradient is scaled down to this.
    pub clip: Option<f32>,
    pub seed: u64,
}

/// Trains a model's adapter if it has one, and else all its weights.
pub struct Trainer {
    learner: Learner,
    data: Dataset,
    recipe: Recipe,
    step: usize,
    /// The best validation score so far.
    best: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct StoredTraining {
    /// The recipe, and the fingerprints of the model and the data.
    of: (Recipe, String, String),
    learner: StoredLearner,
    step: usize,
    best: Option<f64>,
}

impl Trainer {
    pub fn new(model: &Model, data: Dataset, recipe: Recipe) -> Result<Self> {
        model.network.check(&data.sample(0)?.input)?;
        if let Some(row) = data.labels().position(|label| label.is_none()) {
            return Err(unlabelled(row));
        }
        let has_adapter = !model.layout.select(|role| role == Role::Adapter).is_empty();
        let params = Some(if has_adapter { Params::Adapter } else { Params::All });
        let settings = SharedSettings { params, stored_stats: Some(0.0), ..SharedSettings::default() };
        Ok(Self { learner: Learner::new(model, settings)?, data, recipe, step: 0, best: None })
    }

    pub fn steps_an_epoch(&self) -> usize {
        self.data.count().div_ceil(self.recipe.batch)
    }

    /// Returns how many steps have been taken, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        (self.step, self.recipe.epochs * self.steps_an_epoch())
    }

    fn order(&self, epoch: usize) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.data.count()).collect();
        (0..=epoch).for_each(|epoch| rows.shuffle(&mut generator(self.recipe.seed, Purpose::Train, epoch)));
        rows
    }

    /// Takes one optimiser step, and returns its loss.
    pub async fn step(&mut self) -> Result<f32> {
        let Recipe { batch, lr, warm_up, weight_decay, dropout, clip, seed, .. } = self.recipe;
        let (step, steps) = self.progress();
        let done = (step as f32 + 0.5) / steps as f32;
        let lr = lr * (done / warm_up).min((1.0 - done) / (1.0 - warm_up));
        self.learner.reconfigure(SharedSettings { learning_rate: Some(lr), ..self.learner.settings() });

        let order = self.order(step / self.steps_an_epoch());
        let rows = order.chunks(batch).nth(step % self.steps_an_epoch()).unwrap_or_default();
        let (batch, targets) = labelled_batch(self.learner.model(), &self.data, rows)?;
        let mut random = generator(seed, Purpose::Dropout, step);
        let mode = if dropout > 0.0 {
            ForwardMode::FineTuning(&batch, dropout, &mut random)
        } else {
            ForwardMode::Plain(&batch)
        };
        let pass = self.learner.track(mode)?;
        let loss = loss::cross_entropy(pass.logits(), &targets);
        let diverged =
            || Error::Usage(format!("the loss stopped being finite at step {step}; try a lower rate"));
        let gradient = self.learner.gradient(pass, loss).await?.ok_or_else(diverged)?;
        let loss = gradient.loss;
        if weight_decay > 0.0 {
            self.learner.trainable()?.decay(1.0 - lr * weight_decay);
        }
        self.learner.apply(gradient.clipped(clip.unwrap_or(f32::INFINITY)))?;
        self.step += 1;
        Ok(loss)
    }

    /// Returns the current weights' scores, and whether they are the best so far. That goes by the worst
    /// group's accuracy where there are groups, as in WILDS, and else by the main score.
    pub async fn validate(&mut self, data: &Dataset) -> Result<(Scores, bool)> {
        let mut config = Config::default();
        (config.method, config.batch, config.source) = (Some(SOURCE.into()), Some(self.recipe.batch), false);
        let mut model = self.learner.model().clone();
        model.source = self.learner.weights().clone();
        let scores = Session::new(model, data.clone(), config)?.run().await?.scores;
        let score =
            scores.metrics.get("worst_group_accuracy").copied().or(scores.error.map(|error| 1.0 - error));
        let is_best = score >= self.best;
        self.best = if is_best { score } else { self.best };
        Ok((scores, is_best))
    }

    /// Returns the trained tensors, with fresh BatchNorm statistics.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let mut checkpoint = self.learner.checkpoint().await?;
        if self.learner.model().has_batch_norm() {
            let rows = self.order(self.step.saturating_sub(1) / self.steps_an_epoch());
            add_statistics(&self.learner, &self.data, rows.chunks(self.recipe.batch), &mut checkpoint)
                .await?;
        }
        Ok(checkpoint)
    }

    fn identity(&self) -> Result<(Recipe, String, String)> {
        Ok((self.recipe, self.learner.model().fingerprint().to_owned(), self.data.fingerprint()?))
    }

    pub async fn save(&self) -> Result<Vec<u8>> {
        STATE.seal(&StoredTraining {
            of: self.identity()?,
            learner: self.learner.save().await?,
            step: self.step,
            best: self.best,
        })
    }

    /// Goes on from what [`Self::save`] gave. On the CPU, training ends exactly as it would have.
    pub fn resume(&mut self, saved: &[u8]) -> Result<()> {
        let StoredTraining { of, learner, step, best } = STATE.open(saved)?;
        if of != self.identity()? {
            return Err(Error::Snapshot("it is of training with other data, weights or settings".into()));
        }
        self.learner = Learner::new(self.learner.model(), self.learner.settings())?.loaded(learner)?;
        (self.step, self.best) = (step, best);
        Ok(())
    }
}
