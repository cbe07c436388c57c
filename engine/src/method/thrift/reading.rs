//! Running the frozen and the adapted network on a batch.

use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use driftwise_protocol::{Input, Modality};

use super::respell::Respeller;
use super::statistics::ENOUGH;
use super::{State, Thrift};
use crate::Result;
use crate::correction::Reading;
use crate::learner::{Batch, Learner, Outputs, Subject};
use crate::model::Weights;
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
        let (mut readings, _) = read(learner, batch, frozen, None).await?;
        let (fresh, repeats): (Vec<_>, Vec<_>) =
            (0..batch.len()).partition(|row| state.images.is_fresh(&readings[*row]));
        if state.candidates.follow(
            fresh.iter().map(|row| &readings[*row]),
            fresh.len(),
            place..place + batch.len(),
        ) {
            state.images.begin_domain();
            state.pseudo_labels.0.clear();
        }
        if self.wary && learner.model().has_batch_norm() && state.images.probe.is_due(fresh.len()) {
            let spread = fresh.iter().step_by((fresh.len() / ENOUGH).max(1));
            let spread: Vec<_> =
                spread.map(|row| (&batch.inputs[*row], Some(guess(&readings[*row].logits).class))).collect();
            let earlier =
                state.pseudo_labels.0.iter().rev().map(|sample| (sample.input.input(), sample.frozen));
            let earlier = earlier.take(ENOUGH.saturating_sub(spread.len()));
            let (pictures, frozen): (Vec<_>, Vec<_>) = spread
                .into_iter()
                .chain(earlier)
                .filter_map(|(input, class)| Some((Picture::of(input)?, class)))
                .unzip();
            state.images.probe.judge(learner, &pictures, frozen.into_iter().collect()).await?;
        }
        self.adapt_images(state, learner, batch, (&fresh, true), &mut readings).await?;
        self.adapt_images(state, learner, batch, (&repeats, false), &mut readings).await?;
        Ok((readings, fresh))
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
            let (mut readings, _) = read(learner, batch, frozen, None).await?;
            self.adapt_images(state, learner, batch, (rows, false), &mut readings).await?;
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

    async fn adapt_images(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        (rows, are_fresh): (&[usize], bool),
        readings: &mut [Reading],
    ) -> Result<()> {
        if self.views > 1 || state.taken > 0 || learner.model().has_batch_norm() {
            let logits =
                state.images.logits(learner, &batch.pictures(rows.iter().copied()), are_fresh, self).await?;
            rows.iter().zip(logits).for_each(|(row, logits)| readings[*row].set_adapted(&logits));
        }
        Ok(())
    }
}

/// Returns the frozen network's readings and any of the adapted one's, with one wait for the device at most.
async fn read(
    learner: &Learner,
    batch: &Batch,
    frozen: Outputs,
    adapted: Option<Outputs>,
) -> Result<(Vec<Reading>, Vec<Reading>)> {
    let model = learner.model();
    let joined = |outputs: Outputs, weights: &Weights| {
        Tensor::cat(vec![outputs.logits, model.network.last_hidden(weights, outputs.features)], 1)
    };
    let frozen = batch.source_rows.get().is_none().then(|| joined(frozen, &model.source));
    let adapted = adapted.map(|outputs| joined(outputs, learner.weights()));
    let mut arrived = batch.read(frozen.into_iter().chain(adapted).collect()).await?.into_iter();
    let frozen = batch.source_rows.get_or_init(|| arrived.next().unwrap_or_default());
    let reading = |row: &Vec<f32>| {
        let (logits, features) = row.split_at(model.classes().len());
        Reading { logits: logits.to_vec(), change: Vec::new(), features: features.to_vec() }
    };
    Ok((frozen.iter().map(reading).collect(), arrived.next().iter().flatten().map(reading).collect()))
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
    let (mut readings, adapted) = read(learner, batch, frozen, adapted).await?;
    for (row, adapted) in rows.into_iter().zip(adapted).filter(|(_, adapted)| adapted.is_finite()) {
        readings[row].set_adapted(&adapted.logits);
        readings[row].features = adapted.features;
    }
    Ok(readings)
}
