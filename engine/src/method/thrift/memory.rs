//! What the adapted network trains on: the latest answers, and the latest images with its own pseudo-labels.

use std::collections::VecDeque;

use burn::tensor::Tensor;
use driftwise_data::random::{Generator, uniform};
use serde::{Deserialize, Serialize};

use crate::compute::floats;
use crate::correction::Label;
use crate::kernel::{log_softmax, softmax};
use crate::learner::Subject;
use crate::vector::{dot, guess, ranked};

/// Keeps the logarithm finite where there is no doubt.
const TINY: f32 = 1e-12;

#[derive(Serialize, Deserialize)]
pub(super) enum ReplayTarget {
    /// The prediction that was served.
    #[serde(rename = "Guessed")]
    PseudoLabel(Vec<f32>),
    #[serde(untagged)]
    Answer(Label),
}

impl ReplayTarget {
    pub fn class(&self) -> Option<usize> {
        match self {
            Self::PseudoLabel(probabilities) => Some(guess(probabilities).class),
            Self::Answer(Label::Is(class)) => Some(*class),
            Self::Answer(Label::IsNoneOf(_)) => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ReplaySample {
    pub input: Subject,
    pub target: ReplayTarget,
    /// The frozen model's class, which spares the probe a pass. A snapshot does not keep it.
    #[serde(skip)]
    pub frozen: Option<usize>,
}

/// The replay samples, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memory(pub VecDeque<ReplaySample>);

impl Memory {
    pub fn keep(&mut self, samples: impl IntoIterator<Item = ReplaySample>, most: usize) {
        self.0.extend(samples);
        self.0.drain(..self.0.len().saturating_sub(most));
    }

    /// Draws without replacement. A sample is half as likely as one that is `half_life` newer.
    pub fn draw(&self, count: usize, half_life: f32, random: &mut Generator) -> Vec<&ReplaySample> {
        let key = |age: usize| -(1.0 - uniform(random, 0.0, 1.0)).ln() * (age as f32 / half_life).exp2();
        let keys: Vec<f32> = (0..self.0.len()).rev().map(key).collect();
        ranked(&keys).into_iter().take(count).map(|place| &self.0[place]).collect()
    }
}

/// Returns the answers' mean of −ln [`Label::likelihood`], plus `trust` times the pseudo-labels' cross-entropy.
/// A pseudo-label is sharpened by squaring, and weighted by its confidence.
pub(super) fn loss(logits: Tensor<2>, samples: &[&ReplaySample], trust: f32, doubt: f32) -> Tensor<1> {
    let ([rows, classes], device) = (logits.dims(), logits.device().without_autodiff());
    let pseudo_labels =
        samples.iter().filter(|sample| matches!(sample.target, ReplayTarget::PseudoLabel(_))).count();
    let (mut soft, mut allowed) = (vec![0.0; rows * classes], vec![1.0 - doubt; rows * classes]);
    let (mut floors, mut shares) = (vec![1.0; rows], vec![0.0; rows]);
    for (row, sample) in samples.iter().enumerate() {
        let cells = row * classes..(row + 1) * classes;
        match &sample.target {
            ReplayTarget::PseudoLabel(own) => {
                let weight = trust * guess(own).confidence / pseudo_labels as f32 / dot(own, own);
                soft[cells].iter_mut().zip(own).for_each(|(cell, p)| *cell = weight * p * p);
            }
            ReplayTarget::Answer(label) => {
                (0..classes)
                    .filter(|class| !label.allows(*class))
                    .for_each(|class| allowed[cells.start + class] = 0.0);
                floors[row] = label.likelihood(&vec![0.0; classes], doubt) + TINY;
                shares[row] = 1.0 / (rows - pseudo_labels) as f32;
            }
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
        ReplaySample {
            input: Subject::Whole(driftwise_protocol::Input::Text(String::new())),
            target,
            frozen: None,
        }
    }

    #[test]
    fn the_loss_is_as_worked_out_by_hand() {
        let samples = [
            ReplayTarget::Answer(Label::Is(0)),
            ReplayTarget::Answer(Label::IsNoneOf(vec![0])),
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
        memory.keep((0..5).map(Label::Is).map(ReplayTarget::Answer).map(sample), 2);
        let mut counts = [0; 5];
        for _ in 0..3000 {
            counts[memory.draw(1, 1.0, &mut random)[0].target.class().unwrap()] += 1;
        }
        assert!(counts[..3] == [0; 3] && (900..1100).contains(&counts[3]), "{counts:?}");
    }
}
