//! PyTorch checkpoints, zipped or from before 1.6. They are read as data; no pickle is run.

use std::path::Path;

use anyhow::Result;
use driftwise_engine::model::{Array, Checkpoint};
use pytorch_reader::{DType, PytorchReader};

use crate::failure::bad_input;

pub fn read_checkpoint(path: &Path) -> Result<Checkpoint> {
    let damaged = |error: String| {
        bad_input(format!("not a whole PyTorch checkpoint ({error}); download or save it again"))
    };
    let reader = PytorchReader::with_top_level_key(path, "state_dict").or_else(|_| PytorchReader::new(path));
    let mut checkpoint = Checkpoint::default();
    for (name, tensor) in reader.map_err(|error| damaged(error.to_string()))?.into_tensors() {
        match tensor.dtype() {
            DType::F32 => {}
            // Counters, which are no weights.
            DType::I64 => continue,
            other => {
                return Err(bad_input(format!(
                    "tensor `{name}` is stored as {other:?}; save it as float32, or as safetensors"
                )));
            }
        }
        let bytes = tensor.read().map_err(|error| damaged(error.to_string()))?;
        let values = bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        checkpoint.tensors.insert(name, Array { shape: tensor.shape().to_vec(), values });
    }
    Ok(checkpoint)
}
