//! Saving all of an adapter's state, and going on from it.

use std::rc::Rc;

use driftwise_protocol::Config;

use super::{AdaptedModel, Adapter};
use crate::model::Model;
use crate::stored::{Snapshot, StoredAdapter, StoredSession};
use crate::{Error, Result};

impl Adapter {
    /// Returns the adapted weights, the optimiser, the method's state and the guard's.
    /// The source model is not in it, only its fingerprint.
    pub async fn snapshot(&self) -> Result<Vec<u8>> {
        self.save(None).await
    }

    /// Goes on from a snapshot, under its config. On the CPU, it predicts exactly as it would have.
    pub fn resume(model: Model, snapshot: &[u8]) -> Result<Self> {
        Ok(Self::load(&model, snapshot)?.0)
    }

    /// Takes all that a snapshot's method has learned, and keeps its own config. The counts start again.
    /// The method, its `params` and its `optimizer` must be the snapshot's.
    pub async fn carry_on(self, snapshot: &[u8]) -> Result<Self> {
        let (mut earlier, session) = Self::load(self.model(), snapshot)?;
        // The last batch and a session's latest answers may not have been learned from yet.
        let answered = session.map(|session| session.pending.restore().collect().0);
        earlier.update_batches(answered.unwrap_or_default()).await?;
        let name = earlier.adapted.info.name.clone();
        if !earlier.adapted.become_like(self.adapted)? {
            return Err(Error::Snapshot(format!(
                "what `{name}` has learned is of no use to another method, `params` or `optimizer`; \
                 keep them, or export the snapshot and start from that model"
            )));
        }
        let Self { adapted, known, recent, bookmark, guard, .. } = earlier;
        Ok(Self {
            known,
            recent,
            bookmark,
            guard: guard.carried(),
            clean: self.clean,
            ..Self::around(adapted, self.config)?
        })
    }

    /// Goes back to what an earlier self had learned, and keeps its place in the stream and its alerts.
    #[doc(hidden)]
    pub fn rewind(&mut self, earlier: Self) {
        self.guard.rewind(earlier.guard);
        (self.adapted, self.known, self.latest) = (earlier.adapted, earlier.known, None);
        self.counts.annotations = earlier.counts.annotations;
    }

    /// Returns the config that a snapshot was made under, which names its model and its data.
    pub fn config_in(snapshot: &[u8]) -> Result<Config> {
        Snapshot::config_in(snapshot)
    }

    pub(crate) async fn save(&self, session: Option<StoredSession>) -> Result<Vec<u8>> {
        let adapter = StoredAdapter {
            adapted: self.adapted.save().await?,
            guard: self.guard.clone(),
            known: self.known.clone(),
            counts: self.counts,
            collapse: self.collapse.clone(),
            recent: self.recent.clone(),
            latest: self.latest.as_deref().map(Into::into),
            bookmark: self.bookmark.clone(),
        };
        Snapshot {
            config: self.config.clone(),
            model: self.model().fingerprint().to_owned(),
            adapter,
            session,
        }
        .seal()
    }

    pub(crate) fn load(model: &Model, snapshot: &[u8]) -> Result<(Self, Option<StoredSession>)> {
        let Snapshot { config, adapter, session, .. } = Snapshot::open(snapshot, model)?;
        let StoredAdapter { adapted, guard, known, counts, collapse, recent, latest, bookmark } = adapter;
        let (adapted, latest) =
            (AdaptedModel::load(model, adapted)?, latest.map(|batch| Rc::new(batch.into())));
        Ok((
            Self {
                guard,
                known,
                counts,
                collapse,
                recent,
                latest,
                bookmark,
                ..Self::around(adapted, config)?
            },
            session,
        ))
    }
}
