//! Running the frozen and the adapted network on a batch.

use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use driftwise_protocol::{Input, Modality};

use super::memory::ReplaySample;
use super::respell::Respeller;
use super::statistics::{ENOUGH, Probe};
use super::{State, Thrift};
use crate::Result;
use crate::correction::Reading;
use crate::learner::{Batch, Learner, Outputs, Rows, Subject};
use crate::model::{Model, Weights};
use crate::vector::guess;

impl Thrift {
    /// Reads the stream's next batch, and follows it. It also returns the rows of the images that are no repeats.
    pub(super) async fn read_next(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
    ) -> Result<(Vec<Reading>, Vec<usize>)> {
        let (frozen, place) = (learner.anchor(batch)?, batch.place_in_stream(0));
        if learner.model().modality() == Modality::Text {
            // It reads every text, as `balance` needs its verdict too.
            let lexicon = learner.model().tokenizer()?.lexicon();
            let mut correct =
                |input: &Input| self.text_or(input, |text| state.respeller.correct(text, lexicon));
            let inputs = batch.inputs.iter().map(&mut correct).collect();
            let readings = read_texts(learner, state.taken > 0, batch, frozen, inputs).await?;
            state.candidates.follow(readings.iter(), batch.inputs.len(), place..place + batch.len());
            return Ok((readings, Vec::new()));
        }
        // On a GPU a wait costs more than a wasted pass, so it bets that the batch has no repeat and no drift.
        let bets = !learner.model().compute.is_cpu() && !state.images.had_repeats;
        let all = Vec::from_iter(0..batch.len());
        let ahead = if bets { self.fresh_passes(state, learner, batch, &all)? } else { Vec::new() };
        let (mut readings, mut passes) = read(learner, batch, frozen, ahead).await?;
        let (fresh, repeats): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|row| state.images.is_fresh(&readings[*row]));
        let followed = fresh.iter().map(|row| &readings[*row]);
        let has_drifted = state.candidates.follow(followed, fresh.len(), place..place + batch.len());
        if has_drifted {
            state.images.begin_domain();
            state.pseudo_labels.0.clear();
        }
        state.images.had_repeats = !repeats.is_empty();
        if !bets || has_drifted || state.images.had_repeats {
            passes = batch.read(self.fresh_passes(state, learner, batch, &fresh)?).await?;
        }
        if let Some((rows, earlier)) = self.probed(state, learner, &fresh) {
            let own = rows.into_iter().map(|row| Some(guess(&readings[row].logits).class));
            let frozen = own.chain(earlier.iter().map(|sample| sample.frozen)).collect();
            state.images.probe.judge(&passes.pop().unwrap_or_default(), frozen);
        } else if self.probes(learner) {
            state.images.probe.count(fresh.len());
        }
        self.adapt_images(state, learner, (&fresh, true), passes, &mut readings);
        let passes = batch.read(self.view_passes(state, learner, batch, (&repeats, false))?).await?;
        self.adapt_images(state, learner, (&repeats, false), passes, &mut readings);
        Ok((readings, fresh))
    }

    fn probes(&self, learner: &Learner) -> bool {
        self.wary && learner.model().has_batch_norm()
    }

    /// If these fresh rows make a probe due, it returns those that it reads, and earlier images to fill up with.
    fn probed<'a>(
        &self,
        state: &'a State,
        learner: &Learner,
        fresh: &[usize],
    ) -> Option<(Vec<usize>, Vec<&'a ReplaySample>)> {
        (self.probes(learner) && state.images.probe.is_due(fresh.len())).then(|| {
            let spread: Vec<_> = fresh.iter().copied().step_by((fresh.len() / ENOUGH).max(1)).collect();
            let earlier = state.pseudo_labels.0.iter().rev().take(ENOUGH.saturating_sub(spread.len()));
            (spread, earlier.collect())
        })
    }

    /// Runs the views of these fresh rows, and then any probe that is due. It changes no state.
    fn fresh_passes(
        &self,
        state: &State,
        learner: &mut Learner,
        batch: &Batch,
        fresh: &[usize],
    ) -> Result<Vec<Tensor<2>>> {
        let mut passes = self.view_passes(state, learner, batch, (fresh, true))?;
        if let Some((rows, earlier)) = self.probed(state, learner, fresh) {
            let mut pictures = batch.pictures(rows);
            pictures.extend(earlier.iter().filter_map(|sample| Picture::of(sample.input.input())));
            let lacks_classes = earlier.iter().any(|sample| sample.frozen.is_none());
            passes.push(Probe::passes(learner, &pictures, lacks_classes)?);
        }
        Ok(passes)
    }

    /// It runs nothing where the adapted network is still the frozen one.
    fn view_passes(
        &self,
        state: &State,
        learner: &mut Learner,
        batch: &Batch,
        (rows, are_fresh): (&[usize], bool),
    ) -> Result<Vec<Tensor<2>>> {
        if rows.is_empty() || !(self.views > 1 || state.taken > 0 || learner.model().has_batch_norm()) {
            return Ok(Vec::new());
        }
        state.images.passes(learner, &batch.pictures(rows.iter().copied()), are_fresh, self)
    }

    /// Reads these rows of a batch as it would now predict them, and follows nothing.
    pub(super) async fn read_again(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        rows: &[usize],
    ) -> Result<Vec<Reading>> {
        let frozen = learner.infer_again(batch)?;
        let readings = if learner.model().modality() == Modality::Text {
            let mut inputs = batch.inputs.clone();
            for place in rows.iter().map(|row| batch.locate(*row).0) {
                inputs[place] = self.respelled(&state.respeller, learner, &batch.inputs[place])?;
            }
            read_texts(learner, state.taken > 0, batch, frozen, inputs).await?
        } else {
            let passes = self.view_passes(state, learner, batch, (rows, false))?;
            let (mut readings, passes) = read(learner, batch, frozen, passes).await?;
            self.adapt_images(state, learner, (rows, false), passes, &mut readings);
            readings
        };
        Ok(rows.iter().map(|row| readings[*row].clone()).collect())
    }

    pub(super) async fn read_as_taught(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        rows: &[usize],
    ) -> Result<Vec<Reading>> {
        let readings = self.read_again(state, learner, batch, rows).await?;
        Ok(readings.into_iter().map(|reading| state.taught.applied_to(reading)).collect())
    }

    /// It works on a copy of the respeller, so that no text is learned from twice.
    pub(super) fn respelled(&self, respeller: &Respeller, learner: &Learner, input: &Input) -> Result<Input> {
        if learner.model().modality() == Modality::Image {
            return Ok(input.clone());
        }
        let lexicon = learner.model().tokenizer()?.lexicon();
        Ok(self.text_or(input, |text| respeller.clone().correct(text, lexicon)))
    }

    fn text_or(&self, input: &Input, correct: impl FnOnce(&str) -> String) -> Input {
        let corrected = if let Input::Text(text) = input { Some(correct(text)) } else { None };
        corrected.filter(|_| self.respell).map_or_else(|| input.clone(), Input::Text)
    }

    fn adapt_images(
        &self,
        state: &mut State,
        learner: &Learner,
        (rows, are_fresh): (&[usize], bool),
        passes: Vec<Rows>,
        readings: &mut [Reading],
    ) {
        if !passes.is_empty() {
            let logits = state.images.logits(learner.model(), passes, are_fresh, self.views);
            rows.iter().zip(logits).for_each(|(row, logits)| readings[*row].set_adapted(&logits));
        }
    }
}

/// Returns the frozen network's readings and these other matrices, with one wait for the device at most.
async fn read(
    learner: &mut Learner,
    batch: &Batch,
    frozen: Outputs,
    others: Vec<Tensor<2>>,
) -> Result<(Vec<Reading>, Vec<Rows>)> {
    let (model, count) = (learner.model().clone(), others.len());
    let frozen = batch.source_rows.get().is_none().then(|| joined(&model, frozen, &model.source));
    // The checks of earlier steps travel along, and never cause a wait of their own.
    let checks = (frozen.is_some() || count > 0).then(|| learner.take_unchecked()).flatten();
    let mut others = batch.read(others.into_iter().chain(frozen).chain(checks).collect()).await?;
    let mut arrived = others.split_off(count).into_iter();
    let frozen = batch.source_rows.get_or_init(|| arrived.next().unwrap_or_default());
    arrived.for_each(|checks| learner.count_skips(&checks));
    Ok((frozen.iter().map(|row| reading(&model, row)).collect(), others))
}

/// Returns the logits beside the last hidden values.
fn joined(model: &Model, outputs: Outputs, weights: &Weights) -> Tensor<2> {
    Tensor::cat(vec![outputs.logits, model.network.last_hidden(weights, outputs.features)], 1)
}

fn reading(model: &Model, joined: &[f32]) -> Reading {
    let (logits, features) = joined.split_at(model.classes().len());
    Reading { logits: logits.to_vec(), change: Vec::new(), features: features.to_vec() }
}

/// The adapted network gets these respelled inputs. Untrained, it need read only those that changed.
async fn read_texts(
    learner: &mut Learner,
    is_trained: bool,
    batch: &Batch,
    frozen: Outputs,
    inputs: Vec<Input>,
) -> Result<Vec<Reading>> {
    let has_changed = |place: usize| is_trained || inputs[place] != batch.inputs[place];
    let rows: Vec<usize> = (0..batch.len()).filter(|row| has_changed(batch.locate(*row).0)).collect();
    let subject = |(place, within): (usize, usize)| Subject::new(inputs[place].clone(), within);
    let changed = (!rows.is_empty()).then(|| batch.with(rows.iter().map(|row| subject(batch.locate(*row)))));
    let adapted = changed.map(|changed| learner.infer(&changed)).transpose()?;
    let adapted = adapted.map(|outputs| joined(learner.model(), outputs, learner.weights()));
    let (mut readings, adapted) = read(learner, batch, frozen, Vec::from_iter(adapted)).await?;
    let adapted = adapted.iter().flatten().map(|row| reading(learner.model(), row));
    for (row, adapted) in rows.into_iter().zip(adapted).filter(|(_, adapted)| adapted.is_finite()) {
        readings[row].set_adapted(&adapted.logits);
        readings[row].features = adapted.features;
    }
    Ok(readings)
}
