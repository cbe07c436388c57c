//! Labels that are given away from the stream: which inputs deserve one, and learning a set of them at once.

use driftwise_protocol::{Guess, Input};

use super::Adapter;
use crate::Result;
use crate::correction::{Answer, Example, HeldOut, Label, Reading, Taught};
use crate::design::{Choice, choose};
use crate::guard::digest_of;
use crate::learner::Batch;

/// An input as the adapter would now predict it.
#[derive(Clone)]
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
        let readings = self.adapted.examine(&batch).await?;
        self.guess(batch.inputs.iter().map(digest_of).zip(readings).collect()).await
    }

    /// Predicts examined inputs again, without the network.
    pub async fn reconsider(&mut self, examined: &[Examined]) -> Result<Vec<Examined>> {
        self.guess(examined.iter().map(|own| (own.key, own.reading.clone())).collect()).await
    }

    async fn guess(&mut self, read: Vec<(u64, Reading)>) -> Result<Vec<Examined>> {
        let rows = self.adapted.reconsider(read.iter().map(|(_, reading)| reading.clone())).await?;
        let examined = |((key, reading), row): (_, Vec<f32>)| Examined {
            key,
            guess: self.threshold.guess(&row),
            reading,
        };
        Ok(read.into_iter().zip(rows).map(examined).collect())
    }

    /// Returns the digest of each input that it was taught. Those that were answers in a stream have none.
    pub fn taught(&self) -> Vec<Option<u64>> {
        self.adapted.examples().iter().map(|example| example.key).collect()
    }

    /// Returns how many of these inputs it was taught.
    pub(super) fn count_taught(&self, inputs: &[Input]) -> usize {
        let examples = self.adapted.examples();
        let keys = inputs.iter().filter(|_| !examples.is_empty()).map(digest_of);
        keys.filter(|key| examples.iter().any(|example| example.key == Some(*key))).count()
    }

    /// Returns a warning for a reader of its scores, if it has predicted inputs that it was taught.
    pub(crate) fn taught_note(&self) -> Option<String> {
        let count = self.counts.taught;
        (count > 0).then(|| {
            format!("It was taught the labels of {count} of these samples, which flatters any score.")
        })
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
        labels.iter().for_each(|label| self.known.supersede(label.input.key));
        self.adapted.teach(labels.into_iter().filter_map(example).collect())
    }
}
