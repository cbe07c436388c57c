//! The result so far, with what a reader must know about it.

use driftwise_protocol::{Modality, Summary};

use super::Session;
use crate::model::numbered_classes;

const FORMAT: u32 = 1;
const SMALL_BATCH: usize = 8;

impl Session {
    /// The scores so far. `seconds` is left for the host to fill in.
    pub fn summary(&self) -> Summary {
        let modality = self.model.modality();
        let mut summary = Summary::default();
        summary.format = FORMAT;
        summary.task = match modality {
            Modality::Image => "image-classification",
            Modality::Text => "text-classification",
        }
        .to_owned();
        summary.scores = self.scores.scores(modality);
        summary.source = self.config.source.then(|| self.source_scores.scores(modality));
        summary.device = self.model.compute.name().to_owned();
        summary.repeated = self.stream.repeated_share();
        summary.answers = self.desk.answers();
        summary.cost = self.lane.learner.cost();
        summary.notes = self.notes();
        summary.config = self.config.clone();
        summary
    }

    fn notes(&self) -> Vec<String> {
        let data = self.stream.data();
        let (limit, skipped) = (self.stream.limit(), self.lane.learner.cost().skipped_steps);
        let named = |classes: &[String]| classes != numbered_classes(classes.len());
        let other_classes =
            named(self.model.classes()) && named(data.classes()) && self.model.classes() != data.classes();
        let remarks = [
            (limit < data.count())
                .then(|| format!("Each domain is a subset: {limit} of {} samples.", data.count())),
            other_classes.then(|| {
                format!(
                    "The model's classes ({}) are matched to the data's by position.",
                    self.model.classes().join(", ")
                )
            }),
            (self.lane.needs_clean_data && data.clean().is_none()).then(|| {
                "The clean samples are the stream's own, before their shift; --clean-data names others."
                    .to_owned()
            }),
            (self.lane.adaptation.stored_stats == 0.0
                && self.config.batch.is_some_and(|batch| batch < SMALL_BATCH))
            .then(|| {
                "BatchNorm uses only the statistics of a very small batch; try --set stored_stats=0.9."
                    .to_owned()
            }),
            self.lane.note(),
            (skipped > 0)
                .then(|| format!("{skipped} steps were skipped, as their loss or gradient was not finite.")),
            self.changed
                .then(|| "The set-up changed during the run. `config` holds the last one.".to_owned()),
            (self.remaining() > 0).then(|| {
                format!("The run stopped after {} samples, before the end of its stream.", self.position())
            }),
        ];
        let shifts = self.stream.notes().into_iter().map(str::to_owned);
        data.notes()
            .iter()
            .chain(self.model.notes())
            .cloned()
            .chain(shifts)
            .chain(remarks.into_iter().flatten())
            .collect()
    }
}
