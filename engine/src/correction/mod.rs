//! Correcting a model's logits from a few answers, on the host, with no backward pass through the network.

mod fit;
mod minimize;
mod taught;

use std::collections::{BTreeMap, VecDeque};

use driftwise_protocol::{Annotation, Source, Target};
use serde::{Deserialize, Serialize};

pub(crate) use fit::Priors;
pub(crate) use minimize::minimize;
pub use taught::HeldOut;
pub(crate) use taught::{Example, HEAD_VARIANCE, Taught};

use crate::compute::floats;
use crate::model::{Model, Weights};
use crate::vector::{dot, guess};

/// A careless pick is among the few classes on offer, however many the model has.
const LEAST_CHANCE: f32 = 0.05;

/// What the network made of one decision.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// The frozen model's logits.
    pub logits: Vec<f32>,
    /// The adapted model's logits less those. It is empty where they are the same.
    pub change: Vec<f32>,
    /// The input of the output layer.
    pub features: Vec<f32>,
}

impl Reading {
    pub fn is_finite(&self) -> bool {
        self.logits.iter().chain(&self.change).chain(&self.features).all(|value| value.is_finite())
    }

    /// A model that has diverged is left out, as if it had changed nothing.
    pub fn set_adapted(&mut self, logits: &[f32]) {
        if logits.iter().all(|logit| logit.is_finite()) {
            self.change = logits.iter().zip(&self.logits).map(|(adapted, frozen)| adapted - frozen).collect();
        }
    }
}

/// What an answer says, as snapshots store it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Label {
    Is(usize),
    IsNoneOf(Vec<usize>),
}

impl From<&Target> for Label {
    fn from(target: &Target) -> Self {
        target.class().map_or_else(|| Self::IsNoneOf(target.classes().to_vec()), Self::Is)
    }
}

impl Label {
    pub fn allows(&self, class: usize) -> bool {
        match self {
            Self::Is(own) => *own == class,
            Self::IsNoneOf(refused) => !refused.contains(&class),
        }
    }

    /// An answer leaves a set A of classes, and is taken to be random with the chance `doubt`:
    /// (1 − doubt)·p(A) + doubt·|A| / C. So one that the model finds absurd counts for little.
    pub fn likelihood(&self, probabilities: &[f32], doubt: f32) -> f32 {
        let allowed = || probabilities.iter().enumerate().filter(|(class, _)| self.allows(*class));
        let by_chance = (allowed().count() as f32 / probabilities.len() as f32).max(LEAST_CHANCE);
        ((1.0 - doubt) * allowed().map(|(_, p)| p).sum::<f32>() + doubt * by_chance).max(f32::MIN_POSITIVE)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub reading: Reading,
    pub label: Label,
    /// The id of its annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// For a volunteered label, the class that its giver saw. Whether a label is volunteered depends on that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volunteered_on: Option<usize>,
    /// The log-likelihood that each of thrift's candidates gave it before seeing it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub foretold: Vec<f32>,
}

impl Answer {
    /// A person may refuse every class, which no model explains.
    pub fn new(reading: Reading, label: Label) -> Option<Self> {
        let is_possible = (0..reading.logits.len()).any(|class| label.allows(class));
        let (id, volunteered_on, foretold) = Default::default();
        (is_possible && reading.is_finite()).then_some(Self { reading, label, id, volunteered_on, foretold })
    }

    /// `serving` is the correction that predicts now.
    pub fn of(reading: Reading, annotation: &Annotation, serving: &Correction) -> Option<Self> {
        let shown = || annotation.shown.unwrap_or_else(|| guess(&serving.probabilities(&reading)).class);
        let volunteered_on = (annotation.source == Source::Volunteered).then(shown);
        Some(Self { id: annotation.id, volunteered_on, ..Self::new(reading, (&annotation.target).into())? })
    }

    pub fn is_volunteered(&self) -> bool {
        self.volunteered_on.is_some()
    }
}

/// Keeps the latest `most` answers that were asked for, and as many volunteered ones, which thus push out no other.
pub(crate) fn keep_latest<T>(all: &mut VecDeque<T>, most: usize, answer: fn(&T) -> &Answer) {
    let mut counts = [0; 2];
    all.iter().for_each(|own| counts[usize::from(answer(own).is_volunteered())] += 1);
    all.retain(|own| {
        let left = &mut counts[usize::from(answer(own).is_volunteered())];
        *left -= 1;
        *left < most
    });
}

/// Gives the logits scale·(frozen + say·change) + biases + W·features.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Correction {
    pub scale: f32,
    pub say: f32,
    /// It is empty where there are none.
    pub biases: Vec<f32>,
    /// The rows of W that are not zero, by class.
    pub rows: BTreeMap<usize, Vec<f32>>,
}

impl Default for Correction {
    fn default() -> Self {
        Self::plain(0.0)
    }
}

impl Correction {
    /// Only mixes the frozen and the adapted logits.
    pub fn plain(say: f32) -> Self {
        Self { scale: 1.0, say, biases: Vec::new(), rows: BTreeMap::new() }
    }

    /// Returns the one whose logits are the mean of theirs, under weights that sum to 1.
    pub fn mean<'a>(parts: impl IntoIterator<Item = (&'a Self, f32)>) -> Self {
        let mut mean = Self { scale: 0.0, ..Self::default() };
        for (part, weight) in parts {
            mean.scale += weight * part.scale;
            mean.say += weight * part.scale * part.say;
            add(&mut mean.biases, weight, &part.biases);
            part.rows.iter().for_each(|(class, row)| add(mean.rows.entry(*class).or_default(), weight, row));
        }
        Self { say: mean.say / mean.scale, ..mean }
    }

    pub fn probabilities(&self, reading: &Reading) -> Vec<f32> {
        let mut logits = self.biases.clone();
        add(&mut logits, self.scale, &reading.logits);
        add(&mut logits, self.scale * self.say, &reading.change);
        self.rows.iter().for_each(|(class, row)| logits[*class] += dot(row, &reading.features));
        crate::vector::softmax(logits)
    }

    /// Returns what the network would have made of a decision, had its output layer been corrected so.
    pub fn corrected(&self, Reading { logits: frozen, change, features }: Reading) -> Reading {
        let mut logits = self.offsets(&features);
        add(&mut logits, self.scale, &frozen);
        Reading { logits, change: change.iter().map(|value| self.scale * value).collect(), features }
    }

    /// Reverses [`Self::corrected`].
    pub fn uncorrected(&self, Reading { mut logits, change, features }: Reading) -> Reading {
        add(&mut logits, -1.0, &self.offsets(&features));
        let [logits, change] =
            [logits, change].map(|all| all.iter().map(|value| value / self.scale).collect());
        Reading { logits, change, features }
    }

    fn offsets(&self, features: &[f32]) -> Vec<f32> {
        let mut offsets = self.biases.clone();
        self.rows.iter().for_each(|(class, row)| offsets[*class] += dot(row, features));
        offsets
    }

    /// Returns the Euclidean length of what it adds to the output layer.
    pub fn length(&self) -> f32 {
        self.rows.values().chain([&self.biases]).fold(0.0, |sum, part| sum + dot(part, part)).sqrt()
    }

    /// Replaces W·features by its value at these features.
    pub fn drop_rows(&mut self, centre: &[f32]) {
        std::mem::take(&mut self.rows)
            .iter()
            .for_each(|(class, row)| self.biases[*class] += dot(row, centre));
    }

    /// Puts the scale, the biases and W into the output layer of these weights.
    pub fn fold_into(&self, mut weights: Weights, model: &Model) -> Weights {
        if let ([matrix, bias], classes @ 1..) = (&model.output_layer()[..], self.biases.len()) {
            let mut rows = vec![0.0; model.layout.get(*matrix).len()];
            let width = rows.len() / classes;
            self.rows.iter().for_each(|(class, row)| rows[class * width..][..width].copy_from_slice(row));
            for (id, more) in [(*matrix, rows), (*bias, self.biases.clone())] {
                let length = more.len();
                weights.set(id, weights.flat(id) * self.scale + floats(more, [length], model.device()));
            }
        }
        weights
    }
}

/// Sets sums ← sums + factor·values. An empty vector stands for zeros.
fn add(sums: &mut Vec<f32>, factor: f32, values: &[f32]) {
    sums.resize(sums.len().max(values.len()), 0.0);
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_of_corrections_gives_the_mean_of_their_logits() {
        let reading = Reading { logits: vec![1.0, 0.0], change: vec![-2.0, 0.0], features: vec![3.0] };
        let fitted =
            Correction { scale: 0.5, say: 1.0, biases: vec![0.0, 1.0], rows: [(0, vec![2.0])].into() };
        // The two put class 0 ahead by 1 and by −0.5 − 1 + 6.
        let found =
            Correction::mean([(&Correction::plain(0.0), 0.75), (&fitted, 0.25)]).probabilities(&reading);
        assert!(((found[0] / found[1]).ln() - 1.875).abs() < 1e-5, "{found:?}");
    }
}
