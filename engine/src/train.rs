//! Supervised training, which makes source models.

use rand::seq::SliceRandom;

use crate::compute::read;
use crate::data::Dataset;
use crate::learner::{Adaptation, Batch, Learner, Optimizer, Params, loss};
use crate::model::{Array, Checkpoint, Measured, Model, Pass, Role};
use crate::random::{Purpose, generator};
use crate::{Error, Result};

/// The share of the steps over which the rate rises. It then falls to zero in a straight line.
const WARM_UP: f32 = 0.1;
/// How many batches BatchNorm's stored statistics are averaged over.
const STATISTICS_BATCHES: usize = 40;

#[derive(Clone, Copy)]
pub struct Recipe {
    pub epochs: usize,
    pub batch: usize,
    /// Adam's peak rate.
    pub lr: f32,
    pub seed: u64,
}

/// Trains a model's adapter if it has one, and else all its weights. Gives those tensors, with
/// fresh BatchNorm statistics. `progress` gets each step's sample count and loss.
pub async fn train(
    model: &Model,
    data: &Dataset,
    recipe: Recipe,
    mut progress: impl FnMut(usize, f32),
) -> Result<Checkpoint> {
    model.network.check(&data.sample(0)?.input)?;
    let has = |role| !model.layout.select(|found| found == role).is_empty();
    let params = if has(Role::Adapter) { Params::Adapter } else { Params::All };
    let adaptation =
        Adaptation { params: Some(params), optimizer: Optimizer::Adam, lr: 0.0, stored_stats: 0.0 };
    let mut learner = Learner::new(model, adaptation)?;

    let mut rows: Vec<usize> = (0..data.count()).collect();
    let (steps, mut step) = (recipe.epochs * rows.len().div_ceil(recipe.batch), 0);
    for epoch in 0..recipe.epochs {
        rows.shuffle(&mut generator(recipe.seed, Purpose::Train, epoch));
        for rows in rows.chunks(recipe.batch) {
            let done = (step as f32 + 0.5) / steps as f32;
            learner.retune(Adaptation {
                lr: recipe.lr * (done / WARM_UP).min((1.0 - done) / (1.0 - WARM_UP)),
                ..adaptation
            });
            let (batch, targets) = labelled_batch(data, rows)?;
            learner.step(&batch, |pass| loss::cross_entropy(pass.logits(), &targets)).await?;
            let diverged =
                || Error::Usage(format!("the loss stopped being finite at step {step}; try a lower rate"));
            progress(rows.len(), learner.take_update(false).await?.loss.ok_or_else(diverged)?);
            step += 1;
        }
    }

    let mut checkpoint = learner.checkpoint().await?;
    if has(Role::Statistic) {
        let batches: Vec<&[usize]> = rows.chunks(recipe.batch).take(STATISTICS_BATCHES).collect();
        add_statistics(&learner, data, &batches, &mut checkpoint).await?;
    }
    Ok(checkpoint)
}

/// Moves a two-class head's bias so that it suits data in which class 1 has the share `rate`,
/// rather than its share in `trained_on`.
pub fn correct_class_rate(adapter: &mut Checkpoint, trained_on: &Dataset, rate: f32) -> Result<()> {
    let rows: Vec<usize> = (0..trained_on.count()).collect();
    let positives = labelled_batch(trained_on, &rows)?.1.iter().filter(|(_, class)| *class == 1).count();
    let log_odds = |share: f32| (share / (1.0 - share)).ln();
    let change = log_odds(rate) - log_odds(positives as f32 / rows.len() as f32);
    match adapter.tensors.get_mut("classifier.bias").map(|bias| bias.values.as_mut_slice()) {
        Some([_, positive]) if change.is_finite() => *positive += change,
        _ => {
            return Err(Error::Usage(
                "correcting the class rate needs two classes, with samples of both".into(),
            ));
        }
    }
    Ok(())
}

fn labelled_batch(data: &Dataset, rows: &[usize]) -> Result<(Batch, Vec<(usize, usize)>)> {
    let (mut inputs, mut targets) = (Vec::new(), Vec::new());
    for row in rows {
        let sample = data.sample(*row)?;
        let label = sample.label.ok_or_else(|| {
            Error::Data(format!("sample {} has no label, and training needs them all", row + 1))
        })?;
        targets.push((inputs.len(), label.class));
        inputs.push(sample.input);
    }
    Ok((Batch::new(inputs, 0, 0), targets))
}

/// Measures the statistics under the final weights, which a running average would lag behind.
async fn add_statistics(
    learner: &Learner,
    data: &Dataset,
    batches: &[&[usize]],
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    let model = learner.model();
    for rows in batches {
        let mut pass = Pass::new(learner.weights(), 0.0);
        model.network.encode(&mut pass, &labelled_batch(data, rows)?.0.inputs)?;
        for Measured { ids, moments, .. } in pass.measured {
            for (id, values) in ids.into_iter().zip([moments.mean, moments.variance]) {
                let param = model.layout.get(id);
                let zeros = || Array { shape: param.shape.clone(), values: vec![0.0; param.len()] };
                let sums = &mut checkpoint.tensors.entry(param.name.clone()).or_insert_with(zeros).values;
                sums.iter_mut()
                    .zip(read(values).await?)
                    .for_each(|(sum, value)| *sum += value / batches.len() as f32);
            }
        }
    }
    Ok(())
}
