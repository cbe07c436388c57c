//! A session's queries, kept with their batches until they are learned from or expire.

use std::collections::VecDeque;
use std::rc::Rc;

use driftwise_protocol::{Answerer, Answers, Event, Outcome, Query, QueryId, Reply, Round};

use super::AnnotatedBatch;
use crate::learner::Batch;
use crate::{Error, Result};

/// The most inputs kept for late answers. Past it, the oldest batch's queries expire.
const MOST_INPUTS: usize = 4096;

pub(crate) struct PendingQuery {
    pub query: Query,
    /// The right class, for a simulated user who may take over at any time. It never reaches a method.
    pub label: Option<usize>,
    /// The reply that finished the query, and who gave it.
    pub finished: Option<(Answerer, Reply)>,
}

/// A late answer is learned from on its own batch, so that BatchNorm sees what it saw at the prediction.
pub(crate) struct PendingBatch {
    pub batch: Rc<Batch>,
    pub queries: Vec<PendingQuery>,
}

#[derive(Default)]
pub(crate) struct PendingQueries {
    /// The oldest batch comes first.
    pub batches: VecDeque<PendingBatch>,
    /// How many answers have been learned from.
    pub answers: Answers,
}

impl PendingQueries {
    /// Adds a batch's queries, and returns those that expired to make room.
    pub fn add(&mut self, batch: Rc<Batch>, queries: Vec<PendingQuery>) -> Vec<QueryId> {
        self.batches.push_back(PendingBatch { batch, queries });
        let mut expired = Vec::new();
        while self.batches.len() > 1
            && self.batches.iter().map(|kept| kept.batch.inputs.len()).sum::<usize>() > MOST_INPUTS
        {
            expired.extend(
                self.batches
                    .pop_front()
                    .into_iter()
                    .flat_map(|oldest| oldest.queries)
                    .map(|pending| pending.query.id),
            );
        }
        expired
    }

    /// Drops every query, and returns their ids.
    pub fn clear(&mut self) -> Vec<QueryId> {
        self.batches.drain(..).flat_map(|kept| kept.queries).map(|pending| pending.query.id).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &PendingQuery> {
        self.batches.iter().flat_map(|kept| &kept.queries)
    }

    /// Applies a reply, and returns the event that says where its query now stands.
    pub fn answer(&mut self, id: QueryId, reply: Reply, by: Answerer) -> Result<Event> {
        let pending = self.find(id)?;
        if pending.finished.is_some() {
            return Err(Error::Usage(format!(
                "question {id} is already answered; undo the answer to change it"
            )));
        }
        let target = match pending.query.apply(reply).map_err(|error| Error::Usage(error.to_string()))? {
            Outcome::NextRound(query) => {
                pending.query = query.clone();
                return Ok(Event::Asked(query));
            }
            Outcome::Answered(annotation) => annotation.target.class(),
            Outcome::Skipped => None,
        };
        pending.finished = Some((by, reply));
        Ok(Event::Answered { query: id, by, reply, target })
    }

    pub fn undo(&mut self, id: QueryId) -> Result<Event> {
        let pending = self.find(id)?;
        (pending.query.round, pending.finished) = (Round::Confirm, None);
        Ok(Event::Asked(pending.query.clone()))
    }

    /// Takes out every finished query. Returns their annotations by batch, newest first, and their ids.
    pub fn collect(&mut self) -> (Vec<AnnotatedBatch>, Vec<QueryId>) {
        let (mut ready, mut closed) = (Vec::new(), Vec::new());
        for PendingBatch { batch, queries } in self.batches.iter_mut().rev() {
            let mut annotations = Vec::new();
            queries.retain(|PendingQuery { query, finished, .. }| {
                let Some((by, reply)) = *finished else { return true };
                closed.push(query.id);
                if let Ok(Outcome::Answered(annotation)) = query.apply(reply) {
                    annotations.push((batch.row_at(query.id), annotation));
                    match by {
                        Answerer::Person => self.answers.person += 1,
                        Answerer::Simulated => self.answers.simulated += 1,
                    }
                }
                false
            });
            ready.extend((!annotations.is_empty()).then(|| (Rc::clone(batch), annotations)));
        }
        self.batches.retain(|kept| !kept.queries.is_empty());
        (ready, closed)
    }

    pub fn find(&mut self, id: QueryId) -> Result<&mut PendingQuery> {
        let found =
            self.batches.iter_mut().flat_map(|kept| &mut kept.queries).find(|pending| pending.query.id == id);
        found.ok_or_else(|| {
            Error::Usage(format!("question {id} is not open: it was learned from, expired, or never asked"))
        })
    }
}

#[cfg(test)]
mod tests {
    use driftwise_protocol::{Guess, Input, Reason, Target};

    use super::*;

    fn add(pending: &mut PendingQueries, position: usize, size: usize) -> Vec<QueryId> {
        let (input, guess) = (Input::Text(String::new()), Guess { class: 0, confidence: 0.5 });
        let query = Query::new(position as u64, input.clone(), guess, vec![1, 2], Reason::Unsure);
        pending.add(
            Rc::new(Batch::new(vec![input; size], position, 0)),
            vec![PendingQuery { query, label: None, finished: None }],
        )
    }

    #[test]
    fn an_answer_can_be_undone_until_it_is_learned_from() {
        let mut pending = PendingQueries::default();
        add(&mut pending, 0, 1);
        pending.answer(0, Reply::Yes, Answerer::Person).unwrap();
        assert!(pending.answer(0, Reply::Skip, Answerer::Person).is_err());
        pending.undo(0).unwrap();
        pending.answer(0, Reply::No, Answerer::Person).unwrap();
        pending.answer(0, Reply::Pick(1), Answerer::Person).unwrap();

        let (ready, closed) = pending.collect();
        assert_eq!(
            (&ready[0].1[0].1.target, closed, pending.answers.person),
            (&Target::Class(1), vec![0], 1)
        );
        assert!(pending.undo(0).is_err());
    }

    #[test]
    fn the_oldest_queries_expire_when_the_store_is_full() {
        let (mut pending, half) = (PendingQueries::default(), MOST_INPUTS / 2);
        assert!(add(&mut pending, 0, half).is_empty() && add(&mut pending, half, half).is_empty());
        assert_eq!(add(&mut pending, 2 * half, 1), [0]);
        assert_eq!(pending.iter().count(), 2);
    }
}
