//! Reads PyTorch checkpoints, zipped or from before 1.6. They are read as data; no pickle is run.

use std::path::Path;

use anyhow::Result;
use driftwise_engine::model::{Array, Checkpoint, decode_floats};
use pytorch_reader::{DType, PytorchReader};
use safetensors::Dtype;

use crate::failure::{bad_input, refuse};

/// Keys under which training scripts save the weights, beside an optimiser and other things.
const WRAPPERS: [&str; 4] = ["state_dict", "model_state_dict", "model", "net"];
/// The most weights in a checkpoint. XLM-R large has 560 million.
const MOST_VALUES: u64 = 2_000_000_000;

pub fn read_checkpoint(path: &Path) -> Result<Checkpoint> {
    let damaged = |error: String| {
        bad_input(format!(
            "not a whole PyTorch checkpoint ({error}); download it again, or save the model's state_dict()"
        ))
    };
    let wrapped = WRAPPERS.iter().find_map(|key| {
        PytorchReader::with_top_level_key(path, key).ok().filter(|reader| !reader.is_empty())
    });
    let reader = wrapped.map_or_else(|| PytorchReader::new(path), Ok);
    let tensors = reader.map_err(|error| damaged(error.to_string()))?.into_tensors();
    // A view may repeat a few stored numbers any number of times, so the file's size bounds nothing.
    let mut remaining = MOST_VALUES;
    for (name, tensor) in tensors.iter() {
        let shape = tensor.shape();
        let count = shape.iter().fold(1u64, |count, size| count.saturating_mul(*size as u64));
        if count > remaining {
            refuse!(
                "with tensor `{name}` of shape {shape:?}, it has over {MOST_VALUES} weights; use a smaller model"
            );
        }
        remaining -= count;
    }
    let mut checkpoint = Checkpoint::default();
    for (name, tensor) in tensors {
        let dtype = match tensor.dtype() {
            DType::F64 => Dtype::F64,
            DType::F32 => Dtype::F32,
            DType::F16 => Dtype::F16,
            DType::BF16 => Dtype::BF16,
            // Integer tensors are counters, not weights.
            DType::I64 => continue,
            other => refuse!("tensor `{name}` is stored as {other:?}; save it as float32"),
        };
        let values = decode_floats(dtype, &tensor.read().map_err(|error| damaged(error.to_string()))?)
            .unwrap_or_default();
        checkpoint.tensors.insert(name, Array { shape: tensor.shape().to_vec(), values });
    }
    Ok(checkpoint)
}
