//! Queries and their batches, in a snapshot or in a service's database.

use std::rc::Rc;

use driftwise_data::container::Container;
use driftwise_protocol::{
    Answerer, Answers, Audit, Focus, Gate, Guess, Input, Query, QueryId, Reason, Reply, Round,
};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::feedback::{PendingBatch, PendingQueries, PendingQuery};
use crate::learner::Batch;

const QUERY: Container = Container { magic: b"DWSLIP\r\n", version: 1, noun: "stored question" };

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredPending {
    pub(super) batches: Vec<StoredQueries>,
    pub(super) answers: Answers,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredQueries {
    pub batch: StoredBatch,
    pub queries: Vec<StoredQuery>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredBatch {
    inputs: Vec<Input>,
    position: usize,
    #[serde(default)]
    extra_decisions: usize,
    seed: u64,
    #[serde(default)]
    least_stored: f32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredQuery {
    id: QueryId,
    row: usize,
    #[serde(default)]
    focus: Option<Focus>,
    guess: Guess,
    candidates: Vec<usize>,
    gate: Option<Gate>,
    reason: Reason,
    #[serde(default)]
    check: Option<Audit>,
    clean: Option<Input>,
    label: Option<usize>,
    stage: Stage,
}

#[derive(Serialize, Deserialize)]
enum Stage {
    Confirm,
    Choose,
    Done { by: Answerer, reply: Reply },
}

#[derive(Serialize, Deserialize)]
struct LoneQuery {
    input: Input,
    ticket: StoredQuery,
}

/// Returns a query with all that learning from its answer needs, for a host that keeps queries itself.
pub fn seal_query(query: &Query) -> Result<Vec<u8>> {
    QUERY.seal(&LoneQuery { input: query.input.clone(), ticket: StoredQuery::new(query, 0, None, None) })
}

pub fn open_query(bytes: &[u8]) -> Result<Query> {
    QUERY.open(bytes).map(|LoneQuery { input, ticket }| ticket.restore(input, 0).query)
}

impl StoredQuery {
    fn new(query: &Query, row: usize, label: Option<usize>, finished: Option<(Answerer, Reply)>) -> Self {
        let stage = match (finished, query.round) {
            (Some((by, reply)), _) => Stage::Done { by, reply },
            (None, Round::Confirm) => Stage::Confirm,
            (None, Round::Choose) => Stage::Choose,
        };
        let Query { id, focus, guess, candidates, gate, reason, audit, clean, .. } = query.clone();
        Self { id, row, focus, guess, candidates, gate, reason, check: audit, clean, label, stage }
    }

    fn restore(self, input: Input, item: usize) -> PendingQuery {
        let mut query = Query::new(self.id, input, self.guess, self.candidates, self.reason);
        (query.item, query.focus, query.gate, query.audit, query.clean) =
            (item, self.focus, self.gate, self.check, self.clean);
        query.round = if matches!(self.stage, Stage::Choose) { Round::Choose } else { Round::Confirm };
        let finished = if let Stage::Done { by, reply } = self.stage { Some((by, reply)) } else { None };
        PendingQuery { query, label: self.label, finished }
    }
}

impl StoredPending {
    pub fn new(pending: &PendingQueries) -> Self {
        let store = |PendingBatch { batch, queries }: &PendingBatch| {
            let store = |own: &PendingQuery| {
                StoredQuery::new(&own.query, batch.row_at(own.query.id), own.label, own.finished)
            };
            StoredQueries { batch: (&**batch).into(), queries: queries.iter().map(store).collect() }
        };
        Self { batches: pending.batches.iter().map(store).collect(), answers: pending.answers }
    }

    pub fn restore(self) -> PendingQueries {
        let restore = |StoredQueries { batch, queries }| {
            let batch = Rc::new(Batch::from(batch));
            let restore = |query: StoredQuery| {
                let (item, _) = batch.locate(query.row);
                query.restore(batch.inputs[item].clone(), item)
            };
            PendingBatch { queries: queries.into_iter().map(restore).collect(), batch }
        };
        PendingQueries { batches: self.batches.into_iter().map(restore).collect(), answers: self.answers }
    }
}

impl From<&Batch> for StoredBatch {
    fn from(batch: &Batch) -> Self {
        let Batch { position, extra_decisions, seed, least_stored, .. } = *batch;
        Self { inputs: batch.inputs.clone(), position, extra_decisions, seed, least_stored }
    }
}

impl From<StoredBatch> for Batch {
    fn from(stored: StoredBatch) -> Self {
        let mut batch = Self::new(stored.inputs, stored.position, stored.seed);
        (batch.extra_decisions, batch.least_stored) = (stored.extra_decisions, stored.least_stored);
        batch
    }
}
