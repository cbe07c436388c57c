//! Format 1 of a snapshot, in which every adapter had a stream, and the learner kept the methods' tensors.

use driftwise_data::Cursor;
use driftwise_data::container::decode;
use driftwise_protocol::{Answers, Config, Input, MethodChoice};
use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::queries::{StoredQueries, StoredQuery};
use super::{Bookmark, Counts, StoredAdapter, StoredBatch, StoredModel, StoredPending, StoredSession};
use crate::Result;
use crate::guard::Guard;
use crate::learner::{StoredLearner, StoredWeights};
use crate::metric::Scoreboard;

#[derive(Deserialize)]
pub(super) struct Snapshot {
    config: Config,
    model: String,
    data: String,
    cursor: Cursor,
    lane: Lane,
    rivals: Vec<Lane>,
    desk: Desk,
    scores: Scoreboard,
    source_scores: Scoreboard,
    changed: bool,
    #[serde(default)]
    has_warned: bool,
    #[serde(default)]
    guard: Guard,
    #[serde(default)]
    recent: Vec<Input>,
    #[serde(default)]
    bookmark: u64,
    #[serde(default)]
    missed_answers: u64,
    #[serde(default)]
    answer_store: u64,
}

#[derive(Deserialize)]
struct Lane {
    choice: MethodChoice,
    learner: StoredLearner<Weights>,
    method: ByteBuf,
}

#[derive(Deserialize)]
struct Weights {
    #[serde(flatten)]
    weights: StoredWeights,
    teacher: Option<ByteBuf>,
    statistics: Option<ByteBuf>,
}

#[derive(Deserialize)]
struct Desk {
    waiting: Vec<Waiting>,
    answers: Answers,
}

#[derive(Deserialize)]
struct Waiting {
    batch: StoredBatch,
    tickets: Vec<StoredQuery>,
    learned: bool,
}

impl Snapshot {
    pub fn migrate(self) -> Result<super::Snapshot> {
        let Desk { waiting, answers } = self.desk;
        let asked = self.scores.asked().saturating_sub(self.guard.asked());
        let (samples, decisions) = (self.cursor.position(), self.scores.decisions());
        let adapter = StoredAdapter {
            adapted: self.lane.migrate()?,
            guard: self.guard,
            known: Default::default(),
            counts: Counts {
                samples,
                decisions,
                asked,
                annotations: answers.person + answers.simulated,
                taught: 0,
            },
            collapse: self.scores.latest_collapse(),
            recent: self.recent,
            latest: waiting.last().filter(|last| !last.learned).map(|last| last.batch.clone()),
            bookmark: Bookmark {
                turn: self.bookmark,
                missed: self.missed_answers,
                store: self.answer_store,
                ..Bookmark::default()
            },
        };
        let batches = waiting
            .into_iter()
            .map(|kept| StoredQueries { batch: kept.batch, queries: kept.tickets })
            .collect();
        let session = StoredSession {
            data: self.data,
            cursor: self.cursor,
            baselines: self.rivals.into_iter().map(Lane::migrate).collect::<Result<_>>()?,
            pending: StoredPending { batches, answers },
            scores: self.scores,
            source_scores: self.source_scores,
            changed: self.changed,
            has_warned: self.has_warned,
        };
        Ok(super::Snapshot { config: self.config, model: self.model, adapter, session: Some(session) })
    }
}

impl Lane {
    fn migrate(self) -> Result<StoredModel> {
        #[derive(Deserialize)]
        struct EataState {
            fisher: Vec<f32>,
        }
        let fisher = (self.choice.name == "eata").then(|| decode::<EataState>(&self.method)).transpose()?;
        let fisher =
            fisher.map(|state| state.fisher.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>());
        let StoredLearner { weights, cost, update } = self.learner;
        let (weights, ema, statistics) =
            weights.map_or((None, None, None), |own| (Some(own.weights), own.teacher, own.statistics));
        let buffers =
            [("ema", ema), ("running_statistics", statistics), ("fisher", fisher.map(ByteBuf::from))];
        let named = |(name, bytes): (&str, Option<ByteBuf>)| {
            Some((name.to_owned(), bytes.filter(|bytes| !bytes.is_empty())?))
        };
        Ok(StoredModel {
            method: self.choice,
            learner: StoredLearner { weights, cost, update },
            state: self.method,
            buffers: buffers.into_iter().filter_map(named).collect(),
        })
    }
}
