//! A correction that is fitted once, to labels given away from the stream, and an estimate of what it is worth.

use serde::{Deserialize, Serialize};

use super::{Answer, Correction, Label, Priors, Reading};
use crate::vector::{mean, softmax, squared_distance};

/// The prior variance of what the features add to a logit.
pub(crate) const HEAD_VARIANCE: f32 = 30.0;
const PRIORS: Priors = Priors {
    say: 0.0,
    say_variance: 0.0,
    scale_variance: 0.25,
    bias_variance: 2.0,
    weight_variance: 0.0,
    centre: &[],
    doubt: 0.05,
    is_mix_fair: false,
};
/// With more examples than this, a model that lacks a fifth of them is as good as one that lacks a tenth.
const FEW: usize = 400;

#[derive(Serialize, Deserialize)]
pub(crate) struct Example {
    /// The digest of its input. An answer from the stream has none.
    pub key: Option<u64>,
    /// Whether it was drawn at random, and so stands for the rest of the data.
    pub is_random: bool,
    pub answer: Answer,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Taught {
    /// The oldest comes first.
    pub examples: Vec<Example>,
    pub correction: Option<Correction>,
}

/// A randomly drawn example's probabilities under three models, none of which has seen its label.
pub struct HeldOut {
    pub label: usize,
    pub frozen: Vec<f32>,
    /// Under what adapts with no labels.
    pub unlabelled: Vec<f32>,
    pub learned: Vec<f32>,
}

impl Taught {
    /// A fit slows with the square of its examples, so it keeps only the latest.
    pub const MOST_EXAMPLES: usize = 2000;

    /// Adds examples, each in place of any earlier one of its input, and fits them all. It returns the random ones,
    /// cross-validated. `say` is that of the adapted network.
    pub fn learn(&mut self, examples: impl IntoIterator<Item = Example>, say: f32) -> Vec<HeldOut> {
        for example in examples {
            self.examples.retain(|own| own.key.is_none() || own.key != example.key);
            self.examples.push(example);
        }
        self.examples.drain(..self.examples.len().saturating_sub(Self::MOST_EXAMPLES));
        self.correction = Some(self.fit(&[], say));

        let random: Vec<usize> =
            (0..self.examples.len()).filter(|place| self.examples[*place].is_random).collect();
        let (folds, mut all) = (if self.examples.len() > FEW { 5 } else { 10 }, Vec::new());
        for fold in 0..folds.min(random.len()) {
            let held: Vec<usize> = random[fold..].iter().copied().step_by(folds).collect();
            let correction = self.fit(&held, say);
            for Answer { reading, label, .. } in held.iter().map(|place| &self.examples[*place].answer) {
                let Label::Is(label) = *label else { continue };
                let [unlabelled, learned] =
                    [&Correction::plain(say), &correction].map(|own| own.probabilities(reading));
                all.push(HeldOut { label, frozen: softmax(reading.logits.clone()), unlabelled, learned });
            }
        }
        all
    }

    pub fn applied_to(&self, reading: Reading) -> Reading {
        self.correction.iter().fold(reading, |reading, correction| correction.corrected(reading))
    }

    /// Returns the fit of a temperature and biases alone, for a network whose features are not the examples'.
    pub fn without_features(&self, say: f32) -> Correction {
        let answers = Vec::from_iter(self.examples.iter().map(|example| &example.answer));
        Correction::fit(&answers, Priors { say, ..PRIORS })
    }

    fn fit(&self, held_out: &[usize], say: f32) -> Correction {
        let kept = self.examples.iter().enumerate().filter(|(place, _)| !held_out.contains(place));
        let answers: Vec<&Answer> = kept.map(|(_, example)| &example.answer).collect();
        let features = || answers.iter().map(|answer| &answer.reading.features);
        let centre = mean(features());
        let spread = features().map(|row| squared_distance(row, &centre)).sum::<f32>() / answers.len() as f32;
        let weight_variance = if spread > 1e-6 { HEAD_VARIANCE / spread } else { 0.0 };
        Correction::fit(&answers, Priors { say, weight_variance, centre: &centre, ..PRIORS })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each has a feature of its own, so its label can be memorised and says nothing of any other.
    fn example(place: usize, class: usize) -> Example {
        let features = (0..40).map(|own| f32::from(own == place)).collect();
        let reading = Reading { logits: vec![0.0; 2], change: Vec::new(), features };
        let answer = Answer::new(reading, Label::Is(class)).unwrap();
        Example { key: Some(place as u64), is_random: place < 30, answer }
    }

    #[test]
    fn memorised_labels_earn_nothing_when_held_out_and_a_new_label_replaces_the_old() {
        let mut taught = Taught::default();
        let held = taught.learn((0..40).map(|place| example(place, place / 10 % 2)), 0.0);
        assert!(held.len() == 30 && held.iter().all(|own| own.learned[own.label] < 0.6));
        let of_first = |taught: &Taught| softmax(taught.applied_to(example(0, 0).answer.reading).logits)[0];
        assert!(of_first(&taught) > 0.85);
        taught.learn([example(0, 1)], 0.0);
        assert!(taught.examples.len() == 40 && of_first(&taught) < 0.15);
    }
}
