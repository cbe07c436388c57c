//! What thrift learns from: the latest answers, and the latest images with its own pseudo-labels.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use burn::tensor::Tensor;
use driftwise_data::random::{Generator, uniform};
use driftwise_protocol::{Input, Target};
use serde::{Deserialize, Serialize};

use crate::kernel::{log_softmax, softmax};
use crate::compute::floats;
use crate::vector::ranked;

/// Keeps the logarithm finite where there is no doubt.
const TINY: f32 = 1e-12;
/// How many pairs of answers in a row are looked at for runs, and the share of repeats past chance that shows them.
const RUN_PAIRS: RangeInclusive<usize> = 4..=12;
const RUN_SHARE: f32 = 0.25;
const FEWEST_REFUSALS: usize = 5;

#[derive(Serialize, Deserialize)]
pub(super) enum ReplayTarget {
    /// The averaged prediction.
    #[serde(rename = "Guessed")]
    PseudoLabel(Vec<f32>),
    Is(usize),
    IsNoneOf(Vec<usize>),
}

impl ReplayTarget {
    fn allows(&self, class: usize) -> bool {
        match self {
            Self::Is(own) => *own == class,
            Self::IsNoneOf(refused) => !refused.contains(&class),
            Self::PseudoLabel(_) => true,
        }
    }

    /// An answer leaves a set A of classes, and is taken to be random with the chance `doubt`:
    /// (1 − doubt)·p(A) + doubt·|A| / C. So one that the model finds absurd counts for little.
    pub fn likelihood(&self, probabilities: &[f32], doubt: f32) -> f32 {
        let allowed = probabilities.iter().enumerate().filter(|(class, _)| self.allows(*class));
        allowed.map(|(_, p)| (1.0 - doubt) * p + doubt / probabilities.len() as f32).sum::<f32>() + TINY
    }
}

impl From<&Target> for ReplayTarget {
    fn from(target: &Target) -> Self {
        target.class().map_or_else(|| Self::IsNoneOf(target.classes().to_vec()), Self::Is)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ReplaySample {
    pub input: Input,
    pub target: ReplayTarget,
}

/// The replay samples, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memory(pub VecDeque<ReplaySample>);

impl Memory {
    pub fn keep(&mut self, samples: impl IntoIterator<Item = ReplaySample>, most: usize) {
        self.0.extend(samples);
        self.0.drain(..self.0.len().saturating_sub(most));
    }

    /// Says whether the latest answers name the class of the one before far more often than chance would.
    /// It returns `None` while there are too few to tell.
    pub fn comes_in_runs(&self, classes: usize) -> Option<bool> {
        let named = |sample: &ReplaySample| {
            if let ReplayTarget::Is(class) = sample.target { Some(class) } else { None }
        };
        let latest: Vec<usize> = self.0.iter().rev().filter_map(named).take(RUN_PAIRS.end() + 1).collect();
        let (pairs, chance) = (latest.len().saturating_sub(1), 1.0 / classes as f32);
        let repeats = latest.windows(2).filter(|pair| pair[0] == pair[1]).count();
        RUN_PAIRS
            .contains(&pairs)
            .then(|| repeats as f32 / pairs as f32 >= chance + RUN_SHARE * (1.0 - chance))
    }

    /// Says whether most of the latest answers refused every class on offer.
    pub fn is_mostly_refusals(&self) -> bool {
        let latest = self.0.iter().rev().take(*RUN_PAIRS.end());
        let refusals =
            latest.clone().filter(|sample| matches!(sample.target, ReplayTarget::IsNoneOf(_))).count();
        refusals >= FEWEST_REFUSALS && 2 * refusals > latest.len()
    }

    /// Draws without replacement. A sample is half as likely as one that is `half_life` newer.
    pub fn draw(&self, count: usize, half_life: f32, random: &mut Generator) -> Vec<&ReplaySample> {
        let key = |age: usize| -(1.0 - uniform(random, 0.0, 1.0)).ln() * (age as f32 / half_life).exp2();
        let keys: Vec<f32> = (0..self.0.len()).rev().map(key).collect();
        ranked(&keys).into_iter().take(count).map(|place| &self.0[place]).collect()
    }
}

/// Returns the answers' mean of −ln [`ReplayTarget::likelihood`], plus `trust` times the pseudo-labels' cross-entropy.
/// A pseudo-label is sharpened by squaring, and weighted by its confidence.
pub(super) fn loss(logits: Tensor<2>, samples: &[&ReplaySample], trust: f32, doubt: f32) -> Tensor<1> {
    let ([rows, classes], device) = (logits.dims(), logits.device().without_autodiff());
    let pseudo_labels =
        samples.iter().filter(|sample| matches!(sample.target, ReplayTarget::PseudoLabel(_))).count();
    let (mut soft, mut allowed) = (vec![0.0; rows * classes], vec![1.0 - doubt; rows * classes]);
    let (mut floors, mut shares) = (vec![1.0; rows], vec![0.0; rows]);
    for (row, sample) in samples.iter().enumerate() {
        let cells = row * classes..(row + 1) * classes;
        if let ReplayTarget::PseudoLabel(guess) = &sample.target {
            let squares: f32 = guess.iter().map(|p| p * p).sum();
            let weight = trust * guess.iter().copied().fold(0.0, f32::max) / pseudo_labels as f32;
            soft[cells].iter_mut().zip(guess).for_each(|(cell, p)| *cell = weight * p * p / squares);
        } else {
            (0..classes)
                .filter(|class| !sample.target.allows(*class))
                .for_each(|class| allowed[cells.start + class] = 0.0);
            floors[row] = sample.target.likelihood(&vec![0.0; classes], doubt);
            shares[row] = 1.0 / (rows - pseudo_labels) as f32;
        }
    }
    let [soft, allowed] = [soft, allowed].map(|values| floats(values, [rows, classes], &device));
    let [floors, shares] = [floors, shares].map(|values| floats(values, [rows, 1], &device));
    let likelihoods = (softmax(logits.clone()) * allowed).sum_dim(1) + floors;
    -((likelihoods.log() * shares).sum() + (log_softmax(logits) * soft).sum())
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use driftwise_data::random::{Purpose, generator};

    fn sample(target: ReplayTarget) -> ReplaySample {
        ReplaySample { input: Input::Text(String::new()), target }
    }

    #[test]
    fn the_loss_is_as_worked_out_by_hand() {
        let samples = [
            ReplayTarget::Is(0),
            ReplayTarget::IsNoneOf(vec![0]),
            ReplayTarget::PseudoLabel(vec![0.75, 0.25, 0.0]),
        ]
        .map(sample);
        let logits = floats([0.5f32, 0.3, 0.2].map(f32::ln).repeat(3), [3, 3], &Device::flex());
        let found: f32 = loss(logits, &samples.each_ref(), 2.0, 0.3).into_scalar();
        let answers = -((0.7f32 * 0.5 + 0.1).ln() + (0.7f32 * 0.5 + 0.2).ln()) / 2.0;
        let guess = -0.75 * (0.9 * 0.5f32.ln() + 0.1 * 0.3f32.ln());
        assert!((found - (answers + 2.0 * guess)).abs() < 1e-5, "{found}");
    }

    #[test]
    fn the_latest_samples_are_kept_and_one_a_half_life_older_is_drawn_half_as_often() {
        let (mut memory, mut random) = (Memory::default(), generator(0, Purpose::Replay, 0));
        memory.keep((0..5).map(ReplayTarget::Is).map(sample), 2);
        let mut counts = [0; 5];
        for _ in 0..3000 {
            let ReplayTarget::Is(class) = memory.draw(1, 1.0, &mut random)[0].target else {
                panic!("it changed")
            };
            counts[class] += 1;
        }
        assert!(counts[..3] == [0; 3] && (900..1100).contains(&counts[3]), "{counts:?}");
    }
}
