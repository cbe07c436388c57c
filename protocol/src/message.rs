//! The commands that a session takes and the events that it emits.

use serde::{Deserialize, Serialize};

use crate::{
    Accuracies, Alert, Answerer, BatchReport, MapPoint, MethodChoice, Query, QueryId, Reply, Revision,
    Update, User,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    /// Plays the next batch with at most `capacity` queries.
    Step { capacity: Option<usize> },
    /// Replies to a pending query, at any time and in any order.
    Answer { query: QueryId, reply: Reply },
    /// Takes back an answer that has not been learned from, and asks round 1 again.
    Undo { query: QueryId },
    /// Learns from the last batch and from every finished answer, and predicts nothing.
    Update,
    /// Updates, and tells how that changed the predictions for the answered and the recent items.
    Learn,
    /// Lays out the recent items by their features.
    Map,
    /// Hands the queries, the pending ones too, to another user.
    SetUser { user: User },
    /// Ends the current domain and goes on with these shifts.
    SetShifts { shifts: Vec<String> },
    /// New settings keep what was learned. Another method, `params` or `optimizer` starts afresh.
    SetMethod { method: MethodChoice },
    /// Runs these methods on the same inputs for comparison. They get no answers.
    SetBaselines { baselines: Vec<MethodChoice> },
}

impl Command {
    /// Plays the next batch with no limit on its queries.
    pub const STEP: Self = Self::Step { capacity: None };
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Predicted(BatchReport),
    /// A query awaits a person. It comes again, with the same id, for round 2 or after an undo.
    Asked(Query),
    /// A query is finished. `target` is the class that the answer gave, if it gave one.
    Answered {
        query: QueryId,
        by: Answerer,
        reply: Reply,
        target: Option<usize>,
    },
    /// These queries can no longer be answered or undone: they were learned from or have expired.
    Closed {
        queries: Vec<QueryId>,
    },
    Updated(Update),
    /// The guard has new answers, and so new estimates.
    Audited(Accuracies),
    Alert(Alert),
    Revised {
        revisions: Vec<Revision>,
    },
    Mapped {
        points: Vec<MapPoint>,
    },
    Warning {
        message: String,
    },
    /// The stream has no more batches.
    Finished,
}
