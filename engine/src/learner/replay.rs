//! Answered items, kept so that a few answers can be learned from many times.

use std::collections::VecDeque;

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::{AutogradPass, Batch, Learner, Subject, loss};
use crate::Result;
use crate::compute::{floats, read_rows};

#[derive(Serialize, Deserialize)]
struct ReplaySample {
    input: Subject,
    class: usize,
    /// The features are kept only where the encoder is frozen, so that only the head runs again.
    features: Vec<f32>,
}

/// The replay samples, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Replay(VecDeque<ReplaySample>);

impl Replay {
    pub fn keep_latest(&mut self, count: usize) {
        self.0.drain(..self.0.len().saturating_sub(count));
    }

    /// Keeps these (row, class) pairs of a batch.
    pub async fn remember(
        &mut self,
        learner: &mut Learner,
        batch: &Batch,
        answered: &[(usize, usize)],
    ) -> Result<()> {
        let mut features = Vec::new();
        if learner.encoder_is_frozen() && !answered.is_empty() {
            features = read_rows(learner.infer(batch)?.features).await?;
        }
        self.0.extend(answered.iter().map(|&(row, class)| ReplaySample {
            input: batch.subject(row),
            class,
            features: features.get(row).cloned().unwrap_or_default(),
        }));
        Ok(())
    }

    /// Takes steps on the cross-entropy over a batch's (row, class) targets and all the kept items.
    pub async fn fit(
        &self,
        learner: &mut Learner,
        batch: &Batch,
        mut targets: Vec<(usize, usize)>,
        steps: usize,
    ) -> Result<()> {
        targets.extend(self.0.iter().zip(batch.len()..).map(|(item, row)| (row, item.class)));
        let (mut joined, mut features) = (None, None);
        match self.0.front() {
            Some(first) if learner.encoder_is_frozen() => {
                let values = self.0.iter().flat_map(|item| item.features.iter().copied()).collect();
                features =
                    Some(floats(values, [self.0.len(), first.features.len()], learner.model().device()));
            }
            // One pass, so that BatchNorm sees the kept items among a whole batch.
            Some(_) => {
                let own = (0..batch.len()).map(|row| batch.subject(row));
                joined = Some(batch.with(own.chain(self.0.iter().map(|item| item.input.clone()))))
            }
            None => {}
        }
        let loss = |pass: &AutogradPass| {
            let kept = features.clone().map(|features| pass.head(features));
            let logits = std::iter::once(pass.logits()).chain(kept);
            loss::cross_entropy(Tensor::cat(logits.collect(), 0), &targets)
        };
        for _ in 0..steps {
            learner.step(joined.as_ref().unwrap_or(batch), loss).await?;
        }
        Ok(())
    }
}
