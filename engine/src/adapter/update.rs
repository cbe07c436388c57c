//! The second half of a step: the guard judges the answers to its audits, and the method learns.

use std::rc::Rc;

use driftwise_protocol::{AlertKind, Annotation, Event, Input, Source};

use super::Adapter;
use crate::feedback::{AnnotatedBatch, Feedback};
use crate::learner::{Batch, Subject};
use crate::{Error, Result};

impl Adapter {
    /// Learns from the last batch, if it has not yet, and from these annotations. They may answer queries
    /// of any age, or none. A method that never asks has no use for them, but an input with a volunteered label gets
    /// that class from now on. A refused call changes nothing.
    ///
    /// An annotation counts as often as it is given. UiTTA, OAL and SimATTA learn only from full labels, and an answer's
    /// span can't be volunteered.
    pub async fn update(&mut self, annotations: Vec<Annotation>) -> Result<()> {
        annotations.iter().try_for_each(|annotation| self.check(annotation))?;
        self.events.clear();
        annotations.iter().for_each(|annotation| self.known.note(annotation));
        let (mut prompt, mut late) = (Vec::new(), Vec::new());
        for annotation in annotations {
            let row = self
                .latest
                .as_ref()
                .zip(annotation.query())
                .and_then(|(latest, id)| latest.row_of(id, &annotation.input));
            match row {
                Some(row) => prompt.push((row, annotation)),
                None => late.push((late.len(), annotation)),
            }
        }
        let mut batches: Vec<_> = self.latest.iter().cloned().zip([prompt]).collect();
        if !late.is_empty() {
            let subject = |(_, known): &(_, Annotation)| Subject::new(known.input.clone(), known.decision);
            let place =
                |(_, known): &(_, Annotation)| known.query().map_or(self.counts.decisions, |id| id as usize);
            let batch = Batch::gathered(
                late.iter().map(subject).collect(),
                late.iter().map(place).collect(),
                self.config.seed,
            );
            batches.push((Rc::new(batch.among_batches_of(self.usual_batch())), late));
        }
        self.update_batches(batches).await
    }

    /// Takes annotations by row of their own batches. The last batch goes first, annotated or not,
    /// since its first pass is of use only while the weights are unchanged.
    pub(crate) async fn update_batches(&mut self, batches: Vec<AnnotatedBatch>) -> Result<()> {
        self.counts.annotations += batches.iter().map(|(_, annotations)| annotations.len()).sum::<usize>();
        self.judge(batches.iter().flat_map(|(_, annotations)| annotations).map(|(_, annotation)| annotation));
        let (cost, mut batches) = (self.cost(), batches.into_iter().peekable());
        if let Some(latest) = self.latest.take() {
            let own = batches.next_if(|(batch, _)| batch.key() == latest.key());
            let annotations = own.map_or(Vec::new(), |(_, annotations)| annotations);
            self.adapted.update(&latest, Feedback { annotations, late: false }).await?;
        }
        for (batch, annotations) in batches {
            self.adapted.update(&batch, Feedback { annotations, late: true }).await?;
        }
        self.warn_of_skips(cost);
        Ok(())
    }

    /// Takes back the annotation that has this id, as if it had not been given. Returns false if the method has
    /// trained weights on it. Then only a snapshot from before it is rid of it.
    #[must_use]
    pub fn withdraw(&mut self, id: u64) -> bool {
        self.known.withdraw(id);
        self.guard.withdraw(id) & self.adapted.forget(id)
    }

    pub(crate) fn awaits_update(&self) -> bool {
        self.latest.is_some()
    }

    /// Refuses an annotation as [`Self::update`] would.
    #[doc(hidden)]
    pub fn check(
        &self,
        Annotation { input, decision, target, source, shown, .. }: &Annotation,
    ) -> Result<()> {
        self.model().network.check(input)?;
        let (classes, is_volunteered) = (self.model().classes().len(), *source == Source::Volunteered);
        let rules_out_none_or_all = |ruled_out: &[usize]| {
            ruled_out.is_empty() || (0..classes).all(|class| ruled_out.contains(&class))
        };
        let refusal =
            if let Some(class) = target.classes().iter().chain(shown).find(|class| **class >= classes) {
                format!("the model has no class {class}")
            } else if is_volunteered && target.class().is_none() && rules_out_none_or_all(target.classes()) {
                "a partial label must rule out some classes, and not all".into()
            } else if *decision >= input.decisions() {
                format!("the input has no decision {decision}")
            } else if is_volunteered && matches!(input, Input::Passage(_)) {
                "an answer's tokens are counted in the window that a query shows, so it can't be volunteered"
                    .into()
            } else {
                return Ok(());
            };
        Err(Error::Usage(refusal))
    }

    fn judge<'a>(&mut self, annotations: impl Iterator<Item = &'a Annotation>) {
        let before = self.guard.accuracies();
        for annotation in annotations {
            let Source::Audit { audit, .. } = annotation.source else { continue };
            let alert = self.guard.judge(
                audit,
                (annotation.target.class(), annotation.id),
                self.adapted.traits().balances,
                self.counts.samples,
            );
            if alert.is_some_and(|alert| alert.kind == AlertKind::FellBack) {
                self.adapted.reset();
            }
            self.events.extend(alert.map(Event::Alert));
        }
        self.events.extend(self.guard.accuracies().filter(|now| Some(*now) != before).map(Event::Audited));
    }
}
