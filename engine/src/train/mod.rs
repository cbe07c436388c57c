//! Supervised training, which makes source models.

mod examples;

use driftwise_protocol::Config;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

pub use examples::shortened;

use crate::compute::read;
use crate::data::Dataset;
use crate::envelope::Envelope;
use crate::learner::{Adaptation, Feed, Learner, Params, SavedLearner, loss};
use crate::model::{Array, Checkpoint, Measured, Model, Pass, Role};
use crate::random::{Purpose, generator};
use crate::{Error, Result, Scores, Session};
use examples::{labelled_batch, unlabelled};

/// How many batches BatchNorm's stored statistics are averaged over.
const STATISTICS_BATCHES: usize = 40;
const STATE: Envelope = Envelope { magic: b"DWTRAIN\n", version: 1, noun: "training state" };

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub epochs: usize,
    pub batch: usize,
    /// Adam's peak rate.
    pub lr: f32,
    /// The share of the steps over which the rate rises. It then falls to zero in a straight line.
    pub warm_up: f32,
    /// As in AdamW.
    pub weight_decay: f32,
    /// In a transformer: after the embeddings, and before each residual sum.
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
struct State {
    /// The recipe, and the fingerprints of the model and the data.
    of: (Recipe, String, String),
    learner: SavedLearner,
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
        let adaptation = Adaptation { params, stored_stats: 0.0, ..Adaptation::default() };
        Ok(Self { learner: Learner::new(model, adaptation)?, data, recipe, step: 0, best: None })
    }

    pub fn steps_an_epoch(&self) -> usize {
        self.data.count().div_ceil(self.recipe.batch)
    }

    /// How many steps have been taken, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        (self.step, self.recipe.epochs * self.steps_an_epoch())
    }

    fn order(&self, epoch: usize) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.data.count()).collect();
        (0..=epoch).for_each(|epoch| rows.shuffle(&mut generator(self.recipe.seed, Purpose::Train, epoch)));
        rows
    }

    /// Gives the loss.
    pub async fn step(&mut self) -> Result<f32> {
        let Recipe { batch, lr, warm_up, weight_decay, dropout, clip, seed, .. } = self.recipe;
        let (step, steps) = self.progress();
        let done = (step as f32 + 0.5) / steps as f32;
        let lr = lr * (done / warm_up).min((1.0 - done) / (1.0 - warm_up));
        self.learner.retune(Adaptation { lr, ..self.learner.adaptation() });

        let order = self.order(step / self.steps_an_epoch());
        let rows = order.chunks(batch).nth(step % self.steps_an_epoch()).unwrap_or_default();
        let (batch, targets) = labelled_batch(self.learner.model(), &self.data, rows)?;
        let mut random = generator(seed, Purpose::Dropout, step);
        let feed =
            if dropout > 0.0 { Feed::FineTuning(&batch, dropout, &mut random) } else { Feed::Plain(&batch) };
        let pass = self.learner.track(feed)?;
        let loss = loss::cross_entropy(pass.logits(), &targets);
        let diverged =
            || Error::Usage(format!("the loss stopped being finite at step {step}; try a lower rate"));
        let gradient = self.learner.gradient(pass, loss).await?.ok_or_else(diverged)?;
        let loss = gradient.loss;
        if weight_decay > 0.0 {
            self.learner.tuned()?.decay(1.0 - lr * weight_decay);
        }
        self.learner.apply(gradient.clipped(clip.unwrap_or(f32::INFINITY)))?;
        self.step += 1;
        Ok(loss)
    }

    /// The current weights' scores, and whether they are the best so far. That goes by the worst
    /// group's accuracy where there are groups, as in WILDS, and else by the main score.
    pub async fn validate(&mut self, data: &Dataset) -> Result<(Scores, bool)> {
        let mut config = Config::default();
        (config.method, config.batch, config.source) =
            (Some("source".into()), Some(self.recipe.batch), false);
        let mut model = self.learner.model().clone();
        model.source = self.learner.weights().clone();
        let scores = Session::new(model, data.clone(), config)?.run().await?.scores;
        let score =
            scores.metrics.get("worst_group_accuracy").copied().or(scores.error.map(|error| 1.0 - error));
        let is_best = score >= self.best;
        self.best = if is_best { score } else { self.best };
        Ok((scores, is_best))
    }

    /// The trained tensors, with fresh BatchNorm statistics.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let mut checkpoint = self.learner.checkpoint().await?;
        if self.learner.model().has_batch_norm() {
            let rows = self.order(self.step.saturating_sub(1) / self.steps_an_epoch());
            let batches: Vec<&[usize]> = rows.chunks(self.recipe.batch).take(STATISTICS_BATCHES).collect();
            add_statistics(&self.learner, &self.data, &batches, &mut checkpoint).await?;
        }
        Ok(checkpoint)
    }

    fn identity(&self) -> Result<(Recipe, String, String)> {
        Ok((self.recipe, self.learner.model().fingerprint().to_owned(), self.data.fingerprint()?))
    }

    pub async fn save(&self) -> Result<Vec<u8>> {
        STATE.seal(&State {
            of: self.identity()?,
            learner: self.learner.save().await?,
            step: self.step,
            best: self.best,
        })
    }

    /// Goes on from what [`Self::save`] gave. On the CPU, training ends exactly as it would have.
    pub fn resume(&mut self, saved: &[u8]) -> Result<()> {
        let State { of, learner, step, best } = STATE.open(saved)?;
        if of != self.identity()? {
            return Err(Error::Snapshot("it is of training with other data, weights or settings".into()));
        }
        self.learner = Learner::new(self.learner.model(), self.learner.adaptation())?.loaded(learner)?;
        (self.step, self.best) = (step, best);
        Ok(())
    }
}

/// Moves a two-class head's bias so that it suits data in which class 1 has the share `rate`,
/// rather than its share in `trained_on`.
pub fn correct_class_rate(trained: &mut Checkpoint, trained_on: &Dataset, rate: f32) -> Result<()> {
    let positives = trained_on.labels().flatten().filter(|label| label.class() == Some(1)).count();
    let log_odds = |share: f32| (share / (1.0 - share)).ln();
    let change = log_odds(rate) - log_odds(positives as f32 / trained_on.count() as f32);
    let is_last = |name: &&String| ["classifier.bias", "classifier.out_proj.bias"].contains(&name.as_str());
    match trained
        .tensors
        .iter_mut()
        .find(|(name, _)| is_last(name))
        .map(|(_, bias)| bias.values.as_mut_slice())
    {
        Some([_, positive]) if change.is_finite() => *positive += change,
        _ => {
            return Err(Error::Usage(
                "correcting the class rate needs two classes, with samples of both".into(),
            ));
        }
    }
    Ok(())
}

/// Measures the statistics under the final weights, which a running average would lag behind.
async fn add_statistics(
    learner: &Learner,
    data: &Dataset,
    batches: &[&[usize]],
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    let model = learner.model();
    for rows in batches {
        let mut pass = Pass::new(learner.weights(), 0.0);
        model.network.encode(&mut pass, &labelled_batch(model, data, rows)?.0.inputs)?;
        for Measured { ids, moments, .. } in pass.measured {
            for (id, values) in ids.into_iter().zip([moments.mean, moments.variance]) {
                let param = model.layout.get(id);
                let zeros = || Array { shape: param.shape.clone(), values: vec![0.0; param.len()] };
                let sums = &mut checkpoint.tensors.entry(param.name.clone()).or_insert_with(zeros).values;
                sums.iter_mut()
                    .zip(read(values).await?)
                    .for_each(|(sum, value)| *sum += value / batches.len() as f32);
            }
        }
    }
    Ok(())
}
