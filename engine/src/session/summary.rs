//! The result so far, with what a reader must know about it.

use driftwise_data::numbered_classes;
use driftwise_protocol::{Modality, Scores, Summary, Task};

use super::Session;

const FORMAT: u32 = 1;
const SMALL_BATCH: usize = 8;

impl Session {
    /// The scores so far. `seconds` is left for the host to fill in.
    pub fn summary(&self) -> Summary {
        let (modality, task) = (self.model.modality(), self.model.task());
        let mut summary = Summary::default();
        summary.format = FORMAT;
        summary.task = match (modality, task) {
            (Modality::Image, _) => "image-classification",
            (_, Task::Classification) => "text-classification",
            (_, Task::Tagging) => "token-classification",
            (_, Task::Answering) => "question-answering",
        }
        .to_owned();
        summary.scores = self.scores.scores(modality, task);
        summary.source = self.config.source.then(|| self.source_scores.scores(modality, task));
        summary.device = self.model.compute.name().to_owned();
        summary.repeated = self.stream.repeated_share();
        summary.answers = self.desk.answers();
        summary.cost = self.lane.learner.cost();
        summary.guard = self.is_guarded().then(|| self.guard.report());
        summary.notes = self.notes();
        let Scores { samples, labelled, .. } = summary.scores;
        let partly = labelled.filter(|labelled| (1..samples).contains(labelled));
        summary.notes.extend(
            partly.map(|count| {
                format!("The scores are over the {count} of {samples} samples that have labels.")
            }),
        );
        summary.skipped = self.stream.data().skipped().clone();
        summary.config = self.config.clone();
        summary
    }

    fn notes(&self) -> Vec<String> {
        let data = self.stream.data();
        let skipped = self.lane.learner.cost().skipped_steps;
        let named = |classes: &[String]| classes != numbered_classes(classes.len());
        let other_classes =
            named(self.model.classes()) && named(data.classes()) && self.model.classes() != data.classes();
        let remarks = [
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
            (self.lane.adaptation().stored_stats == 0.0
                && self.config.batch.is_some_and(|batch| batch < SMALL_BATCH))
            .then(|| {
                "BatchNorm uses only the statistics of a very small batch; try --set stored_stats=0.9."
                    .to_owned()
            }),
            self.lane.note(),
            self.collapse_note(),
            self.filter_note(),
            self.cut_note(),
            (skipped > 0)
                .then(|| format!("{skipped} steps were skipped, as their loss or gradient was not finite.")),
            self.changed
                .then(|| "The set-up changed during the run. `config` holds the last one.".to_owned()),
            (self.remaining() > 0).then(|| {
                format!("The run stopped after {} samples, before the end of its stream.", self.position())
            }),
        ];
        data.notes()
            .iter()
            .chain(self.model.notes())
            .cloned()
            .chain(self.stream.notes())
            .chain(remarks.into_iter().flatten())
            .collect()
    }

    fn collapse_note(&self) -> Option<String> {
        let has_ended = self.stream.at_start_of_domain();
        let (_, class) =
            self.scores.collapsed(has_ended).next().filter(|_| self.model.task() == Task::Classification)?;
        let [own, frozen] = [&self.scores, &self.source_scores]
            .map(|board| board.collapsed(has_ended).map(|(domain, _)| domain).collect::<Vec<_>>().join(", "));
        let frozen = match frozen.as_str() {
            _ if !self.config.source || self.lane.adaptation().params.is_none() => String::new(),
            "" => " The frozen model's did not.".to_owned(),
            domains => format!(" So did the frozen model's, in {domains}."),
        };
        Some(format!(
            "The predictions collapsed to one class, “{}”, in {own}.{frozen}",
            self.model.classes()[class]
        ))
    }

    fn filter_note(&self) -> Option<String> {
        let cost = self.lane.learner.cost();
        let share = 100.0 * cost.kept_decisions? as f64 / self.scores.decisions().max(1) as f64;
        Some(format!("Its filter let {share:.1}% of the decisions through. Resets: {}.", cost.resets))
    }

    fn cut_note(&self) -> Option<String> {
        let (cost, layers, chance) =
            (self.lane.learner.cost(), self.model.network.layers(), self.lane.adaptation().cut);
        let layer = self.lane.adaptation().cut_layer.min(layers);
        (chance > 0.0).then(|| {
            format!(
                "{} of {} backward passes were cut above layer {layer} of {layers}. \
                 By the paper's q = p·N/L, that saves {:.0}% of the backward work.",
                cost.cut_passes,
                cost.backward_passes,
                100.0 * chance * layer as f32 / layers as f32
            )
        })
    }
}
