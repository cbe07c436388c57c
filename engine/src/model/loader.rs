//! Moves a checkpoint's tensors to a device, as a network claims them by name.

use burn::tensor::Tensor;
use sha2::{Digest, Sha256};

use super::Checkpoint;
use super::checkpoint::missing;
use super::weights::{Layout, Param, ParamId, ParamRef, Role, Weights};
use crate::compute::floats;
use crate::{Compute, Error, Result};

pub(super) struct Loader {
    checkpoint: Checkpoint,
    compute: Compute,
    params: Vec<Param>,
    tensors: Vec<Tensor<1>>,
    digest: Sha256,
    /// The layer depth given to the tensors that are taken from now on.
    pub depth: usize,
}

impl Loader {
    pub fn new(checkpoint: Checkpoint, compute: &Compute) -> Self {
        Self {
            checkpoint,
            compute: compute.clone(),
            params: Vec::new(),
            tensors: Vec::new(),
            digest: Sha256::new(),
            depth: 0,
        }
    }

    pub fn compute(&self) -> &Compute {
        &self.compute
    }

    pub fn has(&self, name: &str) -> bool {
        self.checkpoint.tensors.contains_key(name)
    }

    pub fn has_part(&self, part: &str) -> bool {
        self.checkpoint.has_part(part)
    }

    pub fn shape<const D: usize>(&self, name: &str) -> Result<[usize; D]> {
        self.checkpoint.shape(name)
    }

    pub fn take<const D: usize>(&mut self, name: &str, shape: [usize; D], role: Role) -> Result<ParamRef<D>> {
        let array = self.checkpoint.tensors.remove(name).ok_or_else(|| missing(name))?;
        if array.shape != shape {
            return Err(Error::Model(format!(
                "tensor `{name}` has shape {:?}, but the network needs {shape:?}",
                array.shape
            )));
        }
        if !array.values.iter().all(|value| value.is_finite()) {
            return Err(Error::Model(format!(
                "tensor `{name}` holds NaN or infinity; the weights are damaged"
            )));
        }
        self.digest.update(format!("{name}{shape:?}"));
        // The body is left out of the fingerprint, since 8-bit quantisation changes it.
        if !matches!(role, Role::Body | Role::Vocabulary) {
            array.values.iter().for_each(|value| self.digest.update(value.to_le_bytes()));
        }
        let kernel_squares =
            (D == 4).then(|| array.values.iter().map(|value| f64::from(value * value)).sum());
        let len = array.values.len();
        self.tensors.push(floats(array.values, [len], &self.compute.device));
        self.params.push(Param {
            name: name.to_owned(),
            shape: array.shape,
            role,
            depth: self.depth,
            kernel_squares,
        });
        Ok(ParamRef { id: ParamId(self.params.len() - 1), shape })
    }

    /// Ends the loading. An unclaimed tensor is refused, as it means another architecture.
    pub fn finish(self) -> Result<(Layout, Weights, Sha256)> {
        match self.checkpoint.tensors.keys().next() {
            Some(name) => Err(Error::Model(format!(
                "unexpected tensor `{name}`; the weights are of an architecture that is not supported"
            ))),
            None => Ok((Layout(self.params), Weights { tensors: self.tensors, own_rows: None }, self.digest)),
        }
    }
}
