//! Noticing with no labels that the input has changed, from the frozen model's features.

use serde::{Deserialize, Serialize};

/// The fewest samples that are compared with those before them.
const WINDOW: usize = 100;
/// The mean square of Welch's statistic is near 1 without drift. Features move together, so chance can triple it.
const ALARM: f64 = 6.0;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Sums {
    samples: usize,
    rows: usize,
    /// For each feature, Σx and Σx².
    features: Vec<[f64; 2]>,
}

impl Sums {
    fn add(&mut self, features: impl ExactSizeIterator<Item = [f64; 2]>, rows: usize) {
        self.rows += rows;
        self.features.resize(features.len(), [0.0; 2]);
        self.features
            .iter_mut()
            .zip(features)
            .for_each(|(own, more)| *own = [own[0] + more[0], own[1] + more[1]]);
    }

    /// Returns each feature's mean, and that mean's variance. The words of a sentence count as one draw.
    fn means(&self) -> impl Iterator<Item = (f64, f64)> {
        self.features.iter().map(|sums| {
            let [mean, square] = sums.map(|sum| sum / self.rows as f64);
            (mean, (square - mean * mean).max(0.0) / self.samples as f64)
        })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct DriftDetector {
    /// The sums since the last drift.
    earlier: Sums,
    latest: Sums,
}

impl DriftDetector {
    pub fn has_drifted(&mut self, rows: &[Vec<f32>], samples: usize) -> bool {
        for row in rows {
            self.latest.add(row.iter().map(|x| [f64::from(*x), f64::from(*x).powi(2)]), 1);
        }
        self.latest.samples += samples;
        if self.latest.samples < WINDOW {
            return false;
        }
        let latest = std::mem::take(&mut self.latest);
        let squares =
            self.earlier.means().zip(latest.means()).map(|(a, b)| (a.0 - b.0).powi(2) / (a.1 + b.1 + 1e-12));
        let has_drifted = squares.sum::<f64>() > ALARM * latest.features.len() as f64;
        if has_drifted {
            // The window may hold both sides of the change, so it is no reference for what follows.
            self.earlier = Sums::default();
        } else {
            self.earlier.add(latest.features.into_iter(), latest.rows);
            self.earlier.samples += latest.samples;
        }
        has_drifted
    }
}
