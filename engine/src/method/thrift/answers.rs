//! Bringing annotations to the candidates, and to the memory that the adapted network trains on.

use driftwise_protocol::Annotation;

use super::memory::{ReplaySample, ReplayTarget};
use super::{State, Thrift};
use crate::Result;
use crate::correction::{Answer, Correction, Example, Label, Reading};
use crate::feedback::Feedback;
use crate::learner::{Batch, Learner};

impl Thrift {
    /// The network does not train on volunteered labels, since a loss can't allow for how they were chosen.
    pub(super) async fn take_feedback(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        feedback: &Feedback,
    ) -> Result<()> {
        let [mut all, mut asked]: [Vec<&(usize, Annotation)>; 2] =
            [feedback.annotations.iter().collect(), feedback.asked().collect()];
        all.sort_by_key(|(row, _)| *row);
        asked.sort_by_key(|(row, _)| *row);
        let rows: Vec<usize> = all.iter().map(|(row, _)| *row).collect();
        let answer = |place: usize, reading, serving: &_| Answer::of(reading, &all[place].1, serving);
        self.take(state, learner, (batch, &rows), answer).await?;
        let sample = |(row, annotation): &(usize, Annotation)| ReplaySample {
            input: batch.subject(*row),
            target: ReplayTarget::Answer((&annotation.target).into()),
            frozen: None,
        };
        state.answers.keep(asked.into_iter().map(sample), if self.steps > 0 { self.replay } else { 0 });
        Ok(())
    }

    /// Has the candidates foretell an answer about each of these rows of the batch, and then learn them.
    async fn take(
        &self,
        state: &mut State,
        learner: &mut Learner,
        (batch, rows): (&Batch, &[usize]),
        answer: impl Fn(usize, Reading, &Correction) -> Option<Answer>,
    ) -> Result<()> {
        if rows.is_empty() || !self.correct {
            return Ok(());
        }
        let serving = self.correction(state, learner);
        for (place, reading) in
            self.read_as_taught(state, learner, batch, rows).await?.into_iter().enumerate()
        {
            if let Some(answer) = answer(place, reading, &serving) {
                state.candidates.take(answer, batch.place_in_stream(rows[place]), &self.for_fitting(state));
            }
        }
        state.candidates.fit(self.say(state, learner), &self.for_fitting(state));
        Ok(())
    }

    pub(super) async fn read_old_answers(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
    ) -> Result<()> {
        if std::mem::take(&mut state.has_unread_answers) {
            let answer = |sample: &ReplaySample| match &sample.target {
                ReplayTarget::Answer(label) => Some((sample.input.clone(), label.clone())),
                ReplayTarget::PseudoLabel(_) => None,
            };
            // A few at a time, so that large inputs fit in memory.
            for some in state.answers.0.iter().filter_map(answer).collect::<Vec<_>>().chunks(16) {
                let (subjects, labels): (Vec<_>, Vec<Label>) = some.iter().cloned().unzip();
                let answer = |place: usize, reading, _: &_| Answer::new(reading, labels[place].clone());
                let rows = Vec::from_iter(0..labels.len());
                self.take(state, learner, (&batch.with(subjects), &rows), answer).await?;
            }
        }
        Ok(())
    }
}

/// Takes the stream's answers from the candidates. Left there, they would correct again what teaching has corrected.
pub(super) fn as_examples(state: &mut State) -> Vec<Example> {
    let example = |mut answer: Answer| {
        answer.reading =
            state.taught.correction.iter().fold(answer.reading, |own, taught| taught.uncorrected(own));
        Example { key: None, is_random: false, answer }
    };
    state.candidates.hand_over().into_iter().map(example).collect()
}
