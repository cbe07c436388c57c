//! Moves a checkpoint's tensors to a device, as a network claims them by name.

use burn::tensor::Tensor;
use sha2::{Digest, Sha256};

use super::Checkpoint;
use super::checkpoint::missing;
use super::weights::{Layout, Param, ParamId, ParamRef, Role, Weights};
use crate::compute::floats;
use crate::{Compute, Result};

pub(super) struct Loader {
    /// The tensors that are not yet taken.
    pub checkpoint: Checkpoint,
    pub compute: Compute,
    layout: Layout,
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
            layout: Layout::default(),
            tensors: Vec::new(),
            digest: Sha256::new(),
            depth: 0,
        }
    }

    pub fn has_part(&self, part: &str) -> bool {
        self.checkpoint.has_part(part)
    }

    pub fn weight_shape<const D: usize>(&self, layer: &str) -> Result<[usize; D]> {
        self.checkpoint.weight_shape(layer)
    }

    pub fn take<const D: usize>(&mut self, name: &str, shape: [usize; D], role: Role) -> Result<ParamRef<D>> {
        let array = self.checkpoint.tensors.remove(name).ok_or_else(|| missing(name))?;
        if array.shape != shape {
            refuse!("tensor `{name}` has shape {:?}, but the network needs {shape:?}", array.shape);
        }
        if !array.values.iter().all(|value| value.is_finite()) {
            refuse!("tensor `{name}` holds NaN or infinity; the weights are damaged");
        }
        self.digest.update(format!("{name}{shape:?}"));
        // The body is left out of the fingerprint, since 8-bit quantisation changes it.
        if !matches!(role, Role::Body | Role::Vocabulary) {
            array.values.iter().for_each(|value| self.digest.update(value.to_le_bytes()));
        }
        if D == 4 {
            self.layout.kernel_squares +=
                array.values.iter().map(|value| f64::from(value * value)).sum::<f64>();
        }
        let (id, len) = (ParamId(self.tensors.len()), array.values.len());
        self.tensors.push(floats(array.values, [len], &self.compute.device));
        self.layout.params.push(Param { name: name.to_owned(), shape: array.shape, role, depth: self.depth });
        Ok(ParamRef { id, shape })
    }

    /// Ends the loading, and gives the fingerprint too. An unclaimed tensor means another architecture.
    pub fn finish(self) -> Result<(Layout, Weights, String)> {
        if let Some(name) = self.checkpoint.tensors.keys().next() {
            refuse!("unexpected tensor `{name}`; the weights are of an architecture that is not supported");
        }
        let weights = Weights { tensors: self.tensors, own_rows: None };
        Ok((self.layout, weights, format!("{:x}", self.digest.finalize())))
    }
}
