use driftwise_protocol::{MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::describe::{Describe, describe};
use super::{Method, Paper, PredictStep, Prediction, Traits};
use crate::Result;
use crate::kernel::log_softmax;
use crate::vector::{softmax, squared_distance, unit};

const PAPER: Paper = Paper {
    authors: "Malik Boudiaf, Romain Mueller, Ismail Ben Ayed, Luca Bertinetto",
    title: "Parameter-free Online Test-time Adaptation",
    venue: Some(("CVPR", 2022)),
};
const MOST_ROUNDS: usize = 100;
const TOLERANCE: f64 = 1e-8;

/// Smooths a batch's predictions over neighbours in feature space: Y ← softmax(ln p + W·Y), until its energy settles.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Lame {
    /// The kernel's width is the mean distance to this nearest sample, where a sample is its own first.
    #[schemars(range(min = 2, max = 1000))]
    k: usize,
}

impl Method for Lame {
    type State = ();

    fn info() -> MethodInfo {
        let shared = SharedSettings { guard: Some(0.0), ..Default::default() };
        let summary = "Gives alike samples of a batch the same class. It needs batches of few classes.";
        describe("lame", "LAME", summary, |_| (shared, Self { k: 5 })).paper(PAPER).needs_fixed_classes()
    }

    fn traits(&self, _: usize) -> Traits {
        let note = "LAME is made for batches of few classes, and is far worse than Source on shuffled ones.";
        let beyond_weights = Some("its smoothing over each batch".into());
        Traits { beyond_weights, note: Some(note.into()), ..Traits::default() }
    }

    async fn predict(&self, _: &mut (), step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, .. } = step;
        let (outputs, model) = (learner.infer(batch)?, learner.model());
        let features = model.network.last_hidden(&model.source, outputs.features);
        let rows = batch.read(vec![log_softmax(outputs.logits), features]).await?;
        Ok(Prediction {
            probabilities: smoothed(&rows[0], &self.affinities(&rows[1])),
            ..Prediction::default()
        })
    }
}

impl Lame {
    /// Returns W, with exp(−‖f − f′‖² / 2σ²) for each pair of features at length 1.
    fn affinities(&self, features: &[Vec<f32>]) -> Vec<Vec<f32>> {
        let units: Vec<_> = features.iter().map(|row| unit(row)).collect();
        let squares: Vec<Vec<f32>> = units
            .iter()
            .map(|own| units.iter().map(|other| squared_distance(own, other)).collect())
            .collect();
        let nearest = self.k.min(units.len()) - 1;
        let reach = |row: &Vec<f32>| row.clone().select_nth_unstable_by(nearest, f32::total_cmp).1.sqrt();
        let sigma = squares.iter().map(reach).sum::<f32>() / units.len() as f32;
        let spread = (2.0 * sigma * sigma).max(f32::MIN_POSITIVE);
        squares.iter().map(|row| row.iter().map(|square| (-square / spread).exp()).collect()).collect()
    }
}

/// Returns Y, for these ln p and this W. Its energy is Σ Y·(ln Y − ln p − W·Y).
fn smoothed(logs: &[Vec<f32>], affinities: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let (mut all, mut last): (Vec<_>, _) = (logs.iter().cloned().map(softmax).collect(), f64::NAN);
    for _ in 0..MOST_ROUNDS {
        let mut energy = 0.0;
        let next = |(logs, weights): (&Vec<f32>, &Vec<f32>)| {
            let mut scores = logs.clone();
            for (weight, other) in weights.iter().zip(&all) {
                scores.iter_mut().zip(other).for_each(|(score, y)| *score += weight * y);
            }
            let own = softmax(scores.clone());
            let terms = own.iter().zip(scores).filter(|(y, _)| **y > 0.0);
            energy += terms.map(|(y, score)| f64::from(y * (y.ln() - score))).sum::<f64>();
            own
        };
        all = logs.iter().zip(affinities).map(next).collect();
        if (energy - last).abs() <= TOLERANCE * last.abs() {
            break;
        }
        last = energy;
    }
    all
}
