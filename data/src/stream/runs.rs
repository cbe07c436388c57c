//! Orders a domain so that its classes are correlated in time, as NOTE (Gong et al. 2022) and RoTTA do.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use rand_distr::{Distribution, Gamma};

use crate::random::Generator;

const MOST_SLOTS: usize = 100;

/// Cuts time into a slot for each class. A Dirichlet draw shares each class's samples among the slots, and a slot
/// plays its classes one after another in a random order.
pub(super) fn in_runs<T: Copy>(
    samples: &[T],
    class_of: impl Fn(T) -> Option<usize>,
    concentration: f64,
    random: &mut Generator,
) -> Vec<T> {
    let mut classes: BTreeMap<_, Vec<T>> = BTreeMap::new();
    samples.iter().for_each(|sample| classes.entry(class_of(*sample)).or_default().push(*sample));
    let mut slots: Vec<Vec<&[T]>> = vec![Vec::new(); classes.len().min(MOST_SLOTS)];
    let gamma = Gamma::new(concentration, 1.0).ok();
    for members in classes.values() {
        let mut total = 0.0;
        let add = |_| {
            total += gamma.map_or(1.0, |gamma| gamma.sample(random)).max(f64::MIN_POSITIVE);
            total
        };
        let (sums, mut start): (Vec<f64>, _) = ((0..slots.len()).map(add).collect(), 0);
        for (slot, sum) in slots.iter_mut().zip(sums) {
            let end = (sum / total * members.len() as f64).round() as usize;
            slot.push(&members[start..end]);
            start = end;
        }
    }
    slots.iter_mut().for_each(|slot| slot.shuffle(random));
    slots.concat().concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, generator};

    #[test]
    fn every_sample_comes_once_and_a_smaller_concentration_makes_longer_runs() {
        let samples = Vec::from_iter(0..10_000);
        let runs = [0.01, 0.1, 1000.0].map(|concentration| {
            let mut random = generator(0, Purpose::Order, 0);
            let mut ordered = in_runs(&samples, |sample| Some(sample % 10), concentration, &mut random);
            let runs = ordered.chunk_by(|a, b| a % 10 == b % 10).count();
            ordered.sort_unstable();
            assert_eq!(ordered, samples);
            runs
        });
        // At 0.1, a Beta(0.1, 0.9) share rounds to one sample of 1,000 or more about half of the time.
        assert!(runs[0] < 25 && (40..65).contains(&runs[1]) && runs[2] > 95, "{runs:?}");
    }
}
