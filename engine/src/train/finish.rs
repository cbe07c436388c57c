//! Last touches to trained tensors: the head's class rate, and BatchNorm's stored statistics.

use std::slice::Chunks;

use driftwise_data::Dataset;

use super::examples::labelled_batch;
use crate::compute::read;
use crate::learner::Learner;
use crate::model::{Array, BatchStatistics, Checkpoint, Pass};
use crate::{Error, Result};

/// The number of batches that BatchNorm's stored statistics are averaged over.
const STATISTICS_BATCHES: usize = 40;

/// Moves a two-class head's bias so that it suits data in which class 1 has the share `rate`,
/// rather than its share in `trained_on`.
pub fn correct_class_rate(trained: &mut Checkpoint, trained_on: &Dataset, rate: f32) -> Result<()> {
    let positives = trained_on.labels().flatten().filter(|label| label.class() == Some(1)).count();
    let log_odds = |share: f32| (share / (1.0 - share)).ln();
    let change = log_odds(rate) - log_odds(positives as f32 / trained_on.count() as f32);
    let is_last = |name: &str| ["classifier.bias", "classifier.out_proj.bias"].contains(&name);
    let bias =
        trained.tensors.iter_mut().find_map(|(name, bias)| is_last(name).then_some(&mut bias.values[..]));
    let Some([_, positive]) = bias.filter(|_| change.is_finite()) else {
        return Err(Error::Usage("correcting the class rate needs two classes, with samples of both".into()));
    };
    *positive += change;
    Ok(())
}

/// Measures the statistics under the final weights, which a running average would lag behind.
pub(super) async fn add_statistics(
    learner: &Learner,
    data: &Dataset,
    batches: Chunks<'_, usize>,
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    let (model, batches) = (learner.model(), batches.take(STATISTICS_BATCHES));
    let count = batches.len() as f32;
    for rows in batches {
        let mut pass = Pass::new(learner.weights(), 0.0);
        model.network.encode(&mut pass, &labelled_batch(model, data, rows)?.0.inputs)?;
        for BatchStatistics { ids, moments, .. } in pass.batch_statistics {
            for (id, values) in ids.into_iter().zip([moments.mean, moments.variance]) {
                let param = model.layout.get(id);
                let zeros = || Array { shape: param.shape.clone(), values: vec![0.0; param.len()] };
                let sums = &mut checkpoint.tensors.entry(param.name.clone()).or_insert_with(zeros).values;
                sums.iter_mut().zip(read(values).await?).for_each(|(sum, value)| *sum += value / count);
            }
        }
    }
    Ok(())
}
