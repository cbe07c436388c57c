//! The latest items, kept so that a host can show what an answer did to them.

use std::collections::VecDeque;
use std::mem::take;
use std::rc::Rc;

use driftwise_protocol::{Event, Guess, MapPoint, Revision, Task};

use super::step::Sink;
use super::{Session, map};
use crate::Result;
use crate::adapter::Predicted;
use crate::correction::Reading;
use crate::learner::Batch;
use crate::vector::guess;

const MOST_ITEMS: usize = 80;

struct RecentBatch {
    batch: Rc<Batch>,
    readings: Vec<Reading>,
    features: Vec<Vec<f32>>,
    guesses: Vec<Guess>,
    /// Each item's place on the map. It is empty until the batch has been on one.
    places: Vec<[f32; 2]>,
}

/// The oldest batch comes first.
#[derive(Default)]
pub(super) struct RecentItems(VecDeque<RecentBatch>);

impl RecentItems {
    pub fn add(&mut self, Predicted { batch, prediction, features, .. }: &mut Predicted) {
        let guesses = prediction.probabilities.iter().map(|row| guess(row)).collect();
        let (readings, features) = (take(&mut prediction.readings), take(features));
        self.0.push_back(RecentBatch {
            batch: Rc::clone(batch),
            readings,
            features,
            guesses,
            places: Vec::new(),
        });
        while self.0.len() > 1 && self.0.iter().map(|kept| kept.batch.len()).sum::<usize>() > MOST_ITEMS {
            self.0.pop_front();
        }
    }

    /// Drops the items from this position on.
    pub fn before(mut self, position: usize) -> Self {
        self.0.retain(|kept| kept.batch.place_in_stream(0) < position);
        self
    }
}

impl Session {
    /// Updates, and reports the predictions on both sides of that.
    pub(super) async fn learn(&mut self, sink: Sink<'_>) -> Result<()> {
        if self.model().task() != Task::Classification {
            return self.update(sink).await;
        }
        let answered =
            self.pending.batches.iter().filter(|kept| kept.queries.iter().any(|own| own.finished.is_some()));
        // A method with no readings runs its network again, so it revisits only the latest batch.
        let recent = self.recent.0.iter().rev().enumerate();
        let recent = recent.filter(|(age, kept)| *age == 0 || !kept.readings.is_empty());
        let mut batches: Vec<_> =
            recent.map(|(_, kept)| &kept.batch).chain(answered.map(|kept| &kept.batch)).cloned().collect();
        batches.sort_by_key(|batch| batch.place_in_stream(0));
        batches.dedup_by_key(|batch| batch.place_in_stream(0));

        let before = self.revisit(&batches).await?;
        self.update(sink).await?;
        let both = before.into_iter().zip(self.revisit(&batches).await?);
        let revisions = both.map(|((position, before), (_, after))| Revision { position, before, after });
        sink(Event::Revised { revisions: revisions.collect() });
        Ok(())
    }

    pub(super) async fn map(&mut self) -> Result<Event> {
        let cheap = self.recent.0.iter().filter(|kept| !kept.readings.is_empty());
        self.revisit(&cheap.map(|kept| Rc::clone(&kept.batch)).collect::<Vec<_>>()).await?;

        let batches = &mut self.recent.0;
        let features: Vec<_> = batches.iter().flat_map(|kept| &kept.features).collect();
        let known: Vec<_> = batches.iter().flat_map(|kept| kept.places.iter().copied()).collect();
        let places = map::lay_out(&features, known);
        let (mut framed, mut places, mut points) =
            (map::framed(&places).into_iter(), places.into_iter(), Vec::new());
        for kept in batches {
            kept.places = places.by_ref().take(kept.features.len()).collect();
            for (row, place) in framed.by_ref().take(kept.features.len()).enumerate() {
                points.push(MapPoint {
                    position: kept.batch.place_in_stream(row),
                    place,
                    guess: kept.guesses[row],
                });
            }
        }
        Ok(Event::Mapped { points })
    }

    /// Returns each item's position, with the probabilities that it would get now.
    async fn revisit(&mut self, batches: &[Rc<Batch>]) -> Result<Vec<(usize, Vec<f32>)>> {
        let mut items = Vec::new();
        for batch in batches {
            let start = batch.place_in_stream(0);
            let kept = self.recent.0.iter_mut().find(|kept| kept.batch.place_in_stream(0) == start);
            let readings = kept.as_ref().map_or(&[][..], |kept| &kept.readings);
            let rows = self.adapter.adapted.revisit(batch, readings).await?;
            if let Some(kept) = kept {
                kept.guesses = rows.iter().map(|row| guess(row)).collect();
            }
            // A model that has diverged has nothing to show, and JSON has no word for it.
            items.extend((start..).zip(rows).map(|(position, row)| {
                (position, row.into_iter().map(|p| if p.is_finite() { p } else { 0.0 }).collect())
            }));
        }
        Ok(items)
    }
}
