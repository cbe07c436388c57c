//! Saving all of a session's state, and going on from it.

use driftwise_data::Dataset;
use driftwise_protocol::Config;

use super::Session;
use crate::adapter::{AdaptedModel, Adapter};
use crate::model::Model;
use crate::stored::{StoredPending, StoredSession, made_with_other};
use crate::{Error, Result};

impl Session {
    /// Returns the adapter's snapshot with the stream's position, the pending queries and the scores.
    /// The source model and the data are not in it, only their fingerprints.
    pub async fn snapshot(&self) -> Result<Vec<u8>> {
        let mut baselines = Vec::new();
        for baseline in &self.baselines {
            baselines.push(baseline.save().await?);
        }
        let session = StoredSession {
            data: self.fingerprint()?,
            cursor: self.stream.cursor().clone(),
            baselines,
            pending: StoredPending::new(&self.pending),
            scores: self.scores.clone(),
            source_scores: self.source_scores.clone(),
            changed: self.changed,
            has_warned: self.has_warned_of_collapse,
        };
        self.adapter.save(Some(session)).await
    }

    /// Goes on from a snapshot. On the CPU, the run ends exactly as it would have.
    pub fn resume(model: Model, data: Dataset, snapshot: &[u8]) -> Result<Self> {
        let (adapter, stored) = Adapter::load(&model, snapshot)?;
        let stored = stored.ok_or_else(|| {
            Error::Snapshot("the snapshot has no stream to resume; carry its model on to this data".into())
        })?;
        if stored.data != data.fingerprint()? {
            return Err(made_with_other("data", &adapter.config.data));
        }
        let mut session = Self {
            baselines: stored
                .baselines
                .into_iter()
                .map(|baseline| AdaptedModel::load(&model, baseline))
                .collect::<Result<_>>()?,
            pending: stored.pending.restore(),
            scores: stored.scores,
            source_scores: stored.source_scores,
            changed: stored.changed,
            has_warned_of_collapse: stored.has_warned,
            ..Self::around(adapter, data)?
        };
        session.stream.seek(stored.cursor)?;
        Ok(session)
    }

    /// Goes back to an earlier snapshot of this session.
    pub(crate) fn rewind(&mut self, snapshot: &[u8]) -> Result<()> {
        let earlier = Self::resume(self.model().clone(), self.stream.data().clone(), snapshot)?;
        let recent = std::mem::take(&mut self.recent).before(earlier.position());
        *self = Self { explain: self.explain, recent, ..earlier };
        Ok(())
    }

    fn fingerprint(&self) -> Result<String> {
        let known = self.fingerprint.get().cloned().map_or_else(|| self.stream.data().fingerprint(), Ok)?;
        Ok(self.fingerprint.get_or_init(|| known).clone())
    }

    /// Starts a new stream with all that a snapshot's method has learned. Scores start again, and
    /// pending queries are dropped. The method, its `params` and its `optimizer` must stay the same.
    pub async fn carry_on(model: Model, data: Dataset, config: Config, snapshot: &[u8]) -> Result<Self> {
        let fresh = Self::new(model, data, config)?;
        Ok(Self { adapter: fresh.adapter.carry_on(snapshot).await?, ..fresh })
    }
}
