//! Labels that are given away from the stream: which inputs deserve one, and learning a set of them at once.

use driftwise_protocol::{Guess, Input};

use super::Adapter;
use crate::Result;
use crate::correction::{Answer, Example, HeldOut, Label, Reading, Taught};
use crate::design::{Choice, choose};
use crate::guard::digest_of;
use crate::learner::Batch;

/// An input as the adapter would now predict it.
pub struct Examined {
    /// The input's digest.
    pub key: u64,
    pub guess: Guess,
    reading: Reading,
}

pub struct Labelled {
    pub input: Examined,
    pub class: usize,
    /// Whether it was drawn at random, and so stands for the rest of the data.
    pub is_random: bool,
}

#[doc(hidden)]
impl Adapter {
    pub const MOST_TAUGHT: usize = Taught::MOST_EXAMPLES;

    /// Predicts images or texts, and learns nothing from them.
    pub async fn examine(&mut self, inputs: Vec<Input>) -> Result<Vec<Examined>> {
        inputs.iter().try_for_each(|input| self.model().network.check(input))?;
        let batch = Batch::new(inputs, 0, self.config.seed);
        let read = self.adapted.examine(&batch).await?;
        let examined = |(input, (reading, probabilities)): (&Input, (Reading, Vec<f32>))| Examined {
            key: digest_of(input),
            guess: self.threshold.guess(&probabilities),
            reading,
        };
        Ok(batch.inputs.iter().zip(read).map(examined).collect())
    }

    /// Returns the digest of each input that it was taught. Those that were answers in a stream have none.
    pub fn taught(&self) -> Vec<Option<u64>> {
        self.adapted.examples().iter().map(|example| example.key).collect()
    }

    /// Chooses up to `count` of these inputs for labelling, in the light of what it was taught.
    pub fn choose(&self, pool: &[Examined], count: usize) -> Vec<Choice> {
        let taught: Vec<_> = self.adapted.examples().iter().map(|own| &own.answer.reading.features).collect();
        choose(
            &Vec::from_iter(pool.iter().map(|own| &own.reading.features)),
            &taught,
            count,
            self.config.seed,
        )
    }

    /// Learns these labels together with those that it was taught before. It returns the random ones of both, each
    /// with the predictions of a model that has not seen it.
    pub fn teach(&mut self, labels: Vec<Labelled>) -> Result<Vec<HeldOut>> {
        let example = |Labelled { input, class, is_random }| {
            Some(Example {
                key: Some(input.key),
                is_random,
                answer: Answer::new(input.reading, Label::Is(class))?,
            })
        };
        self.guard.forget();
        self.adapted.teach(labels.into_iter().filter_map(example).collect())
    }
}
