//! The forward and backward passes that methods ask a learner for.

use std::rc::Rc;

use burn::tensor::Tensor;
use driftwise_data::random::{Purpose, uniform};
use driftwise_protocol::{Optimizer, Task};

use super::trainable::Pieces;
use super::{AutogradPass, Batch, ForwardMode, Learner, Outputs};
use crate::Result;
use crate::answer::choose_windows;
use crate::compute::read;
use crate::kernel::{join, squared_lengths};
use crate::model::{Pass, Weights};

/// A finite gradient of the adapted weights.
pub(crate) struct Gradient {
    pub loss: f32,
    pub length: f32,
    pieces: Pieces,
}

impl Gradient {
    /// Shortens it to at most this length.
    pub fn clipped(self, most: f32) -> Self {
        let factor = most / self.length;
        if factor < 1.0 { Self { loss: self.loss, ..self.scaled(factor) } } else { self }
    }

    /// Returns the gradient of the loss times this factor.
    pub fn scaled(self, factor: f32) -> Self {
        let pieces = self.pieces.into_iter().map(|piece| Some(piece? * factor)).collect();
        Self { loss: self.loss * factor, length: self.length * factor, pieces }
    }

    /// Returns the gradient of the sum of both losses. Its `length` is then only an upper bound.
    pub fn plus(self, other: Self) -> Self {
        let add = |(own, other): (Option<Tensor<1>>, _)| own.into_iter().chain(other).reduce(Tensor::add);
        let pieces = self.pieces.into_iter().zip(other.pieces).map(add).collect();
        Self { loss: self.loss + other.loss, length: self.length + other.length, pieces }
    }
}

impl Learner {
    /// Makes every pass from now on count as one over this batch, whatever views or subsets it is of.
    pub fn begin_batch(&mut self, batch: &Batch) {
        self.least_stored = batch.least_stored;
    }

    /// A share that the method's settings give is used as it is.
    fn stored_share(&self) -> f32 {
        let set = self.settings.stored_stats.unwrap_or(1.0);
        if set == 0.0 && self.model.has_batch_norm() { self.least_stored } else { set }
    }

    /// Returns the batch with each long passage at the window that the current weights find best.
    pub async fn choose_windows(&mut self, batch: &Rc<Batch>) -> Result<Rc<Batch>> {
        if self.model.task() != Task::Answering {
            return Ok(Rc::clone(batch));
        }
        let mut inputs = batch.inputs.clone();
        let passes = choose_windows(&self.model, self.weights(), &mut inputs).await?;
        self.cost.forward_passes += usize::from(passes > 0);
        Ok(if passes > 0 { Rc::new(batch.with_inputs(inputs)) } else { Rc::clone(batch) })
    }

    /// Returns the logits, `[decisions, classes]`, and holds the pass for the optimiser step that follows.
    pub fn predict(&mut self, batch: &Batch) -> Result<Tensor<2>> {
        if self.trainable.is_none() {
            return Ok(self.infer(batch)?.logits);
        }
        let pass = self.track(ForwardMode::Plain(batch))?;
        let logits = pass.logits().without_autodiff();
        self.held = Some((batch.key(), pass));
        Ok(logits)
    }

    /// Returns the current model's outputs, with no gradients.
    pub fn infer(&mut self, batch: &Batch) -> Result<Outputs> {
        self.run(&self.weights().clone(), ForwardMode::Plain(batch))
    }

    /// Returns the frozen model's outputs on a batch that it has predicted, which the batch usually still holds.
    pub fn infer_again(&self, batch: &Batch) -> Result<Outputs> {
        Outputs::of_source(&self.model, batch, self.stored_share())
    }

    /// Returns the source weights' outputs, under this learner's statistics.
    pub fn anchor(&mut self, batch: &Batch) -> Result<Outputs> {
        self.cost.forward_passes += 1;
        self.infer_again(batch)
    }

    /// Returns these weights, with the statistics that BatchNorm uses on this batch as its stored ones.
    pub fn with_statistics_of(&mut self, weights: Weights, batch: &Batch) -> Result<Weights> {
        let pictures = batch.pictures(0..batch.len());
        if pictures.is_empty() {
            return Ok(weights);
        }
        let used = self.run(&weights, ForwardMode::Pictures(&pictures))?.batch_statistics;
        Ok(weights.with_statistics(used))
    }

    /// Runs a forward pass under any weights: the current ones, a teacher's, or those of an autograd pass.
    pub fn run(&mut self, weights: &Weights, mode: ForwardMode) -> Result<Outputs> {
        self.cost.forward_passes += 1;
        let network = &self.model.network;
        let mut pass = Pass::new(weights, self.stored_share());
        let features = match mode {
            ForwardMode::Plain(batch) if self.encoder_is_frozen() => {
                batch.source_features(&self.model, pass.stored_share)?
            }
            ForwardMode::Plain(batch) => batch.encode(&self.model, &mut pass)?,
            ForwardMode::Pictures(pictures) => network.encode_pictures(&mut pass, pictures)?,
            ForwardMode::Blended(pictures, share, layers) => {
                (pass.stored_share, pass.blending_layers) = (share, layers);
                network.encode_pictures(&mut pass, pictures)?
            }
            ForwardMode::Training(batch, dropout) => {
                (pass.stored_share, pass.dropout) = (0.0, dropout);
                batch.encode(&self.model, &mut pass)?
            }
            ForwardMode::FineTuning(batch, rate, random) => {
                (pass.dropout, pass.drops_inside) = (Some((rate, random)), true);
                batch.encode(&self.model, &mut pass)?
            }
        };
        Ok(Outputs {
            logits: network.head(weights, features.clone()),
            features,
            batch_statistics: pass.batch_statistics,
        })
    }

    /// Starts a new graph at the current weights. If its backward pass is to be cut, the lower
    /// layers stay out of it, and so keep nothing.
    pub fn track(&mut self, mode: ForwardMode) -> Result<AutogradPass> {
        self.track_with(mode, |_| {})
    }

    /// Does the same after a change to the weights that do not adapt.
    pub fn track_with(
        &mut self,
        mode: ForwardMode,
        change: impl FnOnce(&mut Weights),
    ) -> Result<AutogradPass> {
        let mut is_cut = false;
        if let Some(batch) = mode.batch() {
            self.trainable()?.admit_tokens_of(&batch.inputs)?;
            // Keyed by the count of backward passes, which is the same in a resumed run.
            let mut random = batch.generator_at(Purpose::Cut, self.cost.backward_passes);
            is_cut = uniform(&mut random, 0.0, 1.0) < self.settings.cut.unwrap_or(0.0);
        }
        let lowest = if is_cut {
            self.settings.cut_layer.unwrap_or(0).min(self.model.network.layers()) + 1
        } else {
            0
        };
        let mut weights = self.trainable()?.tracked_weights(lowest);
        change(&mut weights);
        Ok(AutogradPass {
            outputs: self.run(&weights, mode)?,
            weights,
            model: self.model.clone(),
            is_cut,
            spent: false,
        })
    }

    /// Returns the prediction's own pass if the weights have not changed since, and else a new one.
    pub fn first_pass(&mut self, batch: &Batch) -> Result<AutogradPass> {
        match self.held.take() {
            Some((of, pass)) if of == batch.key() => Ok(pass),
            _ => self.track(ForwardMode::Plain(batch)),
        }
    }

    /// Returns the first pass with its probabilities, for methods that filter. If those are not finite,
    /// that counts as a skipped step.
    pub async fn inspect(&mut self, batch: &Batch) -> Result<Option<(AutogradPass, Vec<Vec<f32>>)>> {
        let pass = self.first_pass(batch)?;
        let probabilities = pass.outputs.probabilities().await?;
        Ok(self.accepts(&probabilities.concat()).then_some((pass, probabilities)))
    }

    /// Runs the backward pass. If the loss or its gradient is not finite, that counts as a skipped step.
    pub async fn gradient(&mut self, pass: AutogradPass, loss: Tensor<1>) -> Result<Option<Gradient>> {
        let Some((pieces, checks)) = self.backward(pass, loss)? else { return Ok(None) };
        let checks = read(checks).await?;
        let (loss, length) = (checks[0], checks[1..].iter().sum::<f32>().sqrt());
        Ok(self.accepts(&[loss, length]).then_some(Gradient { loss, length, pieces }))
    }

    /// Returns the gradient, and a vector of the loss and the squared lengths of the gradient's pieces.
    fn backward(&mut self, mut pass: AutogradPass, loss: Tensor<1>) -> Result<Option<(Pieces, Tensor<1>)>> {
        pass.spent = true;
        self.cost.backward_passes += 1;
        self.cost.cut_passes += usize::from(pass.is_cut);
        // A cut may leave nothing above it that adapts.
        if !loss.is_tracked() {
            return Ok(None);
        }
        let pieces = self.trainable()?.gradient(&pass.weights, &mut loss.backward());
        let reached: Vec<_> = pieces.iter().flatten().cloned().collect();
        let squares = (!reached.is_empty()).then(|| squared_lengths(reached));
        Ok(Some((pieces, join([loss.without_autodiff()].into_iter().chain(squares).collect()))))
    }

    /// Returns a gradient as one vector, shaped like θ.
    pub fn vector(&mut self, gradient: &Gradient) -> Result<Tensor<1>> {
        Ok(self.trainable()?.joined_gradient(&gradient.pieces))
    }

    pub fn apply(&mut self, gradient: Gradient) -> Result<()> {
        self.update.loss.get_or_insert(gradient.loss);
        self.apply_pieces(gradient.pieces)
    }

    fn apply_pieces(&mut self, gradient: Pieces) -> Result<()> {
        let (optimizer, learning_rate) =
            (self.settings.optimizer.unwrap_or(Optimizer::Adam), self.learning_rate());
        self.trainable()?.step(optimizer, learning_rate, gradient);
        self.update.steps += 1;
        Ok(())
    }

    /// Takes one optimiser step, unless the loss or a gradient is not finite. Says whether it did.
    pub async fn optimizer_step(&mut self, pass: AutogradPass, loss: Tensor<1>) -> Result<bool> {
        let Some(gradient) = self.gradient(pass, loss).await? else { return Ok(false) };
        self.apply(gradient).map(|()| true)
    }

    /// Takes one optimiser step with no wait for a GPU, which itself zeroes a gradient that is not finite.
    /// [`Self::take_unchecked`] tells of that later.
    pub async fn unwaited_step(&mut self, pass: AutogradPass, loss: Tensor<1>) -> Result<()> {
        if self.model.compute.is_cpu() {
            return self.optimizer_step(pass, loss).await.map(drop);
        }
        let Some((pieces, checks)) = self.backward(pass, loss)? else { return Ok(()) };
        let total = checks.clone().sum();
        let has_failed = total.clone().is_finite().bool_not();
        let zeroed = |piece: Tensor<1>| {
            let mask = has_failed.clone().expand(piece.dims());
            piece.mask_fill(mask, 0.0)
        };
        self.unchecked.push(join(vec![checks.narrow(0, 0, 1), total]).unsqueeze());
        self.apply_pieces(pieces.into_iter().map(|piece| piece.map(zeroed)).collect())
    }

    /// Returns a row for each step that nobody waited for. Once read, the rows go to [`Self::count_skips`].
    pub fn take_unchecked(&mut self) -> Option<Tensor<2>> {
        (!self.unchecked.is_empty()).then(|| Tensor::cat(std::mem::take(&mut self.unchecked), 0))
    }

    pub fn count_skips(&mut self, checks: &[Vec<f32>]) {
        checks.iter().for_each(|row| _ = self.accepts(row));
    }

    /// Takes an optimiser step on a loss of the first pass alone.
    pub async fn step(
        &mut self,
        batch: &Batch,
        loss: impl FnOnce(&AutogradPass) -> Tensor<1>,
    ) -> Result<bool> {
        let pass = self.first_pass(batch)?;
        let loss = loss(&pass);
        self.optimizer_step(pass, loss).await
    }

    fn accepts(&mut self, values: &[f32]) -> bool {
        let finite = values.iter().all(|value| value.is_finite());
        self.cost.skipped_steps += usize::from(!finite);
        finite
    }
}
