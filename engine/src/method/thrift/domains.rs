//! Telling, with no labels, when the stream leaves its domain, and when it comes back to an earlier one.

use serde::{Deserialize, Serialize};

use super::prior::Prior;
use crate::vector::{dot, mean, squared_distance};

/// The horizons, in samples, of the latest features and of a domain's.
const RECENT: usize = 32;
pub(super) const SETTLED: usize = 1000;
/// Fewer samples say too little of their spread, and of their mean.
const FEWEST_FOR_SPREAD: usize = 24;
const FEWEST_FOR_MEAN: usize = 8;
/// A domain this small may still turn out to be an earlier one.
const YOUNG: usize = 200;
/// [`Moments::distance`] is near 1 within a domain. Where all features move together it is χ² with one degree of
/// freedom, and passes these limits once in 2,000 and once in 20.
const DRIFTED: f32 = 12.0;
const ALIKE: f32 = 4.0;
/// Features count as spread by this share of their mean's squared length at least.
const LEAST_SPREAD: f32 = 1e-3;
const MOST_DOMAINS: usize = 16;

/// The running mean and spread of some features.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Moments {
    pub samples: usize,
    pub mean: Vec<f32>,
    /// The mean squared distance from the mean.
    pub spread: f32,
    /// The sum of the samples' squared weights, which is 1/n for a plain mean.
    noise: f32,
}

impl Moments {
    /// The words of a sentence count as one sample.
    pub fn of(rows: &[&Vec<f32>], samples: usize) -> Self {
        let mean = mean(rows.iter().copied());
        let spread = rows.iter().map(|row| squared_distance(row, &mean)).sum::<f32>() / rows.len() as f32;
        Self { samples, mean, spread, noise: 1.0 / samples as f32 }
    }

    /// The samples so far count as `horizon` at most.
    pub fn follow(&mut self, new: &Self, horizon: usize) {
        let share = new.samples as f32 / (self.samples.min(horizon) + new.samples) as f32;
        self.mean.resize(new.mean.len(), 0.0);
        let between = share * squared_distance(&self.mean, &new.mean);
        self.spread = (1.0 - share) * (self.spread + between) + share * new.spread;
        self.mean.iter_mut().zip(&new.mean).for_each(|(own, new)| *own += share * (new - *own));
        self.noise = (1.0 - share).powi(2) * self.noise + share.powi(2) * new.noise;
        self.samples += new.samples;
    }

    /// Returns a spread to divide by. That of inputs which are all the same is only rounding error.
    pub fn sound_spread(&self) -> f32 {
        self.spread.max(LEAST_SPREAD * dot(&self.mean, &self.mean))
    }

    /// Says whether these samples are too few to show their spread.
    pub fn is_scant(&self) -> bool {
        self.samples < FEWEST_FOR_SPREAD
    }

    /// Says whether the other samples may be a random draw of this kind.
    pub fn is_like(&self, other: &Self) -> bool {
        self.distance(other).is_some_and(|distance| distance < ALIKE)
    }

    /// Returns the squared distance to another mean, over what chance would give if its samples were of this kind.
    fn distance(&self, other: &Self) -> Option<f32> {
        let by_chance = self.spread * (self.noise + other.noise) + 1e-6 * dot(&self.mean, &self.mean);
        let can_tell = self.samples >= FEWEST_FOR_SPREAD && other.samples >= FEWEST_FOR_MEAN;
        can_tell.then(|| squared_distance(&self.mean, &other.mean) / by_chance)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Domain {
    pub id: usize,
    pub features: Moments,
    /// Its predictions, before any correction.
    pub classes: Prior,
    /// Each candidate's log-likelihood of this domain's answers. It is empty before the first.
    pub evidence: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    /// The stream is in a new domain, which may also have turned out to be an earlier one.
    Drifted,
    /// The domain that had this id is an earlier one.
    Returned(usize),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Domains {
    pub current: Domain,
    /// The latest comes last.
    earlier: Vec<Domain>,
    recent: Moments,
    /// The last id that was given out.
    last_id: usize,
    /// The place in the stream of the last drift, and the domain before it.
    since: usize,
    previous: usize,
}

impl Domains {
    /// Returns the domain of the decision at this place, if it is in the current or the previous one.
    pub fn id_at(&self, place: usize) -> usize {
        if place < self.since { self.previous } else { self.current.id }
    }

    pub fn find(&mut self, id: usize) -> Option<&mut Domain> {
        self.earlier.iter_mut().chain([&mut self.current]).find(|domain| domain.id == id)
    }

    /// Takes the features of a batch of so many samples, which starts at this place of the stream.
    pub fn follow(&mut self, rows: &[&Vec<f32>], samples: usize, place: usize) -> Option<Change> {
        // A snapshot may have gone on to a new stream.
        self.since = self.since.min(place);
        if rows.is_empty() {
            return None;
        }
        let batch = Moments::of(rows, samples.min(rows.len()));
        self.recent.follow(&batch, RECENT);
        let distances = [&self.recent, &batch].map(|new| self.current.features.distance(new));
        let has_drifted = distances.into_iter().flatten().any(|distance| distance > DRIFTED);
        if has_drifted {
            (self.last_id, self.since, self.previous) = (self.last_id + 1, place, self.current.id);
            self.earlier.drain(..self.earlier.len().saturating_sub(MOST_DOMAINS - 1));
            self.earlier
                .push(std::mem::replace(&mut self.current, Domain { id: self.last_id, ..Domain::default() }));
            self.recent = batch.clone();
        }
        let is_young = self.current.features.samples < YOUNG;
        self.current.features.follow(&batch, SETTLED);
        let returned = if is_young { self.recognise() } else { None };
        if has_drifted { Some(Change::Drifted) } else { returned.map(Change::Returned) }
    }

    /// Goes on with the earlier domain that is most like the current one, if any is, and returns the id that ends.
    fn recognise(&mut self) -> Option<usize> {
        let own = &self.current.features;
        let distance = |(place, Domain { features, .. }): (usize, &Domain)| {
            Some((place, features.distance(own)?.max(own.distance(features)?)))
        };
        let nearest = self.earlier.iter().enumerate().filter_map(distance).min_by(|a, b| a.1.total_cmp(&b.1));
        let (place, _) = nearest.filter(|(_, distance)| *distance < ALIKE)?;
        let young = std::mem::replace(&mut self.current, self.earlier.remove(place));
        self.current.features.follow(&young.features, SETTLED);
        Some(young.id)
    }
}

#[cfg(test)]
mod tests {
    use driftwise_data::random::{Purpose, generator, uniform};

    use super::*;

    /// Returns the domain at the end of each stretch of 400 samples, whose features lie around these centres.
    fn ids(centres: [f32; 4], batch: usize) -> [usize; 4] {
        let (mut domains, mut random, mut place) = (Domains::default(), generator(0, Purpose::Replay, 0), 0);
        centres.map(|centre| {
            for _ in 0..400 / batch {
                let mut row = || (0..8).map(|_| centre + uniform(&mut random, -1.0, 1.0)).collect();
                let rows: Vec<Vec<f32>> = (0..batch).map(|_| row()).collect();
                domains.follow(&Vec::from_iter(&rows), batch, place);
                place += batch;
            }
            domains.current.id
        })
    }

    #[test]
    fn a_steady_stream_is_one_domain_and_one_that_comes_back_is_recognised() {
        for batch in [1, 8, 200] {
            assert_eq!(ids([3.0; 4], batch), [0; 4]);
            let [first, second, third, fourth] = ids([3.0, 3.6, 3.0, 3.6], batch);
            assert!(first != second && (first, second) == (third, fourth), "{batch}");
        }
    }
}
