//! The result so far, with what a reader must know about it.

use driftwise_data::numbered_classes;
use driftwise_protocol::{Modality, Scores, Summary, Task};

use super::Session;
use crate::metric::Scoreboard;

const FORMAT: u32 = 1;

impl Session {
    /// Returns the scores so far. `seconds` is left for the host to fill in.
    pub fn summary(&self) -> Summary {
        let (modality, task) = (self.model().modality(), self.model().task());
        let mut summary = Summary::default();
        summary.format = FORMAT;
        summary.task = match (modality, task) {
            (Modality::Image, _) => "image-classification",
            (_, Task::Classification) => "text-classification",
            (_, Task::Tagging) => "token-classification",
            (_, Task::Answering) => "question-answering",
        }
        .to_owned();
        let scores_of = |board: &Scoreboard| {
            let mut scores = board.scores(modality, task);
            scores.by_class = board.by_class(self.model().classes());
            scores
        };
        summary.scores = scores_of(&self.scores);
        summary.source = self.config().source.then(|| scores_of(&self.source_scores));
        summary.device = self.model().compute.to_string();
        summary.repeated = self.stream.repeated_share();
        summary.answers = self.pending.answers;
        summary.cost = self.adapter.cost();
        summary.guard = self.adapter.guard_report();
        summary.notes = self.notes();
        let Scores { samples, labelled, .. } = summary.scores;
        let partly = labelled.filter(|labelled| (1..samples).contains(labelled));
        summary.notes.extend(
            partly.map(|count| {
                format!("The scores are over the {count} of {samples} samples that have labels.")
            }),
        );
        summary.skipped = self.stream.data().skipped().clone();
        summary.config = self.config().clone();
        summary
    }

    fn notes(&self) -> Vec<String> {
        let data = self.stream.data();
        let named = |classes: &[String]| classes != numbered_classes(classes.len());
        let other_classes = named(self.model().classes())
            && named(data.classes())
            && self.model().classes() != data.classes();
        let remarks = [
            other_classes.then(|| {
                format!(
                    "The model's classes ({}) are matched to the data's by position.",
                    self.model().classes().join(", ")
                )
            }),
            (self.adapter.adapted.info.needs_clean_data && data.clean().is_none()).then(|| {
                "The clean samples are the stream's own, before their shift; --clean-data names others."
                    .to_owned()
            }),
        ];
        let ending = [
            self.adapter.taught_note(),
            self.changed
                .then(|| "The set-up changed during the run. `config` holds the last one.".to_owned()),
            (self.remaining() > 0).then(|| {
                format!("The run stopped after {} samples, before the end of its stream.", self.position())
            }),
        ];
        data.notes()
            .iter()
            .chain(self.model().notes())
            .cloned()
            .chain(self.stream.notes())
            .chain(remarks.into_iter().flatten())
            .chain(self.adapter.method_notes(self.collapse_note()))
            .chain(ending.into_iter().flatten())
            .collect()
    }

    fn collapse_note(&self) -> Option<String> {
        let has_ended = self.stream.at_start_of_domain();
        let (_, class) = self
            .scores
            .collapsed(has_ended)
            .next()
            .filter(|_| self.model().task() == Task::Classification)?;
        let [own, frozen] = [&self.scores, &self.source_scores]
            .map(|board| board.collapsed(has_ended).map(|(domain, _)| domain).collect::<Vec<_>>().join(", "));
        let frozen = match frozen.as_str() {
            _ if !self.config().source || self.adapter.adapted.shared().params.is_none() => String::new(),
            "" => " The frozen model's did not.".to_owned(),
            domains => format!(" So did the frozen model's, in {domains}."),
        };
        Some(format!(
            "The predictions collapsed to one class, “{}”, in {own}.{frozen}",
            self.model().classes()[class]
        ))
    }
}
