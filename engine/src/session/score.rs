//! Scoring a predicted batch, and only then turning the method's wishes into questions.

use driftwise_data::Drawn;
use driftwise_protocol::{Event, ItemReport, QuestionId, Task};

use super::Session;
use super::reading::Reading;
use crate::feedback::{Ask, Check, Ticket};
use crate::learner::Batch;
use crate::method::Prediction;
use crate::vector;

/// Each runner's readings of one batch.
pub(super) struct Readings<'a> {
    pub own: Vec<Reading<'a>>,
    pub source: Option<Vec<Reading<'a>>>,
    pub rivals: Vec<Vec<Reading<'a>>>,
}

impl Session {
    pub(super) fn score(&mut self, drawn: &Drawn, readings: &Readings, asks: &[Ask]) -> Vec<ItemReport> {
        if drawn.begins_domain {
            self.scores.begin_domain(&drawn.domain);
            self.source_scores.begin_domain(&drawn.domain);
        }
        let mut is_asked = vec![false; drawn.items.iter().map(|item| item.input.decisions()).sum()];
        asks.iter().for_each(|ask| is_asked[ask.row] = true);
        let (mut is_asked, mut items) = (is_asked.into_iter(), Vec::new());
        for (place, item) in drawn.items.iter().enumerate() {
            let (own, label, tags) = (&readings.own[place], item.label.as_ref(), self.model.classes());
            let source = readings.source.as_ref().map(|source| &source[place]);
            let rivals = || readings.rivals.iter().map(|rival| &rival[place]);
            let asked: Vec<bool> = is_asked.by_ref().take(item.input.decisions()).collect();
            own.score(&mut self.scores, label, asked.iter().filter(|asked| **asked).count(), tags);
            source.iter().for_each(|source| source.score(&mut self.source_scores, label, 0, tags));
            let runners = [Some(own), source].into_iter().chain(rivals().map(Some));
            items.push(ItemReport {
                index: item.row,
                label: label.and_then(|label| label.class()),
                guess: own.guess(),
                probabilities: own.probabilities.concat(),
                asked: asked.contains(&true),
                source: source.map(Reading::guess),
                rivals: rivals().map(Reading::guess).collect(),
                detail: own.detail(&item.input, label, asked),
                right: runners
                    .map(|runner| runner.zip(label).map_or(Vec::new(), |(runner, label)| runner.right(label)))
                    .collect(),
                input: self.explain.then(|| item.input.clone()),
            });
        }
        items
    }

    /// Warns once. The summary names every domain.
    pub(super) fn warn_of_collapse(&mut self, domain_has_ended: bool, events: &mut Vec<Event>) {
        let collapsed = self.scores.collapsed(domain_has_ended).next();
        if let Some((domain, class)) =
            collapsed.filter(|_| self.model.task() == Task::Classification && !self.has_warned_of_collapse)
        {
            let class = &self.model.classes()[class];
            events.push(Event::Warning {
                message: format!("in {domain}, the predictions collapsed to one class, “{class}”"),
            });
            self.has_warned_of_collapse = true;
        }
    }
}

pub(super) fn tickets(
    drawn: &Drawn,
    batch: &Batch,
    readings: &[Reading],
    prediction: &Prediction,
    checks: &[(usize, Check)],
) -> Vec<Ticket> {
    let ticket = |ask: &Ask| {
        let (place, decision) = batch.locate(ask.row);
        let (item, reading) = (&drawn.items[place], &readings[place]);
        // A model that has diverged may favour a place past the end of its window.
        let exists = |class: &usize| *class < reading.classes();
        let guess = ask.guess.filter(|guess| exists(&guess.class));
        let guess =
            guess.unwrap_or_else(|| vector::guess(&reading.probabilities[decision][..reading.classes()]));
        let candidates: Vec<usize> =
            ask.candidates.iter().copied().filter(|class| exists(class) && *class != guess.class).collect();
        let listed = [&[guess.class], &candidates[..]].concat();
        // The first listed class that is right, or else one that no list has.
        let label = item.label.as_ref().map(|label| {
            let accepted = reading.accepted(decision, label);
            listed.iter().copied().find(|class| accepted.contains(class)).unwrap_or(reading.classes())
        });
        Ticket {
            id: batch.place_in_stream(ask.row) as QuestionId,
            row: ask.row,
            focus: reading.focus(&item.input, decision, &listed),
            guess,
            candidates,
            gate: prediction.gate,
            reason: ask.reason,
            check: checks.iter().find(|(row, _)| *row == ask.row).map(|(_, check)| *check),
            clean: item.clean.clone(),
            label,
            stage: Default::default(),
        }
    };
    let mut tickets: Vec<Ticket> = prediction.asks.iter().map(ticket).collect();
    // A person reads a sentence or a passage once for all its questions.
    tickets.sort_by_key(|ticket| ticket.focus.as_ref().map(|_| ticket.row));
    tickets
}
