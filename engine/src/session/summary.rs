//! The result so far, with what a reader must know about it.

use driftwise_protocol::{Modality, Summary};

use super::Session;
use crate::model::numbered_classes;

const FORMAT: u32 = 1;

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
            self.stream.generates_shifts().then(|| {
                "The shifts are generated here; they are not a published benchmark's files.".to_owned()
            }),
            (limit < data.count())
                .then(|| format!("Each domain is a subset: {limit} of {} samples.", data.count())),
            other_classes.then(|| {
                format!(
                    "The model's classes ({}) are matched to the data's by position.",
                    self.model.classes().join(", ")
                )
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
        data.notes().iter().chain(self.model.notes()).cloned().chain(remarks.into_iter().flatten()).collect()
    }
}
