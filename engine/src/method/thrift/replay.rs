//! Training the adapted network: images and answers earn steps, and each step is on a draw from the memories.

use driftwise_data::picture::Picture;
use driftwise_data::random::Purpose;
use driftwise_protocol::Modality;

use super::memory::{self, ReplaySample};
use super::{IMAGES_A_ROUND, State, Thrift, views};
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
        // Images of few classes would tilt the network toward them. The answers may show that they are not.
        if !state.images.probe.is_varied && self.correction(state, learner).say < 0.5 {
            return Ok(());
        }
        let images = if self.trust > 0.0 && !feedback.late { batch.len() } else { 0 };
        let rounds = (images as f32 / IMAGES_A_ROUND as f32)
            .max(feedback.asked().count() as f32 / ANSWERS_A_ROUND as f32);
        state.due += self.steps as f32 * rounds.min(1.0);
        while state.due >= 1.0 {
            state.due -= 1.0;
            self.step(state, learner, batch).await?;
        }
        Ok(())
    }

    async fn step(&self, state: &mut State, learner: &mut Learner, batch: &Batch) -> Result<()> {
        let is_text = learner.model().modality() == Modality::Text;
        let mut random = batch.generator_at(Purpose::Replay, state.taken);
        state.taken += 1;
        let mut samples =
            state.answers.draw(if is_text { TEXT_ANSWERS } else { IMAGE_ANSWERS }, HALF_LIFE, &mut random);
        if self.trust > 0.0 {
            samples.extend(state.pseudo_labels.draw(PSEUDO_LABELS, f32::INFINITY, &mut random));
        }
        if samples.is_empty() {
            return Ok(());
        }
        let pass = if is_text {
            let mut drawn = batch.with(samples.iter().map(|sample| sample.input.clone()));
            for input in &mut drawn.inputs {
                *input = self.respelled(&state.respeller, learner, input)?;
            }
            learner.track(ForwardMode::Plain(&drawn))?
        } else {
            let (view, agreement) = (state.taken % self.views, &state.images.agreement);
            let jitter = |sample: &&ReplaySample| {
                let keeps = |view| agreement.keeps(view, sample.target.class());
                // A class that this view is not known to keep is shown as it is. View 1 vouches for the mirror.
                let own = if keeps(view) { view } else { 0 };
                Some(views::jittered(
                    &Picture::of(sample.input.input())?,
                    own,
                    self.mirror && keeps(1),
                    &mut random,
                ))
            };
            state.images.track(learner, &samples.iter().filter_map(jitter).collect::<Vec<_>>(), view)?
        };
        let loss = memory::loss(pass.logits(), &samples, self.trust, self.doubt);
        learner.unwaited_step(pass, loss).await?;
        if !is_text {
            learner.trainable()?.ensemble_with_source(ENSEMBLING);
            state.images.ema.update(learner, 1.0 - self.lag)?;
        }
        Ok(())
    }
}
