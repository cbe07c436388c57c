//! Choosing a class from its probabilities: the likeliest, or one of two from a probability that the user sets.

use driftwise_data::ClassNames;
use driftwise_protocol::{Config, Guess, Task};

use crate::correction::Correction;
use crate::model::Model;
use crate::vector::guess;
use crate::{Error, Result};

/// The positive class and the probability from which it is predicted. The default takes the likeliest class.
#[derive(Clone, Copy, Default)]
pub struct Threshold(Option<(usize, f32)>);

impl Threshold {
    pub fn of(config: &Config, model: &Model) -> Result<Self> {
        match config.threshold {
            None => Ok(Self(None)),
            Some(from) if from > 0.0 && from < 1.0 => Ok(Self(Some((Self::positive(config, model)?, from)))),
            Some(from) => Err(Error::Usage(format!("`threshold` must be between 0 and 1, not {from}"))),
        }
    }

    /// Returns the class that a threshold is for.
    pub fn positive(config: &Config, model: &Model) -> Result<usize> {
        let count = model.classes().len();
        if count != 2 || model.task() != Task::Classification {
            return Err(Error::Usage(format!(
                "a threshold is for a classifier of two classes, and this model has {count}; --classes can limit it"
            )));
        }
        let named = config.positive.as_ref().map(|name| ClassNames::new(model.classes()).class_of(name));
        named.unwrap_or(Ok(1)).map_err(|why| Error::Usage(format!("--positive: {why}")))
    }

    pub fn guess(self, probabilities: &[f32]) -> Guess {
        let Some((positive, from)) = self.0 else { return guess(probabilities) };
        let class = if probabilities[positive] >= from { positive } else { 1 - positive };
        Guess { class, confidence: probabilities[class] }
    }

    /// Returns the bias under which the likeliest class is the one that the threshold chooses.
    pub(crate) fn as_correction(self) -> Option<Correction> {
        let ((positive, from), mut biases) = (self.0?, vec![0.0; 2]);
        biases[positive] = ((1.0 - from) / from).ln();
        Some(Correction { biases, ..Correction::default() })
    }
}
