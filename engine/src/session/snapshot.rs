//! Saving all of a session's state, and going on from it.

use driftwise_data::container::Container;
use driftwise_data::{Cursor, Dataset};
use driftwise_protocol::{Config, Input};
use serde::{Deserialize, Serialize};

use super::export::{Exported, export};
use super::lane::{Lane, SavedLane};
use super::{Bookmark, Session};
use crate::feedback::Desk;
use crate::guard::Guard;
use crate::learner::Batch;
use crate::metric::Scoreboard;
use crate::model::Model;
use crate::{Error, Result};

const SNAPSHOT: Container = Container { magic: b"DWSNAP\r\n", version: 1, noun: "snapshot" };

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
    #[serde(default)]
    recent: Vec<Input>,
    #[serde(default)]
    bookmark: u64,
    #[serde(default)]
    missed_answers: u64,
    #[serde(default)]
    answer_store: u64,
}

impl Snapshot {
    fn bookmark(&self) -> Bookmark {
        Bookmark { turn: self.bookmark, missed: self.missed_answers, store: self.answer_store }
    }

    fn open(bytes: &[u8], model: &Model) -> Result<Self> {
        let saved: Self = SNAPSHOT.open(bytes)?;
        if saved.model == model.fingerprint() {
            Ok(saved)
        } else {
            Err(made_with_other("model", &saved.config.model))
        }
    }
}

fn made_with_other(what: &str, own: &Option<String>) -> Error {
    let own = own.as_ref().map_or(String::new(), |name| format!(", `{name}`"));
    Error::Snapshot(format!("the snapshot was not made with this {what}; resume it with its own{own}"))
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
            has_warned: self.has_warned_of_collapse,
            guard: self.guard.clone(),
            recent: self.recent.clone(),
            bookmark: self.bookmark.turn,
            missed_answers: self.bookmark.missed,
            answer_store: self.bookmark.store,
        })
    }

    /// Goes on from a snapshot. On the CPU, the run ends exactly as it would have.
    pub fn resume(model: Model, data: Dataset, snapshot: &[u8]) -> Result<Self> {
        let saved = Snapshot::open(snapshot, &model)?;
        if saved.data != data.fingerprint()? {
            return Err(made_with_other("data", &saved.config.data));
        }
        let mut session = Self {
            bookmark: saved.bookmark(),
            lane: Lane::load(&model, saved.lane)?,
            rivals: saved.rivals.into_iter().map(|rival| Lane::load(&model, rival)).collect::<Result<_>>()?,
            desk: saved.desk,
            scores: saved.scores,
            source_scores: saved.source_scores,
            changed: saved.changed,
            has_warned_of_collapse: saved.has_warned,
            guard: saved.guard,
            recent: saved.recent,
            ..Self::assemble(model, data, saved.config)?
        };
        session.stream.seek(saved.cursor)?;
        Ok(session)
    }

    /// Starts a new stream with all that a snapshot's method has learned. Scores start again, and
    /// open questions are dropped. The method, its `params` and its `optimizer` must stay the same.
    pub async fn carry_on(model: Model, data: Dataset, config: Config, snapshot: &[u8]) -> Result<Self> {
        let mut saved = Snapshot::open(snapshot, &model)?;
        let (bookmark, mut lane) = (saved.bookmark(), Lane::load(&model, saved.lane)?);
        // The last batch and the latest answers may not have been learned from yet.
        for (batch, feedback) in saved.desk.collect(None).0 {
            lane.learn(&batch, feedback).await?;
        }
        let (mut session, name) = (Self::new(model, data, config)?, lane.choice.name.clone());
        if !lane.become_like(session.lane)? {
            return Err(Error::Snapshot(format!(
                "what `{name}` has learned is of no use to another method, `params` or `optimizer`; \
                 keep them, or export the snapshot and start from that model"
            )));
        }
        (session.lane, session.recent, session.bookmark) = (lane, saved.recent, bookmark);
        session.guard = saved.guard.carried();
        Ok(session)
    }

    /// The set-up that a snapshot was made under, which names its model and its data.
    #[doc(hidden)]
    pub fn config_in(snapshot: &[u8]) -> Result<Config> {
        #[derive(Deserialize)]
        struct Front {
            config: Config,
        }
        SNAPSHOT.open(snapshot).map(|Front { config }| config)
    }

    /// The model that a snapshot would predict with next.
    #[doc(hidden)]
    pub async fn export(model: &Model, snapshot: &[u8]) -> Result<Exported> {
        let saved = Snapshot::open(snapshot, model)?;
        let recent = Batch::new(saved.recent, 0, 0).among_batches_of(saved.config.batch.unwrap_or(1));
        export(model, Lane::load(model, saved.lane)?, &recent, &saved.guard).await
    }
}
