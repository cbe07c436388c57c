//! Which inputs to label, as a design of experiments on their features.
//!
//! Half are a random draw that is spread over the features, so that they can measure the gain. Each of the others is
//! the input whose label would most lower a linear head's variance over all the data (greedy V-optimal design).

use driftwise_data::random::{Generator, Purpose, generator, uniform};
use rand::seq::SliceRandom;

use crate::correction::HEAD_VARIANCE;
use crate::vector::{dot, mean, ranked};

/// The prior variance of a bias, and the variance of a logit that one label measures.
const BIAS_VARIANCE: f32 = 2.0;
const NOISE: f32 = 8.0;
const POWER_STEPS: usize = 4;
/// So many of the latest labelled inputs count against their like.
const MOST_EARLIER: usize = 1000;

pub struct Choice {
    /// The input's place in the pool.
    pub place: usize,
    pub is_random: bool,
}

/// Returns the two kinds in turn, so that the first rows of a sheet are as good a choice as the whole.
pub(crate) fn choose(pool: &[&Vec<f32>], labelled: &[&Vec<f32>], count: usize, seed: u64) -> Vec<Choice> {
    let mut random = generator(seed, Purpose::Select, labelled.len());
    let rows = centred(&[pool, &labelled[labelled.len().saturating_sub(MOST_EARLIER)..]].concat());
    let drawn = if count < pool.len() { count.div_ceil(2) } else { pool.len() };
    let mut drawn = spread_draw(&rows[..pool.len()], drawn, &mut random);
    drawn.shuffle(&mut random);

    let mut covariance = Covariance::of(&rows);
    (pool.len()..rows.len()).chain(drawn.iter().copied()).for_each(|place| covariance.observe(place));
    let mut choices = Vec::new();
    for (turn, place) in drawn.iter().enumerate() {
        choices.push(Choice { place: *place, is_random: true });
        if drawn.len() + turn < count
            && let Some(place) = covariance.most_telling()
        {
            covariance.observe(place);
            choices.push(Choice { place, is_random: false });
        }
    }
    choices
}

/// Centres the rows, and scales them to the head's prior. Long ones are cut, or outliers would take every label.
fn centred(rows: &[&Vec<f32>]) -> Vec<Vec<f32>> {
    let centre = mean(rows.iter().copied());
    let mut rows: Vec<Vec<f32>> =
        rows.iter().map(|row| row.iter().zip(&centre).map(|(value, mean)| value - mean).collect()).collect();
    let spread = |rows: &[Vec<f32>]| {
        (rows.iter().map(|row| dot(row, row)).sum::<f32>() / rows.len() as f32).max(1e-12)
    };
    let scale = |row: &mut [f32], square: f32| row.iter_mut().for_each(|value| *value *= square.sqrt());
    let usual = spread(&rows);
    for row in &mut rows {
        let share = usual / dot(row, row).max(usual);
        scale(row, share);
    }
    let factor = HEAD_VARIANCE / spread(&rows);
    rows.iter_mut().for_each(|row| scale(row, factor));
    rows
}

/// Draws rows at even steps from a random start, along an order that keeps like ones together. Each row is as likely.
fn spread_draw(rows: &[Vec<f32>], count: usize, random: &mut Generator) -> Vec<usize> {
    let mut order = Vec::from_iter(0..rows.len());
    arrange(rows, &mut order, random);
    let start = uniform(random, 0.0, rows.len() as f32) as usize % rows.len().max(1);
    (0..count).map(|step| order[(start + step * rows.len()) / count]).collect()
}

/// Sorts these rows along their first principal axis, and then each half along its own.
fn arrange(rows: &[Vec<f32>], places: &mut [usize], random: &mut Generator) {
    if places.len() <= 2 {
        return;
    }
    let centre = mean(places.iter().map(|place| &rows[*place]));
    let mut along: Vec<f32> = places.iter().map(|_| uniform(random, -1.0, 1.0)).collect();
    for _ in 0..POWER_STEPS {
        let mut axis = vec![0.0; centre.len()];
        for (place, length) in places.iter().zip(&along) {
            let offsets = rows[*place].iter().zip(&centre);
            axis.iter_mut().zip(offsets).for_each(|(sum, (value, mean))| *sum += length * (value - mean));
        }
        let (norm, origin) = (dot(&axis, &axis).sqrt().max(1e-12), dot(&axis, &centre));
        along = places.iter().map(|place| (dot(&axis, &rows[*place]) - origin) / norm).collect();
    }
    let sorted: Vec<usize> = ranked(&along).into_iter().map(|rank| places[rank]).collect();
    places.copy_from_slice(&sorted);
    let (low, high) = places.split_at_mut(sorted.len() / 2);
    arrange(rows, low, random);
    arrange(rows, high, random);
}

/// The covariance of the head's logit between each pair of inputs, given the labels so far.
struct Covariance {
    rows: Vec<Vec<f32>>,
    is_observed: Vec<bool>,
}

impl Covariance {
    fn of(features: &[Vec<f32>]) -> Self {
        let row = |own: &Vec<f32>| features.iter().map(|other| dot(own, other) + BIAS_VARIANCE).collect();
        Self { rows: features.iter().map(row).collect(), is_observed: vec![false; features.len()] }
    }

    fn observe(&mut self, place: usize) {
        let own = self.rows[place].clone();
        for (row, shared) in self.rows.iter_mut().zip(&own) {
            let factor = shared / (own[place] + NOISE);
            row.iter_mut().zip(&own).for_each(|(value, other)| *value -= factor * other);
        }
        self.is_observed[place] = true;
    }

    fn most_telling(&self) -> Option<usize> {
        let gain = |place: usize| {
            (place, dot(&self.rows[place], &self.rows[place]) / (self.rows[place][place] + NOISE))
        };
        let gains = (0..self.rows.len()).filter(|place| !self.is_observed[*place]).map(gain);
        gains.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Six groups of ten like rows.
    fn groups() -> Vec<Vec<f32>> {
        let value =
            |row: usize, axis: usize| f32::from(row / 10 == axis) + 1e-3 * ((row * 7 + axis) % 5) as f32;
        (0..60).map(|row| (0..6).map(|axis| value(row, axis)).collect()).collect()
    }

    #[test]
    fn it_covers_the_groups_that_have_no_label_yet() {
        let rows = groups();
        for seed in 0..20 {
            let choices = choose(&Vec::from_iter(&rows), &[&rows[0], &rows[10]], 8, seed);
            let covered: BTreeSet<usize> =
                choices.iter().map(|choice| choice.place / 10).chain([0, 1]).collect();
            assert_eq!((choices.len(), covered.len()), (8, 6), "{seed}");
        }
    }

    #[test]
    fn every_row_is_as_likely_to_be_drawn_and_none_comes_twice() {
        let (rows, mut counts) = (groups(), [0; 60]);
        for seed in 0..1500 {
            let choices = choose(&Vec::from_iter(&rows), &[], 13, seed);
            assert_eq!(choices.iter().map(|choice| choice.place).collect::<BTreeSet<_>>().len(), 13);
            choices.iter().filter(|choice| choice.is_random).for_each(|choice| counts[choice.place] += 1);
        }
        // 1,500 × 7 / 60 is 175, give or take 12.
        assert!(counts.iter().all(|count| (130..220).contains(count)), "{counts:?}");
        assert_eq!(choose(&Vec::from_iter(&rows), &[], 100, 0).len(), 60);
    }
}
