//! What the frozen model makes of a sample of some data, and the test of whether two such samples differ.

use anyhow::Result;
use driftwise_engine::{Dataset, Model, Separation, separate};
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};
use utoipa::ToSchema;

use crate::failure::refuse;
use crate::inputs::Distinct;

pub const USUAL_SAMPLE: usize = 1000;
/// With fewer in a set, not even a perfect separation is significant.
pub const FEWEST: usize = 12;
/// The chance of a false alarm, at most.
const LEVEL: f64 = 0.01;

pub struct Survey {
    pub data: Dataset,
    /// The distinct rows that were drawn, and for each its probabilities and features.
    pub rows: Vec<usize>,
    pub probabilities: Vec<Vec<f32>>,
    pub features: Vec<Vec<f32>>,
    /// How many rows were passed over, as blank or as repeats.
    pub passed: usize,
}

impl Survey {
    pub async fn of(model: &Model, (name, data): (&str, Dataset), most: usize, seed: u64) -> Result<Self> {
        let (mut sample, mut rows, mut probabilities, mut features) =
            (Distinct::new(&data, most, seed), Vec::new(), Vec::new(), Vec::new());
        while let Some((own, inputs)) = sample.next_batch()? {
            let [more, read] = model.probabilities_and_features(&inputs).await?;
            rows.extend(own);
            probabilities.extend(more);
            features.extend(read);
        }
        if rows.len() < FEWEST {
            refuse!(
                "{name} has {} different inputs, and a test of drift needs {FEWEST}; give more",
                rows.len()
            );
        }
        let passed = sample.passed;
        drop(sample);
        Ok(Self { data, rows, probabilities, features, passed })
    }
}

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Verdict {
    pub drifted: bool,
    /// `none`, `slight`, `moderate` or `large`.
    pub size: &'static str,
    /// How well a linear model tells the two apart: 0.5 is chance, and 1 is always.
    pub auc: f64,
    pub p_value: f64,
}

impl Verdict {
    /// Also returns how much each reference input and each recent one looks like a recent one.
    pub fn of(reference: &[Vec<f32>], recent: &[Vec<f32>]) -> (Self, [Vec<f32>; 2]) {
        let Separation { auc, z, scores } = separate(reference, recent);
        // The two halves' tests are not independent, so Bonferroni's rule joins them.
        let p_value = (2.0 * Normal::standard().sf(z[0].max(z[1]))).min(1.0);
        let size = match auc {
            _ if p_value >= LEVEL => "none",
            ..0.65 => "slight",
            ..0.85 => "moderate",
            _ => "large",
        };
        (Self { drifted: p_value < LEVEL, size, auc, p_value }, scores)
    }

    pub fn describe(&self) -> String {
        let Self { size, auc, p_value, .. } = self;
        let p = if *p_value < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p_value:.3}") };
        let finding = if self.drifted {
            format!("The inputs have drifted, and the change is {size}.")
        } else {
            "No drift was found.".into()
        };
        format!(
            "{finding} A linear model tells the two sets apart with an AUC of {auc:.2}, where 0.5 is chance ({p})."
        )
    }
}
