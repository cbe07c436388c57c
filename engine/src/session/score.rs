//! Where the labels meet a predicted batch: in its scores, and in what a simulated user would answer.

use std::rc::Rc;

use driftwise_data::Drawn;
use driftwise_protocol::{Event, ItemReport, Query, Task};

use super::Session;
use crate::Result;
use crate::adapter::Predicted;
use crate::decoded::{Decoded, decode};
use crate::feedback::PendingQuery;
use crate::learner::Batch;

type Probabilities = (Rc<Batch>, Vec<Vec<f32>>);

impl Session {
    pub(super) fn score(
        &mut self,
        drawn: &Drawn,
        predicted: &Predicted,
        baselines: &[Probabilities],
    ) -> Result<(Vec<ItemReport>, Vec<PendingQuery>)> {
        let model = self.adapter.model();
        let rule = (model, self.adapter.threshold);
        let decoded = decode(rule, &predicted.batch, &predicted.prediction.probabilities)?;
        let source =
            predicted.source.as_ref().map(|(batch, source)| decode(rule, batch, source)).transpose()?;
        let baselines =
            baselines.iter().map(|(batch, own)| decode(rule, batch, own)).collect::<Result<Vec<_>>>()?;
        if drawn.begins_domain {
            self.scores.begin_domain(&drawn.domain);
            self.source_scores.begin_domain(&drawn.domain);
        }
        let mut items = Vec::new();
        for (place, (item, input)) in drawn.items.iter().zip(&predicted.whole.inputs).enumerate() {
            let (own, label, tags) = (&decoded[place], item.label.as_ref(), model.classes());
            let source = source.as_ref().map(|source| &source[place]);
            let baselines = || baselines.iter().map(|baseline| &baseline[place]);
            let asked = own.asked(place, &predicted.queries);
            own.score(&mut self.scores, label, asked.iter().filter(|asked| **asked).count(), tags);
            source.iter().for_each(|source| source.score(&mut self.source_scores, label, 0, tags));
            let models = [Some(own), source].into_iter().chain(baselines().map(Some));
            items.push(ItemReport {
                index: item.row,
                label: label.and_then(|label| label.class()),
                guess: own.guess(),
                probabilities: own.probabilities.concat(),
                asked: asked.contains(&true),
                source: source.map(Decoded::guess),
                baselines: baselines().map(Decoded::guess).collect(),
                detail: own.detail(input, label, asked),
                right: models
                    .map(|model| model.zip(label).map_or(Vec::new(), |(model, label)| model.right(label)))
                    .collect(),
                input: self.explain.then(|| input.clone()),
            });
        }
        let pending = |mut query: Query| {
            let (item, own) = (&drawn.items[query.item], &decoded[query.item]);
            // The label is the first listed class that is right, or else one that no list has.
            let label = item.label.as_ref().map(|label| {
                let accepted = own.accepted(query.decision(), label);
                query.listed().into_iter().find(|class| accepted.contains(class)).unwrap_or(own.classes())
            });
            query.clean = item.clean.clone();
            PendingQuery { query, label, finished: None }
        };
        Ok((items, predicted.queries.iter().cloned().map(pending).collect()))
    }

    /// Warns only once. The summary names every domain.
    pub(super) fn collapse_warning(&mut self, domain_has_ended: bool) -> Option<Event> {
        let is_news = self.model().task() == Task::Classification && !self.has_warned_of_collapse;
        let (domain, class) = self.scores.collapsed(domain_has_ended).next().filter(|_| is_news)?;
        let message = format!(
            "in {domain}, the predictions collapsed to one class, “{}”",
            self.model().classes()[class]
        );
        self.has_warned_of_collapse = true;
        Some(Event::Warning { message })
    }
}
