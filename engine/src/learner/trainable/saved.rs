//! The adapted weights on the host: in a snapshot, and as a checkpoint.

use burn::tensor::Tensor;
use safetensors::Dtype;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Trainable;
use crate::compute::{floats, read};
use crate::learner::optimizer::Averages;
use crate::model::{Array, Checkpoint, decode_floats};
use crate::{Error, Result};

/// Vectors of little-endian float32.
#[derive(Serialize, Deserialize)]
pub(in crate::learner) struct SavedWeights {
    values: ByteBuf,
    /// Of the group that has taken the most.
    steps: i32,
    /// How many fewer each group has taken.
    #[serde(default)]
    missed_steps: Vec<i32>,
    /// Those that have rows in the adapted table.
    #[serde(default)]
    words: Vec<usize>,
    averages: Vec<ByteBuf>,
    teacher: Option<ByteBuf>,
    statistics: Option<ByteBuf>,
}

impl Trainable {
    /// Every adapted tensor, whole.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint::default();
        for group in &self.groups {
            let adapted = read(group.current.clone()).await?;
            let mut rest = adapted.as_slice();
            for id in &group.ids {
                let param = self.model.layout.get(*id);
                let values = if group.rows.is_some() {
                    let (mut table, width) = (read(self.model.source.flat(*id)).await?, param.shape[1]);
                    for (word, row) in group.words().into_iter().zip(rest.chunks(width)) {
                        table[word * width..][..width].copy_from_slice(row);
                    }
                    table
                } else {
                    rest.split_off(..param.len()).unwrap_or_default().to_vec()
                };
                checkpoint.tensors.insert(param.name.clone(), Array { shape: param.shape.clone(), values });
            }
        }
        Ok(checkpoint)
    }

    pub(in crate::learner) async fn save(&self) -> Result<SavedWeights> {
        let groups = || self.groups.iter();
        let steps = groups().map(|group| group.averages.steps).max().unwrap_or(0);
        let mut saved = SavedWeights {
            values: to_bytes(groups().map(|group| group.current.clone())).await?,
            steps,
            missed_steps: groups().map(|group| steps - group.averages.steps).collect(),
            words: groups().flat_map(|group| group.words()).collect(),
            averages: Vec::new(),
            teacher: None,
            statistics: None,
        };
        for which in 0..groups().map(|group| group.averages.vectors.len()).max().unwrap_or(0) {
            let vectors = groups().map(|group| {
                group.averages.vectors.get(which).cloned().unwrap_or_else(|| group.source.zeros_like())
            });
            saved.averages.push(to_bytes(vectors).await?);
        }
        for (bytes, vector) in
            [(&mut saved.teacher, &self.teacher), (&mut saved.statistics, &self.statistics)]
        {
            if let Some(vector) = vector {
                *bytes = Some(to_bytes([vector.clone()]).await?);
            }
        }
        Ok(saved)
    }

    pub(in crate::learner) fn load(&mut self, saved: SavedWeights) -> Result<()> {
        let misfit = || Error::Snapshot("the snapshot's weights do not fit this model".into());
        let (model, statistic_ids) = (self.model.clone(), self.statistic_ids());
        let table = self
            .groups
            .last()
            .filter(|group| group.rows.is_some())
            .map(|group| model.layout.get(group.ids[0]));
        if saved.words.iter().any(|word| table.is_none_or(|table| *word >= table.shape[0])) {
            return Err(misfit());
        }
        self.admit(saved.words);
        let vector = |bytes: &[u8], len: usize| {
            let values = decode_floats(Dtype::F32, bytes).filter(|values| values.len() == len);
            values.map(|values| floats(values, [len], model.device())).ok_or_else(misfit)
        };
        let len = self.len();
        if saved.averages.iter().any(|bytes| bytes.len() != len * size_of::<f32>()) {
            return Err(misfit());
        }
        let mut start = 0;
        for (place, group) in self.groups.iter_mut().enumerate() {
            let own =
                |bytes: &ByteBuf| vector(&bytes[start..][..group.len() * size_of::<f32>()], group.len());
            let steps = saved.steps - saved.missed_steps.get(place).unwrap_or(&0);
            group.averages =
                Averages { steps, vectors: saved.averages.iter().map(own).collect::<Result<_>>()? };
            start += group.len() * size_of::<f32>();
        }
        self.teacher = saved.teacher.map(|bytes| vector(&bytes, len)).transpose()?;
        let statistics_len = statistic_ids.iter().map(|id| model.layout.get(*id).len()).sum();
        self.statistics = saved.statistics.map(|bytes| vector(&bytes, statistics_len)).transpose()?;
        if let Some(statistics) = self.statistics.clone() {
            self.weights.spread(&model.layout, &statistic_ids, statistics);
        }
        self.set(vector(&saved.values, len)?);
        Ok(())
    }
}

/// End to end.
async fn to_bytes(vectors: impl IntoIterator<Item = Tensor<1>>) -> Result<ByteBuf> {
    let mut bytes = Vec::new();
    for vector in vectors {
        bytes.extend(read(vector).await?.into_iter().flat_map(f32::to_le_bytes));
    }
    Ok(bytes.into())
}
