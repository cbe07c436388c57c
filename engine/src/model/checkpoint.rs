//! Named float32 arrays on the host, and their `.safetensors` form.

use std::collections::{BTreeMap, HashMap};

use driftwise_data::foreign;
use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// The one metadata key that we use. With a single key, equal weights give equal files.
const CARD_KEY: &str = "driftwise";
const CARD_FORMAT: u32 = 1;
/// The suffix that names the per-row scales of an 8-bit matrix.
const SCALE_SUFFIX: &str = ".row_scale";

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    pub tensors: BTreeMap<String, Array>,
    /// The model card: JSON that says what the tensors alone can't, such as class names.
    card: Option<String>,
    /// The assumptions made in loading it. They are never saved.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Float32,
    /// Float32, with the counters that PyTorch's BatchNorm expects and the mark that `transformers` looks for.
    ForPyTorch,
    Float16,
    /// Matrices as 8-bit integers with a scale for each row. Vectors stay float32.
    Int8,
    /// Only convolutions' kernels as such integers, with a scale for each output channel.
    Int8Kernels,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    card: T,
}

impl Checkpoint {
    /// Hashes the card, and every name, shape and value.
    pub fn add_to(&self, hasher: &mut Sha256) {
        hasher.update(self.card.as_deref().unwrap_or_default());
        for (name, Array { shape, values }) in &self.tensors {
            hasher.update(format!("{name}{shape:?}"));
            for block in values.chunks(1 << 14) {
                hasher.update(encode(block));
            }
        }
    }

    pub fn from_safetensors(bytes: &[u8]) -> Result<Self> {
        let damaged = |error| match foreign::kind_of(bytes) {
            Some(kind) => kind.refusal("a safetensors file"),
            None => {
                Error::Model(format!("not a whole safetensors file ({error}); download or save it again"))
            }
        };
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let card = header.metadata().as_ref().and_then(|metadata| metadata.get(CARD_KEY)).cloned();
        let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let mut tensors = BTreeMap::new();
        for (name, view) in file.iter().filter(|(name, _)| !name.ends_with(SCALE_SUFFIX)) {
            let dtype = view.dtype();
            let values = match dtype {
                // These are counters and position ids, not weights.
                Dtype::I64 => continue,
                Dtype::I8 => file
                    .tensor(&format!("{name}{SCALE_SUFFIX}"))
                    .ok()
                    .and_then(|scales| dequantise(&view, &decode_floats(scales.dtype(), scales.data())?)),
                _ => decode_floats(dtype, view.data()),
            };
            let Some(values) = values else {
                refuse!("tensor `{name}` is stored as {dtype:?}; save the weights as float32, f16 or bf16");
            };
            tensors.insert(name.to_owned(), Array { shape: view.shape().to_vec(), values });
        }
        Ok(Self { tensors, card, notes: Vec::new() })
    }

    pub fn to_safetensors(&self, storage: Storage) -> Result<Vec<u8>> {
        let mut encoded = Vec::new();
        for (name, array) in &self.tensors {
            if let (Storage::Int8, &[rows, _]) | (Storage::Int8Kernels, &[rows, _, _, _]) =
                (storage, array.shape.as_slice())
            {
                let (bytes, scales) = quantise(&array.values, array.shape[1..].iter().product());
                encoded.push((name.clone(), Dtype::I8, array.shape.clone(), bytes));
                encoded.push((format!("{name}{SCALE_SUFFIX}"), Dtype::F32, vec![rows], encode(&scales)));
            } else if storage == Storage::Float16 {
                let bytes = array.values.iter().flat_map(|value| f16::from_f32(*value).to_le_bytes());
                encoded.push((name.clone(), Dtype::F16, array.shape.clone(), bytes.collect()));
            } else {
                encoded.push((name.clone(), Dtype::F32, array.shape.clone(), encode(&array.values)));
            }
        }
        let norms = self.tensors.keys().filter_map(|name| name.strip_suffix(".running_mean"));
        for layer in norms.filter(|_| storage == Storage::ForPyTorch) {
            encoded.push((format!("{layer}.num_batches_tracked"), Dtype::I64, Vec::new(), vec![0; 8]));
        }
        let views: std::result::Result<Vec<_>, _> = encoded
            .iter()
            .map(|(name, dtype, shape, bytes)| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)))
            .collect();
        let mark = (storage == Storage::ForPyTorch).then(|| ("format".to_owned(), "pt".to_owned()));
        let metadata: HashMap<_, _> =
            self.card.clone().map(|card| (CARD_KEY.to_owned(), card)).into_iter().chain(mark).collect();
        let metadata = Some(metadata).filter(|metadata| !metadata.is_empty());
        views
            .and_then(|views| safetensors::serialize(views, metadata))
            .map_err(|error| Error::Model(format!("the weights can't be written: {error}")))
    }

    pub fn card<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(json) = &self.card else { return Ok(None) };
        let unreadable =
            |error| Error::Model(format!("the file's `{CARD_KEY}` metadata is unreadable: {error}"));
        let Versioned::<serde_json::Value> { format, card } =
            serde_json::from_str(json).map_err(unreadable)?;
        if format > CARD_FORMAT {
            refuse!("these weights are in format {format}; upgrade driftwise to open them");
        }
        serde_json::from_value(card).map_err(unreadable)
    }

    pub fn set_card(&mut self, card: &impl Serialize) {
        self.card = serde_json::to_string(&Versioned { format: CARD_FORMAT, card }).ok();
    }

    /// Renames the tensors, and drops those for which `rename` gives no name.
    pub fn rename(&mut self, rename: impl Fn(&str) -> Option<String>) {
        let tensors = std::mem::take(&mut self.tensors).into_iter();
        self.tensors = tensors.filter_map(|(name, array)| Some((rename(&name)?, array))).collect();
    }

    /// Returns whether any tensor belongs to the layer or block of this name.
    pub(crate) fn has_part(&self, part: &str) -> bool {
        let prefix = format!("{part}.");
        self.tensors.range(prefix.clone()..).next().is_some_and(|(name, _)| name.starts_with(&prefix))
    }

    /// Returns the shape of a layer's `weight`, which must have `D` axes and some values.
    pub(crate) fn weight_shape<const D: usize>(&self, layer: &str) -> Result<[usize; D]> {
        let name = format!("{layer}.weight");
        let array = self.tensors.get(&name).ok_or_else(|| missing(&name))?;
        let shape: Option<[usize; D]> = array.shape.as_slice().try_into().ok();
        shape.filter(|shape| !shape.contains(&0)).ok_or_else(|| {
            Error::Model(format!("tensor `{name}` has shape {:?}, but needs {D} non-empty axes", array.shape))
        })
    }

    pub(crate) fn insert(&mut self, name: String, shape: &[usize], value: impl FnMut() -> f32) {
        let values = std::iter::repeat_with(value).take(shape.iter().product()).collect();
        self.tensors.insert(name, Array { shape: shape.to_vec(), values });
    }
}

pub(super) fn missing(name: &str) -> Error {
    Error::Model(format!(
        "tensor `{name}` is missing; the weights are incomplete, or of an architecture that is not supported"
    ))
}

fn encode(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Decodes little-endian floats of any common width. Returns `None` for any other type.
pub fn decode_floats(dtype: Dtype, bytes: &[u8]) -> Option<Vec<f32>> {
    let halves = bytes.as_chunks().0.iter();
    Some(match dtype {
        Dtype::F64 => bytes.as_chunks().0.iter().map(|b| f64::from_le_bytes(*b) as f32).collect(),
        Dtype::F32 => bytes.as_chunks().0.iter().map(|b| f32::from_le_bytes(*b)).collect(),
        Dtype::F16 => halves.map(|b| f16::from_le_bytes(*b).to_f32()).collect(),
        Dtype::BF16 => halves.map(|b| bf16::from_le_bytes(*b).to_f32()).collect(),
        _ => return None,
    })
}

fn quantise(values: &[f32], columns: usize) -> (Vec<u8>, Vec<f32>) {
    let mut bytes = Vec::with_capacity(values.len());
    let mut scales = Vec::new();
    for row in values.chunks(columns.max(1)) {
        let scale = row.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / 127.0;
        bytes.extend(row.iter().map(|value| (value / scale).round() as i8 as u8));
        scales.push(scale);
    }
    (bytes, scales)
}

fn dequantise(view: &TensorView, scales: &[f32]) -> Option<Vec<f32>> {
    let (&rows, rest) = view.shape().split_first()?;
    let columns: usize = rest.iter().product();
    (rows == scales.len() && columns > 0).then(|| {
        let mut values = Vec::with_capacity(rows * columns);
        for (row, scale) in view.data().chunks(columns).zip(scales) {
            values.extend(row.iter().map(|byte| f32::from(*byte as i8) * scale));
        }
        values
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Checkpoint {
        let mut checkpoint = Checkpoint::default();
        let matrix = Array { shape: vec![2, 3], values: vec![1.27, -0.504, 0.0, 0.0, 0.0, 0.0] };
        checkpoint.tensors.insert("matrix".into(), matrix);
        checkpoint.tensors.insert("vector".into(), Array { shape: vec![1], values: vec![0.123] });
        checkpoint
    }

    #[test]
    fn eight_bit_packing_rounds_matrices_by_row_and_keeps_vectors() {
        let bytes = sample().to_safetensors(Storage::Int8).unwrap();
        let unpacked = Checkpoint::from_safetensors(&bytes).unwrap();
        let expected = [1.27, -0.5, 0.0, 0.0, 0.0, 0.0];
        for (found, expected) in unpacked.tensors["matrix"].values.iter().zip(expected) {
            assert!((found - expected).abs() < 1e-6, "{found} is not {expected}");
        }
        assert_eq!(unpacked.tensors["vector"].values, [0.123]);
        assert_eq!(unpacked.tensors.len(), 2);
    }

    #[test]
    fn a_file_cut_anywhere_is_refused() {
        let bytes = sample().to_safetensors(Storage::Float32).unwrap();
        assert_eq!(Checkpoint::from_safetensors(&bytes).unwrap(), sample());
        for end in 0..bytes.len() {
            assert!(Checkpoint::from_safetensors(&bytes[..end]).is_err(), "{end} bytes were accepted");
        }
    }

    #[test]
    fn a_card_from_a_later_release_is_refused() {
        let checkpoint = Checkpoint { card: Some(r#"{"format": 2}"#.into()), ..sample() };
        let error = checkpoint.card::<serde_json::Value>().unwrap_err();
        assert!(error.to_string().contains("upgrade"));
    }
}
