//! Snapshots and stored queries as files hold them. The names of these types' fields are the format.
//!
//! A new field needs a default. Any other change needs a new version, and a migration from the last.

mod format_1;
mod queries;

use std::collections::BTreeMap;

use driftwise_data::Cursor;
use driftwise_data::container::Container;
use driftwise_protocol::{Config, Input, MethodChoice};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub(crate) use queries::{StoredBatch, StoredPending};
pub use queries::{open_query, seal_query};

use crate::guard::{Guard, KnownInputs};
use crate::learner::StoredLearner;
use crate::metric::{Collapse, Scoreboard};
use crate::model::Model;
use crate::{Error, Result};

const SNAPSHOT: Container = Container { magic: b"DWSNAP\r\n", version: 2, noun: "snapshot" };
const SNAPSHOT_1: Container = Container { version: 1, ..SNAPSHOT };

#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub config: Config,
    /// The source model's fingerprint.
    pub model: String,
    pub adapter: StoredAdapter,
    /// An adapter that ran with no stream has none.
    pub session: Option<StoredSession>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredAdapter {
    pub adapted: StoredModel,
    pub guard: Guard,
    #[serde(default)]
    pub known: KnownInputs,
    pub counts: Counts,
    pub collapse: Collapse,
    pub recent: Vec<Input>,
    pub latest: Option<StoredBatch>,
    pub bookmark: Bookmark,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredModel {
    pub method: MethodChoice,
    pub learner: StoredLearner,
    /// The method's state in CBOR.
    pub state: ByteBuf,
    /// The method's tensors, as little-endian float32.
    pub buffers: BTreeMap<String, ByteBuf>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredSession {
    /// The data's fingerprint.
    pub data: String,
    pub cursor: Cursor,
    pub baselines: Vec<StoredModel>,
    pub pending: StoredPending,
    pub scores: Scoreboard,
    pub source_scores: Scoreboard,
    pub changed: bool,
    pub has_warned: bool,
}

/// How much an adapter has predicted, asked and been told.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub samples: usize,
    pub decisions: usize,
    /// The method's own queries, without the guard's audits.
    pub asked: usize,
    pub annotations: usize,
    /// The samples that it had been taught away from the stream.
    #[serde(default)]
    pub taught: usize,
}

/// Where an adapter stands among the answers that its host keeps.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bookmark {
    /// The last answer that it has been through.
    pub turn: u64,
    /// How many of those it could not learn from.
    pub missed: u64,
    /// Tells the host's store of answers from others. 0 is unknown.
    pub store: u64,
    /// The last withdrawal for which it went back to an earlier self, and so need not go back again.
    #[serde(default)]
    pub rewound: u64,
    /// The turns that a roll-back took away, which it must not learn from again.
    #[serde(default)]
    pub rolled_back: Vec<std::ops::RangeInclusive<u64>>,
}

impl Snapshot {
    pub fn seal(&self) -> Result<Vec<u8>> {
        SNAPSHOT.seal(self)
    }

    pub fn open(bytes: &[u8], model: &Model) -> Result<Self> {
        let snapshot: Self = if SNAPSHOT_1.holds(bytes) {
            SNAPSHOT_1.open::<format_1::Snapshot>(bytes)?.migrate()?
        } else {
            SNAPSHOT.open(bytes)?
        };
        if snapshot.model == model.fingerprint() {
            Ok(snapshot)
        } else {
            Err(made_with_other("model", &snapshot.config.model))
        }
    }

    pub fn config_in(bytes: &[u8]) -> Result<Config> {
        #[derive(Deserialize)]
        struct Front {
            config: Config,
        }
        let container = if SNAPSHOT_1.holds(bytes) { SNAPSHOT_1 } else { SNAPSHOT };
        container.open(bytes).map(|Front { config }| config)
    }
}

pub(crate) fn made_with_other(what: &str, own: &Option<String>) -> Error {
    let own = own.as_ref().map_or(String::new(), |name| format!(", `{name}`"));
    Error::Snapshot(format!("the snapshot was not made with this {what}; resume it with its own{own}"))
}
