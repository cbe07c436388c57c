//! Saving all of a session's state, and going on from it.

use driftwise_protocol::Config;
use serde::{Deserialize, Serialize};

use super::Session;
use super::lane::{Lane, SavedLane};
use crate::data::{Cursor, Dataset};
use crate::envelope::Envelope;
use crate::feedback::Desk;
use crate::guard::Guard;
use crate::metric::Scoreboard;
use crate::model::Model;
use crate::{Error, Result};

const SNAPSHOT: Envelope = Envelope { magic: b"DWSNAP\r\n", version: 1, noun: "snapshot" };

/// A new field here, or in a type inside it, needs a default. Any other change needs a new version and a migration.
#[derive(Serialize, Deserialize)]
struct Snapshot {
    config: Config,
    model: String,
    data: String,
    cursor: Cursor,
    lane: SavedLane,
    rivals: Vec<SavedLane>,
    desk: Desk,
    scores: Scoreboard,
    source_scores: Scoreboard,
    changed: bool,
    #[serde(default)]
    has_warned: bool,
    #[serde(default)]
    guard: Guard,
}

impl Session {
    /// The adapted weights, optimiser, method state, stream position, open questions and scores.
    /// The source model and the data are not in it, only their fingerprints.
    pub async fn snapshot(&self) -> Result<Vec<u8>> {
        let mut rivals = Vec::new();
        for rival in &self.rivals {
            rivals.push(rival.save().await?);
        }
        SNAPSHOT.seal(&Snapshot {
            config: self.config.clone(),
            model: self.model.fingerprint().to_owned(),
            data: self.stream.data().fingerprint()?,
            cursor: self.stream.cursor().clone(),
            lane: self.lane.save().await?,
            rivals,
            desk: self.desk.clone(),
            scores: self.scores.clone(),
            source_scores: self.source_scores.clone(),
            changed: self.changed,
            has_warned: self.has_warned,
            guard: self.guard.clone(),
        })
    }

    /// Goes on from a snapshot. On the CPU, the run ends exactly as it would have.
    pub fn resume(model: Model, data: Dataset, snapshot: &[u8]) -> Result<Self> {
        let saved: Snapshot = SNAPSHOT.open(snapshot)?;
        for (what, same, name) in [
            ("model", saved.model == model.fingerprint(), &saved.config.model),
            ("data", saved.data == data.fingerprint()?, &saved.config.data),
        ] {
            if !same {
                let name = name.as_ref().map_or(String::new(), |name| format!(", `{name}`"));
                return Err(Error::Snapshot(format!(
                    "the snapshot was not made with this {what}; resume it with its own{name}"
                )));
            }
        }
        let mut session = Self {
            lane: Lane::load(&model, saved.lane)?,
            rivals: saved.rivals.into_iter().map(|rival| Lane::load(&model, rival)).collect::<Result<_>>()?,
            desk: saved.desk,
            scores: saved.scores,
            source_scores: saved.source_scores,
            changed: saved.changed,
            has_warned: saved.has_warned,
            guard: saved.guard,
            ..Self::assemble(model, data, saved.config)?
        };
        session.stream.seek(saved.cursor)?;
        Ok(session)
    }
}
