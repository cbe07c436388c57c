//! STAF's first-in first-out memory, and the correction that it makes (RMC).

use std::collections::VecDeque;

use driftwise_protocol::Neighbour;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::read_rows;
use crate::learner::Outputs;
use crate::vector::{dot, guess};

/// One model's view of a batch, on the host, a row a decision.
pub(super) struct HostOutputs {
    pub features: Vec<Vec<f32>>,
    pub probabilities: Vec<Vec<f32>>,
}

impl HostOutputs {
    pub async fn read(outputs: Outputs) -> Result<Self> {
        Ok(Self {
            probabilities: outputs.probabilities().await?,
            features: read_rows(outputs.features).await?,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Pair {
    position: usize,
    /// The feature, scaled to length 1.
    direction: Vec<f32>,
    probabilities: Vec<f32>,
}

#[derive(Default, Serialize, Deserialize)]
pub(in crate::method) struct Memory(VecDeque<Pair>);

impl Memory {
    /// Eqs. 5 and 6: stores each decision as the more confident model saw it. A tie goes to the adapted one.
    pub(super) fn store(
        &mut self,
        adapted: &HostOutputs,
        anchor: &HostOutputs,
        position: usize,
        capacity: usize,
    ) {
        for row in 0..adapted.features.len() {
            let confidence = |model: &HostOutputs| guess(&model.probabilities[row]).confidence;
            let surer = if confidence(adapted) >= confidence(anchor) { adapted } else { anchor };
            self.0.push_back(Pair {
                position: position + row,
                direction: direction(&surer.features[row]),
                probabilities: surer.probabilities[row].clone(),
            });
        }
        self.0.drain(..self.0.len().saturating_sub(capacity));
    }

    /// Returns the `k` stored pairs of highest cosine, nearest first.
    pub(super) fn neighbours(&self, feature: &[f32], k: usize) -> Vec<Neighbour> {
        let query = direction(feature);
        let mut ranked: Vec<_> = self.0.iter().map(|pair| (dot(&query, &pair.direction), pair)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let nearest = ranked.into_iter().take(k);
        nearest
            .map(|(cosine, pair)| Neighbour {
                position: pair.position,
                cosine,
                probabilities: pair.probabilities.clone(),
            })
            .collect()
    }

    /// Eqs. 7–9: averages each prediction with its neighbours', weighted by the softmax of their cosines.
    pub(super) fn correct(&self, adapted: &HostOutputs, k: usize) -> Vec<Vec<f32>> {
        let correct = |(feature, own): (&Vec<f32>, &Vec<f32>)| {
            let neighbours = self.neighbours(feature, k);
            let total: f32 = neighbours.iter().map(|near| near.cosine.exp()).sum();
            let vote = |class: usize| -> f32 {
                neighbours.iter().map(|near| near.cosine.exp() / total * near.probabilities[class]).sum()
            };
            own.iter().enumerate().map(|(class, own)| (own + vote(class)) / 2.0).collect()
        };
        adapted.features.iter().zip(&adapted.probabilities).map(correct).collect()
    }
}

fn direction(feature: &[f32]) -> Vec<f32> {
    let length = dot(feature, feature).sqrt().max(1e-12);
    feature.iter().map(|value| value / length).collect()
}
