//! The forward and backward passes that methods ask a learner for.

use burn::tensor::Tensor;

use super::{Batch, Feed, Learner, Outputs, Tracked};
use crate::Result;
use crate::compute::read;
use crate::model::{Pass, Weights};

/// A finite gradient of the adapted weights.
pub(crate) struct Gradient {
    pub loss: f32,
    /// Shaped like θ.
    pub vector: Tensor<1>,
    pub length: f32,
}

impl Learner {
    /// Logits for a batch that a step is likely to follow. That step reuses this pass.
    pub fn predict(&mut self, batch: &Batch) -> Result<Tensor<2>> {
        let pass = self.track(Feed::Plain(batch))?;
        let logits = pass.logits().without_autodiff();
        self.held = Some(((batch.position, batch.len()), pass));
        Ok(logits)
    }

    /// The current model's outputs, with no gradients.
    pub fn infer(&mut self, batch: &Batch) -> Result<Outputs> {
        self.run(&self.weights().clone(), Feed::Plain(batch))
    }

    /// The source weights' outputs, under this learner's statistics.
    pub fn anchor(&mut self, batch: &Batch) -> Result<Outputs> {
        self.cost.forward_passes += 1;
        Outputs::of_source(&self.model, batch, self.adaptation.stored_stats)
    }

    /// A pass under any weights: the current ones, a teacher's, or those of a tracked pass.
    pub fn run(&mut self, weights: &Weights, feed: Feed) -> Result<Outputs> {
        self.cost.forward_passes += 1;
        let network = &self.model.network;
        let mut pass = Pass::new(weights, self.adaptation.stored_stats);
        let features = match feed {
            Feed::Plain(batch) if self.encoder_is_frozen() => {
                batch.source_features(&self.model, pass.stored_share)?
            }
            Feed::Plain(batch) => network.encode(&mut pass, &batch.inputs)?,
            Feed::Pictures(pictures) => network.encode_pictures(&mut pass, pictures)?,
            Feed::Training(batch, dropout) => {
                (pass.stored_share, pass.dropout) = (0.0, dropout);
                network.encode(&mut pass, &batch.inputs)?
            }
        };
        Ok(Outputs { logits: network.head(weights, features.clone()), features, measured: pass.measured })
    }

    /// Starts a new graph at the current weights.
    pub fn track(&mut self, feed: Feed) -> Result<Tracked> {
        let weights = self.tuned()?.tracked_weights();
        Ok(Tracked { outputs: self.run(&weights, feed)?, weights, model: self.model.clone(), spent: false })
    }

    /// The prediction's own pass if the weights have not changed since, and else a new one.
    pub fn first_pass(&mut self, batch: &Batch) -> Result<Tracked> {
        match self.held.take() {
            Some((of, pass)) if of == (batch.position, batch.len()) => Ok(pass),
            _ => self.track(Feed::Plain(batch)),
        }
    }

    /// The first pass with its probabilities, for methods that filter. If those are not finite,
    /// that counts as a skipped step.
    pub async fn inspect(&mut self, batch: &Batch) -> Result<Option<(Tracked, Vec<Vec<f32>>)>> {
        let pass = self.first_pass(batch)?;
        let probabilities = pass.outputs.probabilities().await?;
        Ok(self.accepts(&probabilities.concat()).then_some((pass, probabilities)))
    }

    /// If the loss or its gradient is not finite, that counts as a skipped step.
    pub async fn gradient(&mut self, mut pass: Tracked, loss: Tensor<1>) -> Result<Option<Gradient>> {
        let mut gradients = loss.backward();
        pass.spent = true;
        self.cost.backward_passes += 1;
        let vector = self.tuned()?.gradient(&pass.weights, &mut gradients);
        let square = (vector.clone() * vector.clone()).sum();
        let checks = read(Tensor::cat(vec![loss.without_autodiff(), square], 0)).await?;
        Ok(self.accepts(&checks).then(|| Gradient { loss: checks[0], vector, length: checks[1].sqrt() }))
    }

    pub fn apply(&mut self, gradient: Gradient) -> Result<()> {
        let (optimizer, lr) = (self.adaptation.optimizer, self.adaptation.lr);
        self.tuned()?.step(optimizer, lr, gradient.vector);
        self.update.steps += 1;
        self.update.loss.get_or_insert(gradient.loss);
        Ok(())
    }

    /// Takes one optimiser step, unless the loss or a gradient is not finite. Says whether it did.
    pub async fn descend(&mut self, pass: Tracked, loss: Tensor<1>) -> Result<bool> {
        let Some(gradient) = self.gradient(pass, loss).await? else { return Ok(false) };
        self.apply(gradient).map(|()| true)
    }

    /// Descends on a loss of the first pass alone.
    pub async fn step(&mut self, batch: &Batch, loss: impl FnOnce(&Tracked) -> Tensor<1>) -> Result<bool> {
        let pass = self.first_pass(batch)?;
        let loss = loss(&pass);
        self.descend(pass, loss).await
    }

    fn accepts(&mut self, values: &[f32]) -> bool {
        let finite = values.iter().all(|value| value.is_finite());
        self.cost.skipped_steps += usize::from(!finite);
        finite
    }
}
