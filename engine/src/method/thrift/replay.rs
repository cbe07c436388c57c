//! How thrift learns: images and answers earn steps, and each step is on a draw from the memories.

use driftwise_data::picture::Picture;
use driftwise_data::random::Purpose;
use driftwise_protocol::Modality;

use super::{IMAGES_A_ROUND, State, Thrift, memory, views};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Batch, ForwardMode, Learner};

/// So many answers earn `steps`, if they come sooner than the images do.
const ANSWERS_A_ROUND: usize = 10;
/// What one step draws: answered images, answered texts, and pseudo-labelled images.
const IMAGE_ANSWERS: usize = 32;
const TEXT_ANSWERS: usize = 8;
const PSEUDO_LABELS: usize = 64;
/// An answer is drawn half as often as one that is so many newer.
const HALF_LIFE: f32 = 32.0;
/// After a step on images, how far the weights go back to the source's.
const ENSEMBLING: f32 = 0.002;

impl Thrift {
    /// Takes the steps that are due after this batch and these answers.
    pub(super) async fn replay(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        feedback: &Feedback,
    ) -> Result<()> {
        // Answers of one class would tilt the model toward it.
        if state.augmentation.sees_label_shift()
            && state.answers.comes_in_runs(learner.model().classes().len()) == Some(true)
        {
            return Ok(());
        }
        let trains_itself = self.trust > 0.0 && state.augmentation.is_varied;
        let images = if trains_itself && !feedback.late { batch.len() } else { 0 };
        let rounds = (images as f32 / IMAGES_A_ROUND as f32)
            .max(feedback.annotations.len() as f32 / ANSWERS_A_ROUND as f32);
        state.due += self.steps as f32 * rounds.min(1.0);
        while state.due >= 1.0 {
            state.due -= 1.0;
            self.step(state, learner, batch, trains_itself).await?;
        }
        Ok(())
    }

    async fn step(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        trains_itself: bool,
    ) -> Result<()> {
        let is_text = learner.model().modality() == Modality::Text;
        let mut random = batch.generator_at(Purpose::Replay, state.taken);
        state.taken += 1;
        let mut samples =
            state.answers.draw(if is_text { TEXT_ANSWERS } else { IMAGE_ANSWERS }, HALF_LIFE, &mut random);
        if trains_itself {
            samples.extend(state.pseudo_labels.draw(PSEUDO_LABELS, f32::INFINITY, &mut random));
        }
        if samples.is_empty() {
            return Ok(());
        }
        let inputs = samples.iter().map(|sample| &sample.input);
        let pass = if is_text {
            // On a copy, so that a replayed text is not learned from twice.
            let corrected = self.corrected(&mut state.respeller.clone(), learner, batch, inputs)?;
            learner.track(ForwardMode::Plain(corrected.as_ref().unwrap_or(batch)))?
        } else {
            let view = state.taken % self.views;
            let jitter = |picture| views::jittered(&picture, view, self.mirror, &mut random);
            let pictures: Vec<_> = inputs.filter_map(Picture::of).map(jitter).collect();
            state.augmentation.track(learner, &pictures, view)?
        };
        let loss = memory::loss(pass.logits(), &samples, self.trust, self.doubt);
        learner.optimizer_step(pass, loss).await?;
        if !is_text {
            learner.trainable()?.ensemble_with_source(ENSEMBLING);
            state.augmentation.ema.update(learner, 1.0 - self.lag)?;
        }
        Ok(())
    }
}
