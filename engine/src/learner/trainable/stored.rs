//! The adapted weights on the host: in a snapshot, and as a checkpoint.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Trainable;
use crate::compute::{floats, read};
use crate::learner::optimizer::OptimizerState;
use crate::model::{Array, Checkpoint, Model};
use crate::{Error, Result};

/// θ and the optimiser's state as files store them. Each vector is little-endian float32.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredWeights {
    values: ByteBuf,
    /// The most optimiser steps that any group has taken.
    steps: i32,
    /// How many fewer steps each group has taken.
    #[serde(default)]
    missed_steps: Vec<i32>,
    /// The tokens that have rows in the adapted embedding matrix.
    #[serde(default)]
    words: Vec<usize>,
    averages: Vec<ByteBuf>,
}

impl Trainable {
    /// Returns every trainable tensor, whole.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint::default();
        for group in &self.groups {
            let adapted = read(group.current.clone()).await?;
            let mut rest = adapted.as_slice();
            for id in &group.ids {
                let param = self.model.layout.get(*id);
                let values = if group.rows.is_some() {
                    let (mut embeddings, width) = (read(self.model.source.flat(*id)).await?, param.shape[1]);
                    for (token, row) in group.tokens().into_iter().zip(rest.chunks(width)) {
                        embeddings[token * width..][..width].copy_from_slice(row);
                    }
                    embeddings
                } else {
                    rest.split_off(..param.len()).unwrap_or_default().to_vec()
                };
                checkpoint.tensors.insert(param.name.clone(), Array { shape: param.shape.clone(), values });
            }
        }
        Ok(checkpoint)
    }

    pub(in crate::learner) async fn save(&self) -> Result<StoredWeights> {
        let groups = || self.groups.iter();
        let steps = groups().map(|group| group.optimizer_state.steps).max().unwrap_or(0);
        let mut saved = StoredWeights {
            values: to_bytes(groups().map(|group| group.current.clone())).await?,
            steps,
            missed_steps: groups().map(|group| steps - group.optimizer_state.steps).collect(),
            words: groups().flat_map(|group| group.tokens()).collect(),
            averages: Vec::new(),
        };
        for which in 0..groups().map(|group| group.optimizer_state.vectors.len()).max().unwrap_or(0) {
            let vectors = groups().map(|group| {
                group.optimizer_state.vectors.get(which).cloned().unwrap_or_else(|| group.source.zeros_like())
            });
            saved.averages.push(to_bytes(vectors).await?);
        }
        Ok(saved)
    }

    pub(in crate::learner) fn load(&mut self, saved: StoredWeights) -> Result<()> {
        let misfit = || Error::Snapshot("the snapshot's weights do not fit this model".into());
        let model = self.model.clone();
        let embeddings = self
            .groups
            .last()
            .filter(|group| group.rows.is_some())
            .map(|group| model.layout.get(group.ids[0]));
        if saved.words.iter().any(|token| embeddings.is_none_or(|embeddings| *token >= embeddings.shape[0])) {
            return Err(misfit());
        }
        self.admit(saved.words);
        let len = self.len();
        if saved.averages.iter().chain([&saved.values]).any(|bytes| bytes.len() != len * size_of::<f32>()) {
            return Err(misfit());
        }
        let mut start = 0;
        for (place, group) in self.groups.iter_mut().enumerate() {
            let own = |bytes: &ByteBuf| from_bytes(&bytes[start..][..group.len() * size_of::<f32>()], &model);
            let steps = saved.steps - saved.missed_steps.get(place).unwrap_or(&0);
            group.optimizer_state =
                OptimizerState { steps, vectors: saved.averages.iter().map(own).collect() };
            start += group.len() * size_of::<f32>();
        }
        self.set(from_bytes(&saved.values, &model));
        Ok(())
    }
}

pub(crate) fn from_bytes(bytes: &[u8], model: &Model) -> Tensor<1> {
    let values: Vec<f32> = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    let shape = [values.len()];
    floats(values, shape, model.device())
}

/// Reads vectors back, and puts them end to end.
pub(crate) async fn to_bytes(vectors: impl IntoIterator<Item = Tensor<1>>) -> Result<ByteBuf> {
    let mut bytes = Vec::new();
    for vector in vectors {
        bytes.extend(read(vector).await?.into_iter().flat_map(f32::to_le_bytes));
    }
    Ok(bytes.into())
}
