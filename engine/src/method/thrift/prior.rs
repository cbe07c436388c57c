//! How the predictions spread over the classes, and favouring those that are seldom predicted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::vector::dot;

/// The mean prediction is over about so many items.
const WINDOW: f32 = 200.0;
/// A class under this part of an even share may well be absent, and is favoured no further.
const RAREST: f32 = 0.1;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Balance {
    /// The predictions stay as they are.
    Never,
    /// Noise pushes a text model toward its commonest class. Clean text is left as the model sees it.
    Garbled,
    /// Every prediction is balanced.
    Always,
}

impl Balance {
    pub fn applies(self, is_garbled: bool) -> bool {
        matches!((self, is_garbled), (Self::Always, _) | (Self::Garbled, true))
    }
}

/// The mean of the latest predictions. It starts even.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Prior {
    mean: Vec<f32>,
    seen: usize,
    /// The chance that two of the predictions name one class.
    #[serde(default)]
    collision: f32,
}

impl Prior {
    pub fn follow(&mut self, row: &[f32]) {
        self.mean.resize(row.len(), 1.0 / row.len() as f32);
        if row.iter().all(|p| p.is_finite()) {
            self.seen += 1;
            let rate = 1.0 / ((self.seen + 1) as f32).min(WINDOW);
            self.collision += rate * (dot(row, &self.mean) - self.collision);
            self.mean.iter_mut().zip(row).for_each(|(mean, p)| *mean += rate * (p - *mean));
        }
    }

    /// Returns how many times fewer classes the predictions use than the model has.
    pub fn crowding(&self) -> f32 {
        (self.collision * self.mean.len() as f32).max(1.0)
    }

    /// Returns the rarest class's share, as a part of an even one.
    pub fn evenness(&self) -> f32 {
        self.mean.iter().fold(1.0, |least, mean| least.min(mean * self.mean.len() as f32))
    }

    /// Applies Bayes's rule for balanced accuracy.
    pub fn divide(&self, row: &mut [f32]) {
        row.iter_mut().zip(&self.mean).for_each(|(p, mean)| *p /= mean.max(RAREST / self.mean.len() as f32));
        let total: f32 = row.iter().sum();
        row.iter_mut().for_each(|p| *p /= total);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_wins_once_it_is_likelier_than_usual() {
        let (mut prior, mut row) = (Prior::default(), [0.8, 0.2]);
        (0..2000).for_each(|_| prior.follow(&[0.9, 0.1]));
        prior.divide(&mut row);
        // 0.2 / 0.1 against 0.8 / 0.9.
        assert!((row[1] - 9.0 / 13.0).abs() < 1e-4, "{row:?}");
        assert!((prior.evenness() - 0.2).abs() < 1e-3);
    }

    #[test]
    fn a_stream_of_one_class_is_not_split_in_two() {
        let (mut prior, mut row) = (Prior::default(), [0.99, 0.01]);
        (0..2000).for_each(|_| prior.follow(&[0.999, 0.001]));
        prior.divide(&mut row);
        assert!(row[0] > 0.8, "{row:?}");
    }
}
