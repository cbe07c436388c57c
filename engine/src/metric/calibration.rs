//! Expected calibration error (Guo et al. 2017): how far confidence is from accuracy.

use serde::{Deserialize, Serialize};

const BINS: usize = 15;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Calibration {
    /// The summed confidence less the number of correct predictions, in each confidence bin.
    excess: [f64; BINS],
    count: usize,
}

impl Calibration {
    pub fn record(&mut self, confidence: f32, is_right: bool) {
        let bin = ((confidence * BINS as f32).ceil() as usize).clamp(1, BINS) - 1;
        self.excess[bin] += f64::from(confidence) - f64::from(is_right);
        self.count += 1;
    }

    pub fn error(&self) -> Option<f64> {
        let error = self.excess.iter().map(|excess| excess.abs()).sum::<f64>() / self.count as f64;
        error.is_finite().then_some(error)
    }
}
